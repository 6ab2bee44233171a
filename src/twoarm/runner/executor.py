"""Where jobs run. An executor decides nothing and writes nothing under runs/."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from twoarm.job.attempt import Attempt
from twoarm.job.spec import JobSpec

Result = TypeVar("Result")


class Lost(Exception):
    """The process or machine that had the work died, and nobody saw how the work ended."""


class Executor(Protocol):
    def on_every_node(self, work: Callable[..., Result], *arguments: object) -> dict[str, Result]:
        """`work` is a function of `twoarm.job` that takes a `Site` first. Results are by the node's name."""

    def attempt(self, job: JobSpec, logs: str) -> Attempt:
        """Blocks, and may be called from many threads. Each call runs the job at most once."""

    def interrupt(self) -> None:
        """Make every attempt, begun or not, end soon."""
