"""A registration's cut-offs, against its strata and the sizes of their tasks."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from twoarm.findings import counted
from twoarm.study.document import Document
from twoarm.study.patches import total_size

_CUTS, _STRATA = ("registration", "cuts"), ("registration", "strata")


def ranges(cuts: Sequence[int]) -> list[str]:
    """Each stratum's sizes, in words. A cut-off belongs to the stratum below it."""
    between = (str(high) if low + 1 == high else f"{low + 1} to {high}" for low, high in pairwise(cuts))
    return [f"up to {cuts[0]}", *between, f"over {cuts[-1]}"]


def check_cuts(document: Document, patches_of: Callable[[str], Sequence[Path]]) -> None:
    """A task with no reference has no size, and may stand in any stratum."""
    cuts, strata = [document.number(*entry) for entry in document.entries(*_CUTS)], document.entries(*_STRATA)
    if not cuts or not strata or None in cuts:
        return
    if len(cuts) + 1 != len(strata) or any(low >= high for low, high in pairwise(cuts)):
        message = (
            f"There are {len(strata)} strata, so `cuts` needs {counted(len(strata) - 1, 'number')}, rising. "
            "`twoarm stratify --into SUITE` writes both."
        )
        document.fault("invalid_strata", _CUTS, message)
        return
    for index, stratum in enumerate(strata):
        for place, task in document.texts(*stratum, "tasks"):
            size = total_size(patches_of(task))
            if size is not None and (right := bisect_left(cuts, size)) != index:
                message = (
                    f"The reference of '{task}' changes {counted(size, 'line')}, and the stratum "
                    f"'{document.text(*stratum, 'id')}' is for {ranges(cuts)[index]}. Move it to "
                    f"'{document.text(*strata[right], 'id')}', or run `twoarm stratify --into SUITE`."
                )
                document.fault("wrong_stratum", place, message)
