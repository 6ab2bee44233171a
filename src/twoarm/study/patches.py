"""The lines that a patch adds and removes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")


@dataclass(frozen=True)
class ChangedLine:
    file: str
    added: bool
    text: str


def changed_lines(patch: bytes) -> Iterator[ChangedLine]:
    """Hunks are read by their counts, since a removed line can look like a header. A binary file has no lines."""
    file, old, new = "", 0, 0
    for line in patch.decode(errors="replace").split("\n"):
        if old > 0 or new > 0:
            sign = line[:1]
            old -= sign not in ("+", "\\")
            new -= sign not in ("-", "\\")
            if sign in ("+", "-"):
                yield ChangedLine(file, sign == "+", line[1:])
        elif hunk := _HUNK.match(line):
            old, new = (int(count or 1) for count in hunk.groups())
        elif line.startswith(("--- ", "+++ ")) and not line.startswith("/dev/null", 4):
            file = line[4:].partition("\t")[0].strip('"\r').partition("/")[2]


def size_of(patch: bytes) -> int:
    return sum(1 for _ in changed_lines(patch))


def total_size(patches: Sequence[Path]) -> int | None:
    return sum(size_of(path.read_bytes()) for path in patches) if patches else None
