"""What has changed in a workspace, and how to restore it. Git is not asked: the repository is the agent's by now."""

import difflib
import os
import stat
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from pathspec import GitIgnoreSpec

from twoarm.core import trees
from twoarm.core.errors import counted
from twoarm.core.files import open_regular, read_small

_Signature = tuple[int, int, int, int]
MAX_NAMES = 1000
_MAX_SHOWN_BYTES = 1 << 20
_MAX_COUNTED_BYTES = 16 << 20
_MAX_TEXT_BYTES = 12 << 20
_MAX_LINES = 20_000
_MAX_SECONDS = 5
_CACHES = b"__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\nnode_modules/\n.git/\n"
# Python's environments and Cargo's builds say what they are.
_MARKS_OF_TOOLS = ("pyvenv.cfg", "CACHEDIR.TAG")


def _signature(status: os.stat_result) -> _Signature:
    # The change time, unlike the modification time, cannot be set back.
    return status.st_ctime_ns, status.st_ino, status.st_size, status.st_mode


def _clock_at(folder: str) -> int:
    """The file system's own, whose tick may be a second. Linux gives a finer time for a second change in one tick."""
    for _ in range(2):
        os.chmod(folder, stat.S_IMODE(os.stat(folder).st_mode))
    return os.stat(folder).st_ctime_ns


class Snapshot:
    """A folder as the agent got it. `copy` holds, out of its reach, the files that may be needed again.

    `ignored` are the files that `prepare` or `setup` made, and that are not in the workspace's commit.
    """

    def __init__(self, folder: str, copy: str) -> None:
        self.folder, self.copy = folder, copy
        self.ignored: frozenset[str] = frozenset()
        self.files = {name: _signature(status) for name, status in trees.walk(folder)}
        # A file written in the clock's present tick could be written again without its times showing it.
        now = _clock_at(folder)
        self._doubtful = {name for name, signature in self.files.items() if signature[0] >= now}

    def changed_paths(self) -> Iterator[str]:
        """Every path that is new or changed, and then those that are gone."""
        trees.ensure_folder(self.folder)
        unseen = set(self.files)
        for name, status in trees.walk(self.folder):
            unseen.discard(name)
            if name not in self.files or self._differs(name, status):
                yield name
        yield from sorted(unseen)

    def _differs(self, name: str, status: os.stat_result) -> bool:
        before = self.files[name]
        untouched = before == _signature(status)
        if untouched and name not in self._doubtful:
            return False
        if before[2:] != (status.st_size, status.st_mode):
            return True
        if not self.has_copy(name):
            return not untouched
        return not _same_content(f"{self.copy}/{name}", f"{self.folder}/{name}", status)

    def has_copy(self, name: str) -> bool:
        return name in self.files and os.path.lexists(f"{self.copy}/{name}")

    def size(self, name: str) -> int:
        return self.files[name][2]

    def kind(self, name: str) -> int:
        return stat.S_IFMT(self.files[name][3])

    def restore(self, name: str) -> None:
        """A file that is new, or of which no copy was kept, is deleted."""
        path = trees.clear_way(self.folder, name)
        if self.has_copy(name):
            trees.copy_file(f"{self.copy}/{name}", path)


def _same_content(kept: str, path: str, status: os.stat_result) -> bool:
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(kept) == os.readlink(path)
    if (file := open_regular(path)) is None:
        return False
    with file, open(kept, "rb", buffering=0) as original:
        while block := original.read(1 << 16):
            if block != file.read(len(block)):
                return False
    return True


@dataclass(frozen=True)
class Changes:
    """The paths that a job changed.

    `names` has the likeliest part of a fix first. `generated` counts the files of new folders that tools made.
    """

    names: list[str]
    generated: dict[str, int]

    @property
    def listed(self) -> list[str]:
        return sorted(self.names[:MAX_NAMES])

    @property
    def left_out(self) -> int:
        return len(self.names[MAX_NAMES:]) + sum(self.generated.values())

    def notes(self) -> Iterator[str]:
        for folder, files in sorted(self.generated.items())[:20]:
            yield f"Left out: {counted(files, 'new file')} under {folder}, which a tool made or its .gitignore covers."
        if cut := len(self.names[MAX_NAMES:]):
            yield f"Left out: {counted(cut, 'more changed file')}, past the first {MAX_NAMES:,}."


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
            return _patterns(read_small(f"{start.folder}/{folder}.gitignore", _MAX_SHOWN_BYTES) or b"")
        own = read_small(f"{start.copy}/{folder}.gitignore", _MAX_SHOWN_BYTES) or b""
        return _patterns(own if folder else _CACHES + own)

    groups: dict[str, str] = {}
    generated: Counter[str] = Counter()
    for name in start.changed_paths():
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
    deadline, room = time.process_time() + _MAX_SECONDS, _MAX_TEXT_BYTES
    for index, name in enumerate([*changes.listed, *changes.names[MAX_NAMES:]]):
        existed, exists = name in start.files, _reachable(start.folder, name)
        before = _lines(f"{start.copy}/{name}") if existed else []
        after = _lines(f"{start.folder}/{name}") if exists else []
        old, new = map(os.fsencode, (f"a/{name}" if existed else os.devnull, f"b/{name}" if exists else os.devnull))
        brief = b"Files %b and %b differ\n" % (old, new) if index < MAX_NAMES else b""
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
    return len(lines) > _MAX_LINES or sum(map(len, lines)) > _MAX_SHOWN_BYTES


def _reachable(top: str, name: str) -> bool:
    """Not through a link, which could lead out of the sandbox."""
    folder = os.path.dirname(f"{top}/{name}")
    return os.path.lexists(f"{top}/{name}") and ("/" not in name or os.path.realpath(folder) == folder)


def _lines(path: str) -> list[bytes] | None:
    content = read_small(path, _MAX_COUNTED_BYTES)
    return None if content is None or b"\0" in content else content.splitlines(keepends=True)
