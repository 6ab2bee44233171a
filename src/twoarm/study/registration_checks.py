"""Checks of a registration against itself, its suite, its tasks and the methodology."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from twoarm.core.errors import counted, listing
from twoarm.stats.looks import MAX_LOOKS, Boundary, Size, look_sizes
from twoarm.stats.methods import Score, method_for
from twoarm.study.document import Document, Place
from twoarm.study.fields import MAX_REPETITIONS
from twoarm.study.outcomes import BUILT_IN_OUTCOMES, COST_PER_ACCEPTED
from twoarm.study.patches import total_size

BLOCK = "registration"
REPETITIONS = (BLOCK, "stopping", "repetitions")
_TEST, _ABOUT = (BLOCK, "analysis", "test"), (BLOCK, "analysis", "about")
_LOOKS = (BLOCK, "stopping", "interim_analysis", "looks")
_CUTS, _STRATA = ("registration", "cuts"), ("registration", "strata")


def check_analysis(document: Document, tasks: int, sealed: bool) -> None:
    test = document.text(*_TEST)
    if test == Score.name:
        _check_primary(document)
    elif test and method_for(test):
        for place in (_ABOUT, (BLOCK, "decision"), _LOOKS):
            if document.has(*place):
                document.fault("invalid_value", place, f"`{place[-1]}` needs `test: score`. Use that, or remove this.")
    repetitions, looks = document.number(*REPETITIONS), document.number(*_LOOKS) or 1
    if tasks and repetitions in range(1, MAX_REPETITIONS + 1) and looks in range(1, MAX_LOOKS + 1):
        _check_size(document, Size(tasks, int(repetitions)), int(looks), sealed)


def _check_primary(document: Document) -> None:
    for place, outcome in document.texts(BLOCK, "outcomes", key="id"):
        if outcome != "acceptance" and document.text(*place[:-1], "role") == "primary":
            message = f"`test: score` needs acceptance as the primary outcome. For {outcome}, use `test: sign_flip`."
            document.fault("invalid_value", _TEST, message)


def _check_size(document: Document, size: Size, looks: int, sealed: bool) -> None:
    """A sealed trial may have named the first version of its test, which needs the fewest tasks."""
    about, alpha = document.text(*_ABOUT) or "similar_tasks", document.number(BLOCK, "analysis", "alpha")
    method = method_for(document.text(*_TEST) or "", 1 if sealed else None, about=about)
    if method is None or not 0 < (alpha or 0) <= 0.5:
        return
    if look_sizes(*size, looks, about) is None:
        message = (
            f"{counted(size.tasks, 'task')} x {counted(size.repetitions, 'repetition')} cannot be cut into {looks} "
            f"looks. Use a multiple of {looks} repetitions or, with `about: similar_tasks`, one."
        )
        document.fault("invalid_looks", _LOOKS, message)
        return
    boundary = Boundary(alpha, looks, max(1, len(document.entries("treatments"))))
    if not method.can_reject(size, boundary):
        shares = [counted(boundary.treatments, "treatment")] * (boundary.treatments > 1) + [f"{looks} looks"] * (
            looks > 1
        )
        shared = f", shared among {' and '.join(shares)}" if shares else ""
        message = (
            f"With {counted(size.tasks, 'task')} no result could reach alpha {alpha:g}{shared}. "
            f"Use at least {method.fewest_tasks(boundary.last_alpha, size.repetitions)} tasks."
        )
        document.fault("cannot_reject", (BLOCK, "strata"), message)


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


def stratified_tasks(document: Document) -> list[tuple[Place, str]]:
    return [named for stratum in document.entries(BLOCK, "strata") for named in document.texts(*stratum, "tasks")]


def check_registration(document: Document, methodology: Document | None, tasks: set[str], sealed: bool) -> None:
    _check_strata(document, tasks)
    _check_outcomes(document)
    _check_repetitions(document)
    check_analysis(document, len(tasks), sealed)
    document.once_each("duplicate_id", document.texts(BLOCK, "acceptance", "gates"), "gate")
    if methodology:
        _check_against_methodology(document, methodology)


def _is_empty_list(document: Document, *place: str | int) -> bool:
    node = document.node(*place)
    return node is not None and node.value in ([], None)


def _check_strata(document: Document, tasks: set[str]) -> None:
    if _is_empty_list(document, BLOCK, "strata"):
        message = "There is no stratum. List the tasks in at least one; `twoarm stratify --into SUITE` does that."
        document.fault("invalid_strata", (BLOCK, "strata"), message)
    document.once_each("invalid_strata", document.texts(BLOCK, "strata", key="id"), "stratum")
    for stratum in document.entries(BLOCK, "strata"):
        if _is_empty_list(document, *stratum, "tasks"):
            message = f"The stratum '{document.text(*stratum, 'id')}' is empty. Give it tasks, or remove it."
            document.fault("invalid_strata", stratum, message)
    if document.node("tasks") is not None:
        document.once_each("invalid_strata", document.texts("tasks"), "task")
        if odd := {name for _, name in document.texts("tasks")} ^ tasks:
            message = f"`tasks` and the strata disagree on {listing(sorted(odd))}. Make them equal, or remove `tasks`."
            document.fault("invalid_strata", ("tasks",), message)


def _check_outcomes(document: Document) -> None:
    place = (BLOCK, "outcomes")
    if document.node(*place) is None:
        return
    named = list(document.texts(*place, key="id"))
    document.once_each("duplicate_id", named, "outcome")
    primaries = [entry for entry in document.entries(*place) if document.text(*entry, "role") == "primary"]
    if len(primaries) != 1:
        message = (
            f"There are {len(primaries)} primary outcomes. Mark exactly one `role: primary` and the rest "
            "`role: secondary`: only one outcome can get a verdict."
        )
        document.fault("primary_outcome_count", primaries[1] if primaries else place, message)
    else:
        _check_effect(document, primaries[0])
    if all(name != "acceptance" for _, name in named):
        message = "acceptance is not listed, and a saving means nothing without it. Add it, as secondary if you like."
        document.fault("acceptance_not_listed", place, message)
    for entry, name in named:
        role, scale = (document.text(*entry[:-1], key) for key in ("role", "scale"))
        if name == "acceptance" and scale in ("ratio", "total_ratio"):
            document.fault("invalid_value", entry, f"acceptance is compared as a difference. Remove `scale: {scale}`.")
        elif (role, scale) == ("primary", "total_ratio"):
            message = "`scale: total_ratio` is for secondary outcomes. Use `ratio`, or let a `decision` weigh the bill."
            document.fault("invalid_value", entry, message)


def _check_effect(document: Document, primary: Place) -> None:
    mde, outcome = (BLOCK, "mde"), document.text(*primary, "id")
    if (effect := document.number(*mde, "effect")) is None:
        return
    if outcome == "acceptance":
        rate = document.number(*mde, "control_rate") or 0.5
        if rate < 1 and rate + effect > 1 + 1e-12:
            message = (
                f"An effect of {effect:g} on a control_rate of {rate:g} passes 100%. "
                "Give a fraction (0.3 is 30 points), or lower mde.control_rate."
            )
            document.fault("invalid_value", (*mde, "effect"), message)
    elif outcome is not None and not document.has(*mde, "sd"):
        message = f"With {outcome} as primary, mde needs `sd`, the spread of a task's difference. A pilot gives it."
        document.fault("missing_key", mde, f"{message} See `twoarm power --from`.")


def _check_repetitions(document: Document) -> None:
    outer, registered = document.number("repetitions"), document.number(*REPETITIONS)
    if None not in (outer, registered) and outer != registered:
        message = f"repetitions is {outer} but stopping.repetitions is {registered}. Make them equal, or remove this."
        document.fault("repetitions_disagree", ("repetitions",), message)


def _check_against_methodology(document: Document, methodology: Document) -> None:
    gates = {name for _, name in methodology.texts("success", key="id")}
    for place, gate in document.texts(BLOCK, "acceptance", "gates"):
        if gate not in gates:
            message = f"The gate '{gate}' is not under `success` in the methodology."
            document.unknown("undeclared_gate", place, message, gate, gates)
    better = {name: outcome.better for name, outcome in BUILT_IN_OUTCOMES.items()} | {
        name: methodology.text(*place[:-1], "better") for place, name in methodology.texts("outcomes", key="id")
    }
    effect = document.number(BLOCK, "mde", "effect") or 0
    for place, outcome in document.texts(BLOCK, "outcomes", key="id"):
        role, scale = (document.text(*place[:-1], key) for key in ("role", "scale"))
        if outcome == COST_PER_ACCEPTED.id and outcome not in better:
            if role == "primary" or scale not in (None, COST_PER_ACCEPTED.scale):
                message = (
                    f"{outcome} is a secondary outcome, compared as a total_ratio. Give it that role and no scale."
                )
                document.fault("invalid_value", place, message)
        elif outcome not in better:
            message = f"The outcome '{outcome}' is neither built in nor under `outcomes` in the methodology."
            document.unknown("undeclared_outcome", place, message, outcome, [*better, COST_PER_ACCEPTED.id])
        elif (role, scale, better[outcome]) == ("primary", "ratio", "lower") and effect >= 1:
            message = f"{outcome} cannot fall by {effect:.0%}. On the ratio scale give a fraction: 0.2 is 20% less."
            document.fault("invalid_value", (BLOCK, "mde", "effect"), message)
    least, repetitions = methodology.number("publication", "min_repetitions") or 1, document.number(*REPETITIONS)
    if repetitions is not None and repetitions < least:
        message = (
            f"stopping.repetitions is {repetitions}, under the methodology's min_repetitions. Use {least} or more."
        )
        document.fault("too_few_repetitions", REPETITIONS, message)
