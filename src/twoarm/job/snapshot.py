"""A folder as it was when the agent got it: what has changed since, and how to put that back."""

import os
import stat
from collections.abc import Iterator

from twoarm.harnesses.agent_files import open_regular
from twoarm.job import tree

_Signature = tuple[int, int, int, int]


def _signature(status: os.stat_result) -> _Signature:
    # The change time, unlike the modification time, cannot be set back.
    return status.st_ctime_ns, status.st_ino, status.st_size, status.st_mode


def _clock_at(folder: str) -> int:
    """The file system's own, whose tick may be a second. Linux gives a finer time for a second change in one tick."""
    for _ in range(2):
        os.chmod(folder, stat.S_IMODE(os.stat(folder).st_mode))
    return os.stat(folder).st_ctime_ns


class Snapshot:
    """`copy` is a folder that holds, out of the agent's reach, the content of those files that may be needed again.

    `ignored` are the files that `prepare` or `setup` made, and that are not in the workspace's commit.
    """

    def __init__(self, folder: str, copy: str) -> None:
        self.folder, self.copy = folder, copy
        self.ignored: frozenset[str] = frozenset()
        self.files = {name: _signature(status) for name, status in tree.walk(folder)}
        # A file written in the clock's present tick could be written again without its times showing it.
        now = _clock_at(folder)
        self._doubtful = {name for name, signature in self.files.items() if signature[0] >= now}

    def departures(self) -> Iterator[str]:
        """Every path that is new or changed, and then those that are gone."""
        tree.ensure_folder(self.folder)
        unseen = set(self.files)
        for name, status in tree.walk(self.folder):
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

    def put_back(self, name: str) -> None:
        """A file that is new, or of which no copy was kept, is deleted."""
        path = tree.clear_way(self.folder, name)
        if self.has_copy(name):
            tree.copy_file(f"{self.copy}/{name}", path)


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
