"""A task's `tests` file."""

import json

import msgspec

from twoarm.files import text_of
from twoarm.study.expected_tests import ExpectedTests


class ListedTests(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...] = ()

    @classmethod
    def of(cls, content: bytes) -> "ListedTests":
        """Raises ValueError, whose text ends a sentence about the file."""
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
