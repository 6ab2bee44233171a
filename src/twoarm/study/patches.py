"""The lines that a patch adds and removes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet


@dataclass(frozen=True)
class ChangedLine:
    file: str
    added: bool
    text: str


def changed_lines(patch: bytes) -> list[ChangedLine]:
    """A binary file has none, and nor has a patch that git would call corrupt."""
    # Only git's own headers start with a letter, and unidiff misreads those that name a file with a space.
    lines = (f"{line}\n" for line in patch.decode(errors="replace").split("\n") if not line[:1].isalpha())
    try:
        files = PatchSet(lines)
    except UnidiffParseError:
        return []
    return [
        ChangedLine(file.path.strip('"\r'), line.is_added, line.value.removesuffix("\n"))
        for file in files
        for hunk in file
        for line in hunk
        if line.is_added or line.is_removed
    ]


def size_of(patch: bytes) -> int:
    return len(changed_lines(patch))


def total_size(patches: Sequence[Path]) -> int | None:
    return sum(size_of(path.read_bytes()) for path in patches) if patches else None
