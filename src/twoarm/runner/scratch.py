"""The folder that holds a run's workspaces, and clearing up after a run that was killed."""

import fcntl
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from twoarm.environments import processes
from twoarm.job import tree

_MARK = ".scratch-of-a-run"
_PATIENCE_S = 10


def new_scratch() -> tuple[str, int]:
    """Its path, which says nothing of the study, and a lock that every process of the run keeps open."""
    folder = os.path.realpath(tempfile.mkdtemp())
    lock = os.open(f"{folder}/{_MARK}", os.O_RDWR | os.O_CREAT)
    fcntl.flock(lock, fcntl.LOCK_EX)
    return folder, lock


def clear_after(pointer: Path) -> None:
    """Wait for the last run's processes to end its agents; if they were all killed too, do that for them."""
    with suppress(OSError, ValueError):
        folder = os.fsdecode(pointer.read_bytes())
        with open(f"{folder}/{_MARK}", "rb") as lock:
            deadline = time.monotonic() + _PATIENCE_S
            while not _takes(lock.fileno()):
                # Still in use: this study was copied from one that is running.
                if time.monotonic() > deadline:
                    return
                time.sleep(0.02)
            processes.kill_by_home(folder)
            tree.remove(folder)


def _takes(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
