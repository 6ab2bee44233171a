"""What `mine` is asked, what it answers, and how it says no to one commit."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import UnsetType

from twoarm.authoring.tasks.references import ProofsStopped


@dataclass(frozen=True)
class MineRequest:
    """One field a flag."""

    repo: Path
    verify: str
    prepare: tuple[str, ...]
    tests: tuple[str, ...]
    limit: int
    rev: str
    first_parent: bool
    max_lines: int
    timeout: int
    retry: bool
    image: str | None
    jobs: int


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
    halt: ProofsStopped | UnsetType


class Dropped(Exception):
    """This commit makes no task. `output` is that of the command that showed it."""

    def __init__(self, code: str, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.code, self.reason, self.output = code, reason, output
