"""The tests that a solution must pass: as a task lists them, or as its reference's run showed them."""

import json
from collections.abc import Set
from dataclasses import dataclass, replace

import msgspec

from twoarm.core.files import text_of


@dataclass(frozen=True)
class ExpectedTests:
    """The tests that decide a job.

    Each of `ids` must pass, and `count` tests in all. They are `listed` by the task, or else learnt. Learnt tests are
    `narrowed` if some were left out, which do not run in every arm.
    """

    ids: tuple[str, ...]
    count: int
    listed: bool = False
    some_pass_at_start: bool = False
    narrowed: bool = False

    @property
    def decide_alone(self) -> bool:
        """Whatever the exit code, through which the other tests would count."""
        return self.listed or self.narrowed

    def without(self, names: Set[str]) -> "ExpectedTests | None":
        """None if no test would be left, or if some that are left have no steady name to decide by."""
        if not names:
            return self
        ids = tuple(name for name in self.ids if name not in names)
        return replace(self, ids=ids, count=len(ids), narrowed=True) if ids and self.count == len(self.ids) else None


# For each member of a batch, or for the one task. None where the exit code decides.
Expectations = tuple[ExpectedTests | None, ...]


class ListedTests(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A task's `tests` file."""

    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...] = ()

    @classmethod
    def of(cls, content: bytes) -> "ListedTests":
        """Read the file. Raises ValueError, whose text ends a sentence about it."""
        try:
            listed = msgspec.json.decode(text_of(content) or "", type=cls)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f'is not of the form {{"fail_to_pass": [ids], "pass_to_pass": [ids]}}: {error}') from None
        if not listed.fail_to_pass:
            raise ValueError("lists no test under fail_to_pass, so doing nothing would pass")
        return listed

    def as_bytes(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self), indent=2, ensure_ascii=False).encode() + b"\n"

    @property
    def expected(self) -> ExpectedTests:
        ids = tuple(dict.fromkeys((*self.fail_to_pass, *self.pass_to_pass)))
        return ExpectedTests(ids, len(ids), listed=True, some_pass_at_start=bool(self.pass_to_pass))
