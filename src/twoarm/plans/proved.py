"""What the checks before a seal found, as the seal keeps it."""

from msgspec import Struct


class Proved(Struct, frozen=True):
    """`witness` is the task that is proved again before each run."""

    proved_tasks: int
    witness: str
    sandbox: str
