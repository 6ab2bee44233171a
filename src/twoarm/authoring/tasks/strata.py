"""Tasks grouped by size: the lines that their references change."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from twoarm.core.errors import Finding, Refused
from twoarm.study.registration_checks import ranges

CUTS_COMMENT = re.compile(r"(?m)^ *# Cut-offs: (\d[\d, ]*).*\n?")
UNSIZED = "unsized"
_NAMES = {1: ("small", "large"), 2: ("small", "medium", "large")}


@dataclass(frozen=True)
class SizeBand:
    id: str
    tasks: list[str]


def parse_cuts(text: str, file: str | None = None) -> list[int]:
    if re.fullmatch(r"\s*[0-9]{1,9}(\s*,\s*[0-9]{1,9}){0,8}\s*", text):
        cuts = [int(part) for part in text.split(",")]
        if all(low < high for low, high in pairwise(cuts)):
            return cuts
    message = f"The cut-offs '{text[:100]}' are not rising whole numbers of lines. Give up to nine, such as 10,50."
    raise Refused(Finding("invalid_value", message, file))


def thirds(sizes: Sequence[int]) -> list[int]:
    """The cut-offs that come nearest to thirds. Tasks of one size stay together."""
    ordered, cuts = sorted(sizes), [-1]
    for part in (1, 2):
        candidates = sorted({size for size in ordered if size > cuts[-1]}) or [cuts[-1] + 1]
        cuts.append(min((abs(3 * bisect_right(ordered, cut) - part * len(ordered)), cut) for cut in candidates)[1])
    return cuts[1:]


def bands(cuts: Sequence[int]) -> dict[str, str]:
    """Each stratum's id, and its sizes in words."""
    names = _NAMES.get(len(cuts)) or [f"size-{number + 1}" for number in range(len(cuts) + 1)]
    return dict(zip(names, ranges(cuts), strict=True))


def strata_of(sizes: Mapping[str, int | None], cuts: Sequence[int]) -> list[SizeBand]:
    """The strata that have tasks. A cut-off belongs to the stratum below it."""
    strata = [SizeBand(name, []) for name in (*bands(cuts), UNSIZED)]
    for task, size in sorted(sizes.items()):
        strata[-1 if size is None else bisect_left(cuts, size)].tasks.append(task)
    return [stratum for stratum in strata if stratum.tasks]


def cuts_between(strata: Sequence[SizeBand], cuts: Sequence[int]) -> list[int]:
    """The cut-offs that part these strata. A suite has no empty stratum, and no cut-off sorts a task with no size."""
    top = dict(zip(bands(cuts), cuts, strict=False))
    return [] if strata[-1].id == UNSIZED else [top[stratum.id] for stratum in strata[:-1]]


def cuts_comment(cuts: Sequence[int]) -> str:
    return f"Cut-offs: {','.join(map(str, cuts))} (for sorting new tasks, since `cuts` cannot hold them all)"


def sample_of(sizes: Mapping[str, int | None], most: int) -> list[str]:
    """A pilot's tasks: evenly spaced by size, then mixed, so that a pilot cut short has still seen every size."""
    ordered = sorted(sizes, key=lambda task: (sizes[task] or 0, _mixed(task)))
    count = min(most, len(ordered))
    chosen = [ordered[(2 * index + 1) * len(ordered) // (2 * count)] for index in range(count)]
    return sorted(chosen, key=lambda task: _mixed(f"order {task}"))


def _mixed(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
