"""Following the logs that agent programs write in their HOME. The agent can put anything there, so nothing raises."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from twoarm.harnesses.agent_files import open_regular
from twoarm.harnesses.foreign import Shape, parse, shaped

LONGEST_LINE = 16 << 20
MOST_ENTRIES = 5_000
MOST_BYTES = 2 << 30


class LogFolder:
    """Follows the `.jsonl` files under a folder from now on: what they hold already is an earlier session's."""

    def __init__(self, folder: Path, wanted: bytes) -> None:
        self._folder = folder
        self._wanted = re.compile(wanted)
        self._bytes_left = MOST_BYTES
        self.damaged = False
        self._sizes = dict(self._files())
        self._offsets = dict(self._sizes)
        self.found = False

    def news(self, kind: type[Shape]) -> Iterator[tuple[str, Shape]]:
        """Each whole line added since the last call that matches `wanted`, with its file."""
        sizes = dict(self._files())
        if any(sizes.get(path, 0) < size for path, size in self._sizes.items()):
            self.damaged = True
        grown = [path for path, size in sizes.items() if size > self._sizes.get(path, 0)]
        self._sizes = sizes
        self._offsets = {path: min(self._offsets.get(path, 0), size) for path, size in sizes.items()}
        for path in sorted(grown):
            self.found = True
            for line in self._lines(path):
                if self._wanted.search(line):
                    event = parse(line)
                    self.damaged |= not event
                    yield path, shaped(event, kind)

    def _lines(self, path: str) -> Iterator[bytes]:
        if self._sizes[path] - self._offsets[path] > self._bytes_left or (file := open_regular(path)) is None:
            self.damaged = True
            return
        with file:
            file.seek(self._offsets[path])
            # The rest of a line that was too long to keep is not JSON, and is passed over like any unwanted line.
            while self._bytes_left > 0 and (line := file.readline(LONGEST_LINE)):
                self._bytes_left -= len(line)
                whole = line.endswith(b"\n")
                if not whole and len(line) < LONGEST_LINE:
                    return
                self._offsets[path] += len(line)
                if whole:
                    yield line
            self.damaged |= self._bytes_left <= 0

    def _files(self) -> Iterator[tuple[str, int]]:
        # The folder's parent is the program's own, such as ~/.codex: a link at either could lead out of the sandbox.
        if os.path.islink(self._folder) or os.path.islink(self._folder.parent):
            return
        folders, entries = [str(self._folder)], 0
        while folders:
            try:
                with os.scandir(folders.pop()) as listing:
                    for entry in listing:
                        if (entries := entries + 1) > MOST_ENTRIES:
                            self.damaged = True
                            return
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
                        elif entry.name.endswith(".jsonl") and entry.is_file(follow_symlinks=False):
                            yield entry.path, entry.stat(follow_symlinks=False).st_size
            except OSError:
                continue
