"""A registration against itself, its suite and the methodology."""

from twoarm.findings import listing
from twoarm.study.analysis_checks import BLOCK, REPETITIONS, check_analysis
from twoarm.study.document import Document, Place
from twoarm.study.outcomes import BUILT_IN_OUTCOMES, COST_PER_ACCEPTED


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
