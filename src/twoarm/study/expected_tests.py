"""The tests that a solution must pass: as a task lists them, or as its reference's run showed them."""

from collections.abc import Set
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class ExpectedTests:
    """Each of `ids` must pass, and `count` tests in all. They are `listed` by the task, or else learnt.

    Learnt tests are `narrowed` if some were left out, which do not run in every arm.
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
