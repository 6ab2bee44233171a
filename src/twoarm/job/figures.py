"""The number that an outcome's command or judge gives."""

import re

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_LARGEST = 1e15


def last_number(text: str) -> float | None:
    """None unless the last line is a number and nothing else."""
    last = text.rstrip().rpartition("\n")[2].strip()
    if not _NUMBER.fullmatch(last) or abs(value := float(last)) > _LARGEST:
        return None
    return int(value) if value.is_integer() else value
