"""What the agent changed. Git is not asked: the workspace's repository is the agent's by now, hooks and all."""

import difflib
import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from pathspec import GitIgnoreSpec

from twoarm.findings import counted
from twoarm.harnesses.agent_files import read_small
from twoarm.job.snapshot import Snapshot

MOST_NAMES = 1000
_MOST_SHOWN_BYTES = 1 << 20
_MOST_COUNTED_BYTES = 16 << 20
_MOST_TEXT_BYTES = 12 << 20
_MOST_LINES = 20_000
_MOST_SECONDS = 5
_CACHES = b"__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\nnode_modules/\n.git/\n"
# Python's environments and Cargo's builds say what they are.
_MARKS_OF_TOOLS = ("pyvenv.cfg", "CACHEDIR.TAG")


@dataclass(frozen=True)
class Changes:
    """`names` has the likeliest part of a fix first. `generated` counts the files of new folders that tools made."""

    names: list[str]
    generated: dict[str, int]

    @property
    def listed(self) -> list[str]:
        return sorted(self.names[:MOST_NAMES])

    @property
    def left_out(self) -> int:
        return len(self.names[MOST_NAMES:]) + sum(self.generated.values())

    def notes(self) -> Iterator[str]:
        for folder, files in sorted(self.generated.items())[:20]:
            yield f"Left out: {counted(files, 'new file')} under {folder}, which a tool made or its .gitignore covers."
        if cut := len(self.names[MOST_NAMES:]):
            yield f"Left out: {counted(cut, 'more changed file')}, past the first {MOST_NAMES:,}."


@dataclass(frozen=True)
class FileDiff:
    name: str
    text: bytes
    lines_changed: int


@lru_cache(maxsize=256)
def _patterns(gitignore: bytes) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(os.fsdecode(gitignore).splitlines())
    except ValueError:
        return _patterns(b"")


def _folders(name: str) -> list[str]:
    """Those above a file, from the top, each as the start of its path."""
    return ["", *(name[: index + 1] for index, letter in enumerate(name) if letter == "/")]


def changes_since(start: Snapshot) -> Changes:
    """New files that the starting .gitignore files cover do not count. An agent's edit to those hides nothing."""
    old_folders = {"", *(folder for name in start.files for folder in _folders(name))}

    @cache
    def patterns_in(folder: str) -> GitIgnoreSpec:
        if folder not in old_folders:
            if any(os.path.lexists(f"{start.folder}/{folder}{mark}") for mark in _MARKS_OF_TOOLS):
                return _patterns(b"*")
            return _patterns(read_small(f"{start.folder}/{folder}.gitignore", _MOST_SHOWN_BYTES) or b"")
        own = read_small(f"{start.copy}/{folder}.gitignore", _MOST_SHOWN_BYTES) or b""
        return _patterns(own if folder else _CACHES + own)

    groups: dict[str, str] = {}
    generated: Counter[str] = Counter()
    for name in start.departures():
        if name in start.ignored:
            continue
        folders = _folders(name)
        verdicts = ((folder, patterns_in(folder).check_file(name[len(folder) :]).include) for folder in folders[::-1])
        ruling, ignored = next((each for each in verdicts if each[1] is not None), ("", False))
        group = next((folder for folder in folders if folder not in old_folders), folders[-1])
        if name in start.files or not ignored:
            groups[name] = group
        elif ruling not in old_folders and not patterns_in("").match_file(name):
            generated[group] += 1
    sizes = Counter(groups.values())
    return Changes(sorted(groups, key=lambda name: (name not in start.files, sizes[groups[name]], name)), generated)


def file_diffs(start: Snapshot, changes: Changes) -> Iterator[FileDiff]:
    """The listed files first. What is too large or too late to show has no text, but its lines are still counted."""
    deadline, room = time.process_time() + _MOST_SECONDS, _MOST_TEXT_BYTES
    for index, name in enumerate([*changes.listed, *changes.names[MOST_NAMES:]]):
        existed, exists = name in start.files, _reachable(start.folder, name)
        before = _lines(f"{start.copy}/{name}") if existed else []
        after = _lines(f"{start.folder}/{name}") if exists else []
        old, new = map(os.fsencode, (f"a/{name}" if existed else os.devnull, f"b/{name}" if exists else os.devnull))
        brief = b"Files %b and %b differ\n" % (old, new) if index < MOST_NAMES else b""
        if before is None or after is None or before == after:
            yield FileDiff(name, brief, 0)
        elif not brief or _too_large(before) or _too_large(after) or room < 0 or time.process_time() > deadline:
            was, now = Counter(before), Counter(after)
            yield FileDiff(name, brief, (was - now).total() + (now - was).total())
        else:
            lines = list(difflib.diff_bytes(difflib.unified_diff, before, after, old, new))
            text = (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
            room -= sum(map(len, lines))
            yield FileDiff(name, b"".join(text), sum(line[0] in b"+-" for line in lines[2:]))


def _too_large(lines: list[bytes]) -> bool:
    return len(lines) > _MOST_LINES or sum(map(len, lines)) > _MOST_SHOWN_BYTES


def _reachable(top: str, name: str) -> bool:
    """Not through a link, which could lead out of the sandbox."""
    folder = os.path.dirname(f"{top}/{name}")
    return os.path.lexists(f"{top}/{name}") and ("/" not in name or os.path.realpath(folder) == folder)


def _lines(path: str) -> list[bytes] | None:
    content = read_small(path, _MOST_COUNTED_BYTES)
    return None if content is None or b"\0" in content else content.splitlines(keepends=True)
