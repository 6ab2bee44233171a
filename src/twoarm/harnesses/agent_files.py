"""Reading files that an agent wrote, which may be pipes, links or huge."""

import os
import stat
from pathlib import Path
from typing import BinaryIO


def open_regular(path: Path | str) -> BinaryIO | None:
    """Open without blocking on a pipe or following a link out of the sandbox."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        return open(descriptor, "rb")
    os.close(descriptor)
    return None


def read_small(path: Path | str, most_bytes: int) -> bytes | None:
    if (file := open_regular(path)) is None:
        return None
    with file:
        size = os.fstat(file.fileno()).st_size
        return file.read(size) if size <= most_bytes else None


def ends_of(path: Path, most_bytes: int = 1 << 20) -> str:
    """The start and the end of a program's own text log."""
    if (file := open_regular(path)) is None:
        return ""
    with file:
        start = file.read(most_bytes)
        file.seek(max(len(start), os.fstat(file.fileno()).st_size - most_bytes))
        return (start + file.read(most_bytes)).decode(errors="replace")
