"""Work that one of a run's processes does for them all."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def turn_at(path: str) -> Iterator[None]:
    """Waits while another process has its turn. One that dies gives it up."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(f"{path}.lock", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
