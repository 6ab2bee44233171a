"""Finding the user's repository."""

import re
from pathlib import Path

from twoarm.findings import Finding, Refused
from twoarm.git import user_git


def top_of(folder: Path) -> Path | None:
    """The working tree that holds a folder, which need not exist yet."""
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.is_dir())
    found = user_git(existing, "rev-parse", "--show-toplevel")
    return Path(found.text).resolve() if found.ok and found.text else None


def repository_at(path: Path) -> Path:
    """The top of its working tree, or the folder of a bare repository."""
    if not path.is_dir():
        remote = re.match(r"\w+:/|[\w.-]+@[\w.-]+:", str(path))
        remedy = "twoarm opens no connection: clone it, and name the clone." if remote else "Name a git repository."
        raise Refused(Finding("no_repository", f"'{path}' is not a folder. {remedy}"))
    found = user_git(path, "rev-parse", "--absolute-git-dir")
    if not found.ok:
        raise Refused(Finding("no_repository", f"git cannot read '{path}' as a repository. It says: {found.error}"))
    return top_of(path) or Path(found.text).resolve()
