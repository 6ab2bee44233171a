"""Reading and writing files: bytes as text, whole writes, bounded reads of what an agent wrote, and locks."""

import fcntl
import math
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

PARTIAL = ".partial"


class Decoded(NamedTuple):
    """Text without its byte-order mark, its encoding, and whether it had a mark."""

    text: str
    encoding: str
    marked: bool


def decoded(content: bytes) -> Decoded | None:
    """Bytes as text, or None unless they are UTF-8, UTF-16 with a byte-order mark, or Windows-1252."""
    from charset_normalizer import from_bytes

    # Judging no more than one character leaves it to which encoding is valid: tables and code are nothing like prose.
    encodings = ["utf_8", "utf_16", "cp1252"]
    best = from_bytes(content, 1, 1, threshold=math.inf, cp_isolation=encodings, preemptive_behaviour=False).best()
    return None if best is None else Decoded(str(best), best.encoding, best.bom)


def text_of(content: bytes) -> str | None:
    """Bytes as text with plain line ends, or None if they are no text."""
    best = decoded(content)
    return None if best is None or "\0" in best.text else best.text.replace("\r\n", "\n").replace("\r", "\n")


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def replace_whole(contents: Mapping[Path, bytes]) -> None:
    """No name changes until all the bytes are on disk, so a crash or a full disk leaves the earlier files whole.

    A link is replaced, not written through.
    """
    drafts = {path: path.with_name(f".twoarm-{os.getpid()}-{index}{PARTIAL}") for index, path in enumerate(contents)}
    try:
        for path, draft in drafts.items():
            draft.unlink(missing_ok=True)
            with draft.open("xb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
            if path.is_file() and not path.is_symlink():
                shutil.copymode(path, draft)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        for draft in filter(os.path.lexists, drafts.values()):
            draft.unlink()
    for folder in {path.parent for path in contents}:
        sync_folder(folder)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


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


@contextmanager
def file_lock(path: str) -> Iterator[None]:
    """Hold a lock between processes, which the kernel frees if its holder dies.

    filelock would do, but each worker would then spend longer importing it than a whole job's overhead.
    """
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(f"{path}.lock", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
