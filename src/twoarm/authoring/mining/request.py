"""What `mine` is asked, what it answers, and how it says no to one commit."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec import UnsetType

from twoarm.authoring.tasks.references import Stopped, every_core


@dataclass(frozen=True)
class MineRequest:
    """The flags of `mine`. With no `verify`, each commit's commands are found from its own settings."""

    repo: Path
    verify: str | None = None
    prepare: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    limit: int = 300
    unflagged: bool = False
    rev: str = "HEAD"
    first_parent: bool = False
    max_lines: int = 2000
    timeout: int = 600
    retry: bool = False
    image: str | None = None
    jobs: int = field(default_factory=every_core)


@dataclass(frozen=True)
class Rejected:
    commit: str
    reason: str
    code: str


@dataclass(frozen=True)
class Flagged:
    task: str
    code: str
    message: str


@dataclass(frozen=True)
class Mined:
    """The study's tasks from these commits, newest first. `verify` and `prepare` are those of the newest commit."""

    tasks: list[str]
    added: list[str]
    rejected: list[Rejected]
    flagged: list[Flagged]
    untried: int
    remembered: int
    shallow: bool
    gave_up: bool
    typical_output: str
    log: str
    verify: str
    prepare: list[str]
    halt: Stopped | UnsetType

    @property
    def unflagged(self) -> list[str]:
        flagged = {each.task for each in self.flagged}
        return [task for task in self.tasks if task not in flagged]


class Dropped(Exception):
    """This commit makes no task. `output` is that of the command that showed it."""

    def __init__(self, code: str, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.code, self.reason, self.output = code, reason, output
