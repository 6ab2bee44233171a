"""Each task's own results, as a report lists them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from twoarm.results.observations import TaskJobs
from twoarm.stats.compare import compare
from twoarm.study.outcomes import Outcome


@dataclass(frozen=True, slots=True)
class TaskResult:
    """`means` has each outcome that is known in both arms. `jobs` and `difference` are those of the leading one."""

    id: str
    stratum: str | None
    means: Mapping[str, tuple[float, float]]
    jobs: tuple[int, int]
    difference: float | None


@dataclass(frozen=True)
class TaskResults:
    """The first of `outcomes` leads."""

    outcomes: Sequence[Outcome]
    tasks: Sequence[TaskResult]


def task_results(
    outcomes: Sequence[Outcome], tasks: Iterable[TaskJobs], planned: Mapping[str, str | None] | None = None
) -> TaskResults:
    """`planned` gives the stratum of every task that is to be listed, in order, even with no jobs."""
    if planned is not None:
        found = {task.id: task for task in tasks}
        tasks = (found.get(name) or TaskJobs(name, stratum, True) for name, stratum in planned.items())
    return TaskResults(outcomes, [_task_result(task, outcomes) for task in tasks])


def _task_result(task: TaskJobs, outcomes: Sequence[Outcome]) -> TaskResult:
    lead, values = outcomes[0], {each.id: task.values(each.id) for each in outcomes}
    means = {name: (fmean(arms[0]), fmean(arms[1])) for name, arms in values.items() if all(arms)}
    control, treatment = values[lead.id]
    # A single task has no interval, so alpha plays no part.
    alone = compare([values[lead.id]], binary=lead.binary, ratio=lead.scale != "difference", alpha=0.05)
    return TaskResult(task.id, task.stratum, means, (len(control), len(treatment)), alone.difference)
