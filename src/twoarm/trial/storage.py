"""Writes that survive a crash, reads that name what is damaged, and the one-runner lock."""

import codecs
import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from twoarm.core.documents import Json
from twoarm.core.errors import Finding, Refused
from twoarm.core.files import make_folder, replace_whole

RESTORE = "Restore it from git or a backup; twoarm neither skips nor overwrites it."


def write_json(path: Path, document: object) -> None:
    replace_whole({path: json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"})


def overwrite_note(path: Path | str, content: bytes) -> None:
    """In place and in one write, so a note of fixed width is never seen half-made. It is not synced, and may fail."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.write(descriptor, content)
        finally:
            os.close(descriptor)


def parsed(content: bytes) -> Json | None:
    try:
        document = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8))
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def read_json(path: Path | str) -> Json | None:
    """A file's JSON object, or None if it cannot be read or holds none."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return parsed(os.read(descriptor, os.fstat(descriptor).st_size))
        finally:
            os.close(descriptor)
    except OSError:
        return None


def json_names(folder: Path) -> list[str]:
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted(name for name in names if name.endswith(".json") and not name.startswith("."))


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself: it leaves no file to commit, and the kernel frees it when its holder dies."""
    make_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"Another twoarm is working on the suite '{folder.name}'. Wait for it, or stop it."
            raise Refused(Finding("already_running", message)) from None
        yield
    finally:
        os.close(descriptor)
