"""What the agent changed. Git is not asked: the workspace's repository is the agent's by now, hooks and all."""

import difflib
import heapq
import os
import time
from collections.abc import Iterator
from functools import lru_cache

from pathspec import GitIgnoreSpec

from twoarm.harnesses.agent_files import read_small
from twoarm.job import tree
from twoarm.job.snapshot import Snapshot

MOST_NAMES = 1000
_MOST_FILE_BYTES = 1 << 20
_MOST_LINES = 20_000
_MOST_SECONDS = 5
_CACHES = b"__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\nnode_modules/\n.git/\n"


@lru_cache(maxsize=16)
def _ignored(gitignore: bytes) -> tree.Matcher:
    try:
        return GitIgnoreSpec.from_lines(os.fsdecode(_CACHES + gitignore).splitlines()).match_file
    except ValueError:
        return _ignored(b"")


def changed_files(start: Snapshot) -> list[str]:
    """The first `MOST_NAMES`, without new files that the starting .gitignore covers."""
    ignored = _ignored(read_small(f"{start.copy}/.gitignore", _MOST_FILE_BYTES) or b"")
    return heapq.nsmallest(
        MOST_NAMES, (name for name in start.departures() if start.has_copy(name) or not ignored(name))
    )


def unified_diff(start: Snapshot, names: list[str]) -> Iterator[bytes]:
    deadline = time.monotonic() + _MOST_SECONDS
    for name in names:
        existed, exists = name in start.files, _reachable(start.folder, name)
        before = _lines(f"{start.copy}/{name}") if existed else []
        after = _lines(f"{start.folder}/{name}") if exists else []
        old, new = f"a/{name}" if existed else os.devnull, f"b/{name}" if exists else os.devnull
        if before is None or after is None or before == after or time.monotonic() > deadline:
            yield os.fsencode(f"Files {old} and {new} differ\n")
            continue
        lines = difflib.diff_bytes(difflib.unified_diff, before, after, os.fsencode(old), os.fsencode(new))
        yield b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def _reachable(top: str, name: str) -> bool:
    """Not through a link, which could lead out of the sandbox."""
    folder = os.path.dirname(f"{top}/{name}")
    return os.path.lexists(f"{top}/{name}") and ("/" not in name or os.path.realpath(folder) == folder)


def _lines(path: str) -> list[bytes] | None:
    content = read_small(path, _MOST_FILE_BYTES)
    if content is None or b"\0" in content:
        return None
    lines = content.splitlines(keepends=True)
    return lines if len(lines) <= _MOST_LINES else None
