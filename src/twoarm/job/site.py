"""What the jobs of one run share on one machine."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from twoarm.environments.protocol import INPUTS, Environment, Walls
from twoarm.job import tree
from twoarm.job.home import UsersHome
from twoarm.job.spec import Input
from twoarm.job.supervisor import Supervisor


@dataclass(frozen=True)
class Site:
    """`scratch` holds the private copy of the inputs, the templates of workspaces, and each running job's folder."""

    scratch: str
    walls: Walls
    sandbox: Environment
    sandbox_fault: str | None
    supervisor: Supervisor
    environment: dict[str, str]
    used_folders: list[str] = field(default_factory=list)

    def sweep(self) -> None:
        """Removing is slow, so it waits until the runner has its answer to store, or a new workspace is wanted."""
        while self.used_folders:
            with suppress(OSError):
                tree.remove(self.used_folders.pop())

    @property
    def inputs(self) -> str:
        return f"{self.scratch}/{INPUTS}"

    @property
    def sandboxed(self) -> bool:
        return self.sandbox.name != "none"

    @cached_property
    def users_home(self) -> UsersHome:
        return UsersHome(self.walls.expose, self.environment["PATH"])

    def path(self, item: str | Input) -> str:
        return f"{self.inputs}/{item.path}" if isinstance(item, Input) else item
