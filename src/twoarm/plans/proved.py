"""What the checks before a seal found, as the seal keeps it."""

from msgspec import Struct

from twoarm.study.expected_tests import Expectations


class Proved(Struct, frozen=True):
    """`witness` is the task that is proved again before each run.

    `tests` has, by task, what its reference's runs showed, unless the task lists its own or they showed nothing.
    """

    proved_tasks: int
    witness: str
    sandbox: str
    tests: dict[str, Expectations] = {}
