"""Tasks grouped by size: the lines that their references change."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from twoarm.findings import Finding, Refused

CUTS_COMMENT = re.compile(r"# Cut-offs: (\d[\d, ]*)")
_NAMES = {1: ("small", "large"), 2: ("small", "medium", "large")}


@dataclass(frozen=True)
class Stratum:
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
    """Tasks of one size stay together, so the cut-offs are the sizes that come nearest to thirds."""
    ordered, cuts = sorted(sizes), [-1]
    for part in (1, 2):
        candidates = sorted({size for size in ordered if size > cuts[-1]}) or [cuts[-1] + 1]
        cuts.append(min((abs(3 * bisect_right(ordered, cut) - part * len(ordered)), cut) for cut in candidates)[1])
    return cuts[1:]


def bands(cuts: Sequence[int]) -> dict[str, str]:
    """Each stratum's id, and its sizes in words."""
    names = _NAMES.get(len(cuts)) or [f"size-{number + 1}" for number in range(len(cuts) + 1)]
    between = (str(high) if low + 1 == high else f"{low + 1} to {high}" for low, high in pairwise(cuts))
    return dict(zip(names, [f"up to {cuts[0]}", *between, f"over {cuts[-1]}"], strict=True))


def strata_of(sizes: Mapping[str, int], cuts: Sequence[int]) -> list[Stratum]:
    """A cut-off belongs to the stratum below it. Empty strata are left out."""
    strata = [Stratum(name, []) for name in bands(cuts)]
    for task, size in sorted(sizes.items()):
        strata[bisect_left(cuts, size)].tasks.append(task)
    return [stratum for stratum in strata if stratum.tasks]


def cuts_comment(cuts: Sequence[int]) -> str:
    sizes = ", ".join(f"{name} {words}" for name, words in bands(cuts).items())
    return f"# Cut-offs: {','.join(map(str, cuts))} (lines that the reference changes: {sizes})"


def sample_of(sizes: Mapping[str, int], most: int) -> list[str]:
    """Evenly spaced from small to large, then mixed, so that a pilot cut short has still seen every size."""
    ordered = sorted(sizes, key=lambda task: (sizes[task], _mixed(task)))
    count = min(most, len(ordered))
    chosen = [ordered[(2 * index + 1) * len(ordered) // (2 * count)] for index in range(count)]
    return sorted(chosen, key=lambda task: _mixed(f"order {task}"))


def _mixed(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
