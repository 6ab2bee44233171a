"""Two arms of results made elsewhere. Nothing was planned in advance, so there are figures and no verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Generic, TypeVar

from twoarm.analysis.comparison import Comparer, StratumResult, Tested
from twoarm.analysis.importers.cells import PARTIAL_SCORE
from twoarm.analysis.importers.joining import arms_named
from twoarm.analysis.importers.layout import OUTCOME_COLUMNS
from twoarm.analysis.importers.source import quoted
from twoarm.analysis.observations import Observation, TaskJobs, by_task
from twoarm.core.errors import Finding, Refused, listing
from twoarm.stats.methods import Method, Score, SignFlip, only_0_or_1
from twoarm.study.outcomes import ACCEPTANCE, BUILT_IN_OUTCOMES, COST_PER_ACCEPTED, Outcome
from twoarm.trial.order import Contrast

__all__ = ["Exploration", "arms_named", "explore"]

_Value = TypeVar("_Value")
_SCORE = Outcome("mean_score", "score", "higher")


@dataclass(frozen=True)
class ByArm(Generic[_Value]):
    control: _Value
    treatment: _Value


@dataclass(frozen=True)
class RowCounts:
    """What was used and left out. `unpaired_rows` is None unless rows were matched by their repetition."""

    rows: ByArm[int]
    other_arms: dict[str, int]
    paired_tasks: int
    missing_tasks: ByArm[list[str]]
    repetitions: ByArm[tuple[int, int]]
    unequal_tasks: int
    tasks_without_stratum: int
    unknown_values: dict[str, ByArm[int]]
    unpaired_rows: int | None


@dataclass(frozen=True)
class UnknownAsZero:
    """The means of `outcome` if every unknown value counted as 0, as `tool` counts them."""

    tool: str
    outcome: str
    control: float
    treatment: float
    difference: float


@dataclass(frozen=True, kw_only=True)
class Exploration:
    """What `analyse` finds. With a test about these tasks, `similar_tasks_interval` is acceptance's other one."""

    schema: str = "twoarm-analysis/v1"
    control: str
    treatment: str
    test: str
    about: str
    outcomes: list[Tested]
    similar_tasks_interval: tuple[float, float] | None
    unknown_as_zero: list[UnknownAsZero]
    strata: list[StratumResult]
    counts: RowCounts


def explore(
    rows: Sequence[Observation],
    control: str,
    treatment: str,
    alpha: float = 0.05,
    scale: str = "difference",
    *,
    pairs_only: bool = False,
    method: Method | None = None,
    zeroed_by: str | None = None,
) -> tuple[Exploration, list[TaskJobs]]:
    """Compare two arms, and give the tasks that both have. `zeroed_by` is a tool that counts unknown results as 0."""
    contrast = Contrast(*arms_named(rows, control, treatment))
    if partial := any(PARTIAL_SCORE in row.values for row in rows if row.arm in contrast):
        rows = _with_scores(rows)
    if pairs_only and any(row.repetition is None for row in rows if row.arm in contrast):
        message = "--pairs-only matches rows by repetition, and some have none. Number every row, or drop the flag."
        raise Refused(Finding("missing_repetition", message))
    tasks = by_task(rows, contrast, matched=pairs_only)
    if not (paired := [task for task in tasks if task.control and task.treatment]):
        raise Refused(_nothing_shared(tasks, *contrast))
    method = method or _default_method(paired)
    compare, wanted = Comparer(method, alpha), _outcomes(scale)
    wanted[1:1] = [_SCORE] * partial
    measured = [_by_its_values(each, paired) for each in wanted if any(any(task.values(each.id)) for task in paired)]
    outcomes = [compare.tested(outcome, paired) for outcome in measured]
    if scale == "total_ratio":
        outcomes += [each for each in [_cost_per_accepted(paired, compare)] if each.tasks]
    if (lead := next((each for each, figures in zip(measured, outcomes, strict=False) if figures.tasks), None)) is None:
        raise Refused(_nothing_measured(scale))
    strata = compare.strata(sorted({task.stratum for task in paired if task.stratum is not None}), lead, paired)
    others = Counter(row.arm for row in rows if row.arm not in contrast)
    used = ByArm(sum(len(task.control) for task in tasks), sum(len(task.treatment) for task in tasks))
    counts = RowCounts(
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
    graded = [outcome for outcome in measured if outcome in (ACCEPTANCE, _SCORE)]
    narrow = method.about == "these_tasks" and lead.binary
    exploration = Exploration(
        **contrast._asdict(),
        test=method.name,
        about=method.about,
        outcomes=outcomes,
        similar_tasks_interval=Comparer(Score(), alpha).tested(lead, paired).interval if narrow else None,
        unknown_as_zero=[
            figures for each in graded if zeroed_by and (figures := _unknown_as_zero(paired, each, zeroed_by))
        ],
        strata=strata,
        counts=counts,
    )
    return exploration, paired


def _default_method(tasks: Sequence[TaskJobs]) -> Method:
    """The sign-flip test takes a task's arms to be exchangeable, which one run and five of a rare pass are not."""
    fewer, more = sorted((sum(len(task.control) for task in tasks), sum(len(task.treatment) for task in tasks)))
    return Score() if more >= 2 * fewer else SignFlip()


def _outcomes(scale: str) -> list[Outcome]:
    amounts = (BUILT_IN_OUTCOMES[name] for name in OUTCOME_COLUMNS if name != ACCEPTANCE.id)
    return [ACCEPTANCE, *(replace(outcome, scale=scale) for outcome in amounts)]


def _by_its_values(outcome: Outcome, tasks: Sequence[TaskJobs]) -> Outcome:
    return replace(outcome, kind="binary") if only_0_or_1([task.values(outcome.id) for task in tasks]) else outcome


def _with_scores(rows: Sequence[Observation]) -> list[Observation]:
    return [
        replace(row, values={**row.values, _SCORE.id: row.values.get(PARTIAL_SCORE, row.values.get(ACCEPTANCE.id))})
        for row in rows
    ]


def _cost_per_accepted(tasks: Sequence[TaskJobs], compare: Comparer) -> Tested:
    """The cost of an accepted job, over the jobs of which both the cost and the acceptance are known."""
    both = "spend", ACCEPTANCE.id

    def whole(rows: Sequence[Observation]) -> list[Observation]:
        return [replace(row, values={}) if None in map(row.values.get, both) else row for row in rows]

    known = [replace(task, control=whole(task.control), treatment=whole(task.treatment)) for task in tasks]
    return compare.tested(COST_PER_ACCEPTED, known)


def _unknown_as_zero(tasks: Sequence[TaskJobs], outcome: Outcome, tool: str) -> UnknownAsZero | None:
    arms = [
        [[row.values.get(outcome.id) for row in jobs] for jobs in side]
        for side in ([task.control for task in tasks], [task.treatment for task in tasks])
    ]
    if not any(None in values for arm in arms for values in arm):
        return None
    control, treatment = (fmean(fmean(value or 0 for value in values) for values in arm) for arm in arms)
    return UnknownAsZero(tool, outcome.id, control, treatment, round(treatment - control, 12))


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
