"""The tests that a solution must pass: as a task lists them, or as its reference's run showed them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExpectedTests:
    """Each of `ids` must pass, and `count` tests in all. Tests that are `listed` decide whatever the exit code."""

    ids: tuple[str, ...]
    count: int
    listed: bool = False
    some_pass_at_start: bool = False


# For each member of a batch, or for the one task. None where the exit code decides.
Expectations = tuple[ExpectedTests | None, ...]
