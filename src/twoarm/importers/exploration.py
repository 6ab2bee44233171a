"""Two arms of results made elsewhere. Nothing was planned in advance, so there are figures and no verdict."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from twoarm.findings import Finding, Refused, listing, refuse_any
from twoarm.importers.cells import name_key, read_name
from twoarm.importers.layout import OUTCOME_COLUMNS
from twoarm.importers.source import quoted
from twoarm.plans.plan import Contrast
from twoarm.results.comparison import Comparer, Stratum, Tested
from twoarm.results.observations import Observation, TaskJobs, by_task
from twoarm.results.task_results import TaskResults, task_results
from twoarm.stats.methods import SignFlip
from twoarm.study.outcomes import BUILT_IN_OUTCOMES, Outcome

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class ByArm(Generic[_Value]):
    control: _Value
    treatment: _Value


@dataclass(frozen=True)
class Counts:
    """`unpaired_rows` is None unless rows were matched by their repetition."""

    rows: ByArm[int]
    other_arms: dict[str, int]
    paired_tasks: int
    missing_tasks: ByArm[list[str]]
    repetitions: ByArm[tuple[int, int]]
    unequal_tasks: int
    tasks_without_stratum: int
    unknown_values: dict[str, ByArm[int]]
    unpaired_rows: int | None


@dataclass(frozen=True, kw_only=True)
class Exploration:
    schema: str = "twoarm-analysis/v1"
    control: str
    treatment: str
    outcomes: list[Tested]
    strata: list[Stratum]
    counts: Counts


def explore(
    rows: Sequence[Observation],
    control: str,
    treatment: str,
    alpha: float = 0.05,
    scale: str = "difference",
    *,
    pairs_only: bool = False,
) -> tuple[Exploration, list[TaskJobs]]:
    """Also gives the tasks that are in both arms."""
    contrast = Contrast(*arms_named(rows, control, treatment))
    if pairs_only and any(row.repetition is None for row in rows if row.arm in contrast):
        message = "--pairs-only matches rows by repetition, and some have none. Number every row, or drop the flag."
        raise Refused(Finding("missing_repetition", message))
    tasks = by_task(rows, contrast, matched=pairs_only)
    if not (paired := [task for task in tasks if task.control and task.treatment]):
        raise Refused(_nothing_shared(tasks, *contrast))
    compare = Comparer(SignFlip(), alpha)
    measured = [each for each in _outcomes(scale) if any(any(task.values(each.id)) for task in paired)]
    outcomes = [compare.tested(outcome, paired) for outcome in measured]
    if (lead := next((each.of for each in outcomes if each.tasks), None)) is None:
        raise Refused(_nothing_measured(scale))
    strata = compare.strata(sorted({task.stratum for task in paired if task.stratum is not None}), lead, paired)
    others = Counter(row.arm for row in rows if row.arm not in contrast)
    used = ByArm(sum(len(task.control) for task in tasks), sum(len(task.treatment) for task in tasks))
    counts = Counts(
        rows=used,
        other_arms=dict(sorted(others.items())),
        paired_tasks=len(paired),
        missing_tasks=ByArm([t.id for t in tasks if not t.control], [t.id for t in tasks if not t.treatment]),
        repetitions=ByArm(_span([len(t.control) for t in paired]), _span([len(t.treatment) for t in paired])),
        unequal_tasks=sum(len(task.control) != len(task.treatment) for task in paired),
        tasks_without_stratum=sum(task.stratum is None for task in paired),
        unknown_values={outcome.id: _unknown(paired, outcome) for outcome in measured},
        unpaired_rows=len(rows) - others.total() - used.control - used.treatment if pairs_only else None,
    )
    return Exploration(**contrast._asdict(), outcomes=outcomes, strata=strata, counts=counts), paired


def arms_named(rows: Iterable[Observation], control: str, treatment: str) -> tuple[str, str]:
    """The two arms as the rows spell them."""
    known = {name_key(arm): arm for arm in sorted({row.arm for row in rows})}
    first, second = (name_key(read_name(arm)) for arm in (control, treatment))
    refuse_any(
        Finding("unknown_arm", f"There is no arm {quoted(name)}. Known: {listing(known.values(), 100)}.")
        for name, key in ((control, first), (treatment, second))
        if key not in known
    )
    if first == second:
        message = f"Control and treatment are both {quoted(known[first])}. Name two of: {listing(known.values(), 100)}."
        raise Refused(Finding("same_arm", message))
    return known[first], known[second]


def _outcomes(scale: str) -> list[Outcome]:
    outcomes = [BUILT_IN_OUTCOMES[name] for name in OUTCOME_COLUMNS]
    return [outcome if outcome.binary else replace(outcome, scale=scale) for outcome in outcomes]


def _unknown(tasks: Sequence[TaskJobs], outcome: Outcome) -> ByArm[int]:
    values = [task.values(outcome.id) for task in tasks]
    return ByArm(
        sum(len(task.control) for task in tasks) - sum(len(known) for known, _ in values),
        sum(len(task.treatment) for task in tasks) - sum(len(known) for _, known in values),
    )


def _span(numbers: Sequence[int]) -> tuple[int, int]:
    return min(numbers), max(numbers)


def _nothing_shared(tasks: Sequence[TaskJobs], control: str, treatment: str) -> Finding:
    if not tasks:
        message = "No task and repetition is in both arms. Number the two arms alike, or drop --pairs-only."
        return Finding("no_shared_task", message)
    message = (
        f"No task is in both arms: {quoted(control)} has {listing((task.id for task in tasks if task.control), 3)}, "
        f"and {quoted(treatment)} has {listing((task.id for task in tasks if task.treatment), 3)}. "
        "Arms are compared task by task, so give a task the same name in both."
    )
    return Finding("no_shared_task", message)


def _nothing_measured(scale: str) -> Finding:
    above = " above 0, as a ratio needs," if scale == "ratio" else ""
    message = f"No task has a value{above} in both arms for any of {listing(OUTCOME_COLUMNS.values())}. Fill one in."
    return Finding("no_values", message)


def explored_results(exploration: Exploration, tasks: Sequence[TaskJobs]) -> TaskResults:
    """The first outcome that could be compared leads."""
    return task_results([each.of for each in sorted(exploration.outcomes, key=lambda each: not each.tasks)], tasks)
