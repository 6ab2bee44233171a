"""What `mine` is asked, and how it says no to one commit."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Request:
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
    jobs: int


class Dropped(Exception):
    """This commit makes no task. `output` is that of the command that showed it."""

    def __init__(self, code: str, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.code, self.reason, self.output = code, reason, output
