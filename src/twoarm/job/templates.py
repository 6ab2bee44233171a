"""Starting workspaces that are built once in a run, and copied for each job."""

import hashlib
import os
import shutil
from functools import lru_cache

from twoarm.job.spec import Fixture, Treatment

_MOST_CHEAP_BYTES = 2 << 30
_TALLY_UNIT = 1 << 16


@lru_cache(maxsize=1024)
def path_of(scratch: str, fixture: Fixture, treatment: Treatment) -> str:
    recipe = fixture, treatment.remove, treatment.files, treatment.setup, treatment.env if treatment.setup else ()
    return f"{scratch}/templates/{hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]}"


def make_room(template: str, size: int, *, costly: bool) -> bool:
    """Whether one of this size may be kept. Those that are `costly` to build may take half of the disk's free space."""
    os.makedirs(folder := os.path.dirname(template), exist_ok=True)
    free = shutil.disk_usage(folder).free
    # Jobs are separate processes, so the length of a file that they all append to counts the space used.
    with open(f"{folder}/tally", "ab", buffering=0) as tally:
        if tally.tell() * _TALLY_UNIT + size > (free - size if costly else min(_MOST_CHEAP_BYTES, free // 4)):
            return False
        tally.write(b"." * (size // _TALLY_UNIT + 1))
    return True
