"""Running git: on the user's repositories with their settings, on twoarm's own with none."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from twoarm.core.errors import Finding, Refused

# Set inside hooks and aliases, these would point git at another repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}


@dataclass(frozen=True)
class GitResult:
    ok: bool
    output: bytes
    error: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.output).strip()

    @property
    def names(self) -> list[str]:
        """The output of a command given `-z`."""
        return os.fsdecode(self.output).split("\0")[:-1]


def user_git(folder: Path | str, *arguments: str, stdin: bytes = b"") -> GitResult:
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    # A partial clone would otherwise fetch, and `status` would write the index.
    return _git(folder, arguments, stdin, environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"})


def plain_git(folder: Path | str, *arguments: str, stdin: bytes = b"", **variables: str) -> GitResult:
    return _git(folder, arguments, stdin, {"PATH": os.environ.get("PATH", os.defpath), **_NO_SETTINGS, **variables})


def _git(folder: Path | str, arguments: tuple[str, ...], stdin: bytes, environment: Mapping[str, str]) -> GitResult:
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], input=stdin, capture_output=True, env=environment)
    except FileNotFoundError:
        raise Refused(Finding("missing_program", "git is not on PATH. Install it.")) from None
    return GitResult(done.returncode == 0, done.stdout, done.stderr.decode(errors="replace").strip())
