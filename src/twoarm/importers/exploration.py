"""Two arms of results made elsewhere. Nothing was planned in advance, so there are figures and no verdict."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from twoarm.findings import Finding, Json, Refused, listing, refuse_any
from twoarm.importers.cells import name_key, read_name
from twoarm.importers.layout import OUTCOME_COLUMNS
from twoarm.importers.source import quoted
from twoarm.results.comparison import TaskValues, comparison
from twoarm.results.rows import Row
from twoarm.results.task_results import TaskResults, task_result
from twoarm.stats.settings import DEFAULT_SETTINGS
from twoarm.study.outcomes import BUILT_IN_OUTCOMES, Outcome

SCHEMA = "twoarm-analysis/v1"


@dataclass(slots=True)
class TaskRows:
    id: str
    stratum: str | None
    control: list[Row] = field(default_factory=list)
    treatment: list[Row] = field(default_factory=list)

    def values(self, outcome: str) -> TaskValues:
        """Sorted, so that the order of rows can change nothing."""
        return _known(self.control, outcome), _known(self.treatment, outcome)


@dataclass(frozen=True)
class Exploration:
    """`document` is the JSON result. `tasks` are those in both arms, by id."""

    document: Json
    tasks: Sequence[TaskRows]


def explore(
    rows: Sequence[Row],
    control: str,
    treatment: str,
    alpha: float = 0.05,
    scale: str = "difference",
    *,
    pairs_only: bool = False,
) -> Exploration:
    control, treatment = arms_named(rows, control, treatment)
    other_arms, read = Counter(row.arm for row in rows if row.arm not in (control, treatment)), len(rows)
    if pairs_only:
        rows = _complete_pairs(rows, control, treatment)
    unpaired = read - other_arms.total() - len(rows) if pairs_only else None
    tasks = _tasks(rows, control, treatment)
    paired = [task for task in tasks if task.control and task.treatment]
    if not paired:
        raise Refused(_nothing_shared(tasks, control, treatment))
    comparisons, unknown, strata = [], {}, None
    for outcome in _outcomes(rows, scale):
        values = [task.values(outcome.id) for task in paired]
        if any(map(any, values)):
            comparisons.append(comparison(outcome, values, alpha, DEFAULT_SETTINGS, tested=True))
            unknown[outcome.id] = _unknown(paired, values)
            if strata is None and comparisons[-1]["tasks"]:
                strata = _strata(paired, values, outcome, alpha)
    if strata is None:
        raise Refused(_nothing_measured(scale))
    document = {
        "schema": SCHEMA,
        "control": control,
        "treatment": treatment,
        "outcomes": comparisons,
        "strata": strata,
        "counts": _counts(tasks, paired, other_arms, unknown) | {"unpaired_rows": unpaired},
    }
    return Exploration(document, paired)


def arms_named(rows: Iterable[Row], control: str, treatment: str) -> tuple[str, str]:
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


def _complete_pairs(rows: Iterable[Row], control: str, treatment: str) -> list[Row]:
    """As a registered trial counts: a job only with its partner, and a value only if the partner has one too."""
    partner_arm = {control: treatment, treatment: control}
    jobs = {(row.task, row.repetition, row.arm): row for row in rows if row.arm in partner_arm}
    if any(repetition is None for _, repetition, _ in jobs):
        message = "--pairs-only matches rows by repetition, and some have none. Number every row, or drop the flag."
        raise Refused(Finding("missing_repetition", message))
    kept = []
    for (task, repetition, arm), row in jobs.items():
        if partner := jobs.get((task, repetition, partner_arm[arm])):
            values = {name: None if partner.values.get(name) is None else value for name, value in row.values.items()}
            kept.append(replace(row, values=values))
    if not kept:
        message = "No task and repetition is in both arms. Number the two arms alike, or drop --pairs-only."
        raise Refused(Finding("no_shared_task", message))
    return kept


def _known(rows: Iterable[Row], outcome: str) -> list[float]:
    return sorted([value for row in rows if (value := row.values.get(outcome)) is not None])


def _outcomes(rows: Sequence[Row], scale: str) -> list[Outcome]:
    outcomes = [BUILT_IN_OUTCOMES[name] for name in OUTCOME_COLUMNS if any(name in row.values for row in rows)]
    return [outcome if outcome.binary else replace(outcome, scale=scale) for outcome in outcomes]


def _tasks(rows: Iterable[Row], control: str, treatment: str) -> list[TaskRows]:
    tasks: dict[str, TaskRows] = {}
    for row in rows:
        if row.arm in (control, treatment):
            if row.task not in tasks:
                tasks[row.task] = TaskRows(row.task, row.stratum)
            (tasks[row.task].control if row.arm == control else tasks[row.task].treatment).append(row)
    return [tasks[task] for task in sorted(tasks)]


def _strata(tasks: Sequence[TaskRows], values: Sequence[TaskValues], outcome: Outcome, alpha: float) -> list[Json]:
    strata: defaultdict[str, list[TaskValues]] = defaultdict(list)
    for task, arms in zip(tasks, values, strict=True):
        if task.stratum is not None:
            strata[task.stratum].append(arms)
    return [{"id": name} | comparison(outcome, strata[name], alpha, DEFAULT_SETTINGS) for name in sorted(strata)]


def _unknown(tasks: Sequence[TaskRows], values: Sequence[TaskValues]) -> Json:
    return {
        "control": sum(len(task.control) for task in tasks) - sum(len(known) for known, _ in values),
        "treatment": sum(len(task.treatment) for task in tasks) - sum(len(known) for _, known in values),
    }


def _counts(
    tasks: Sequence[TaskRows], paired: Sequence[TaskRows], other_arms: Counter[str], unknown: Mapping[str, Json]
) -> Json:
    control, treatment = sum(len(task.control) for task in tasks), sum(len(task.treatment) for task in tasks)
    return {
        "rows": {"control": control, "treatment": treatment},
        "other_arms": dict(sorted(other_arms.items())),
        "paired_tasks": len(paired),
        "missing_tasks": {
            "control": [task.id for task in tasks if not task.control],
            "treatment": [task.id for task in tasks if not task.treatment],
        },
        "repetitions": {
            "control": _span({len(task.control) for task in paired}),
            "treatment": _span({len(task.treatment) for task in paired}),
        },
        "unequal_tasks": sum(len(task.control) != len(task.treatment) for task in paired),
        "tasks_without_stratum": sum(task.stratum is None for task in paired),
        "unknown_values": dict(unknown),
    }


def _span(numbers: Collection[int]) -> list[int]:
    return [min(numbers), max(numbers)]


def _nothing_shared(tasks: Sequence[TaskRows], control: str, treatment: str) -> Finding:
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


def explored_results(exploration: Exploration) -> TaskResults:
    """The first outcome that could be compared leads."""
    found = sorted(exploration.document["outcomes"], key=lambda each: not each["tasks"])
    outcomes = [replace(BUILT_IN_OUTCOMES[each["outcome"]], scale=each["scale"]) for each in found]
    tasks = [
        task_result(task.id, task.stratum, outcomes[0], {each.id: task.values(each.id) for each in outcomes})
        for task in exploration.tasks
    ]
    return TaskResults(outcomes, tasks)
