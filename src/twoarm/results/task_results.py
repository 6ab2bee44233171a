"""Each task's own results, as a report lists them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from twoarm.results.comparison import TaskValues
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


def task_result(task: str, stratum: str | None, lead: Outcome, values: Mapping[str, TaskValues]) -> TaskResult:
    means = {name: (fmean(arms[0]), fmean(arms[1])) for name, arms in values.items() if all(arms)}
    control, treatment = values[lead.id]
    # A single task has no interval, so alpha plays no part.
    alone = compare([values[lead.id]], binary=lead.binary, ratio=lead.scale == "ratio", alpha=0.05)
    return TaskResult(task, stratum, means, (len(control), len(treatment)), alone.difference)
