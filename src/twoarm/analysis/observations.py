"""Jobs' results, from a trial here or from a table made elsewhere, and how they are paired."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from twoarm.stats.compare import Task, compare
from twoarm.study.outcomes import Outcome
from twoarm.trial.order import Contrast


@dataclass(frozen=True, slots=True)
class Observation:
    """One job's result. `values` are by outcome, absent or None if unknown; acceptance is 0 or 1, spend dollars.

    `reported_microusd` is what is known of the spend even where the whole is not.
    """

    task: str
    arm: str
    repetition: int | None
    stratum: str | None
    values: Mapping[str, float | None]
    reported_microusd: int = 0


@dataclass(frozen=True, slots=True)
class TaskJobs:
    """One task's jobs in a contrast's two arms. Where `matched`, the two lists are pairs, place by place."""

    id: str
    stratum: str | None
    matched: bool
    control: list[Observation] = field(default_factory=list)
    treatment: list[Observation] = field(default_factory=list)

    def values(self, outcome: str, beside: str | None = None) -> Task:
        """Each arm's known values, of the jobs whose `beside` is known too. A pair counts only if both jobs do."""
        control, treatment = (
            [None if beside and each.values.get(beside) is None else each.values.get(outcome) for each in arm]
            for arm in (self.control, self.treatment)
        )
        if self.matched and (None in control or None in treatment):
            known = [pair for pair in zip(control, treatment, strict=True) if None not in pair]
            control, treatment = [pair[0] for pair in known], [pair[1] for pair in known]
        return [each for each in control if each is not None], [each for each in treatment if each is not None]

    def in_pairs(self, outcome: str) -> bool:
        """Whether its known values are pairs, place by place. In a table, only the repetitions' numbers show that."""
        if self.matched:
            return True
        control, treatment = (
            [each.repetition for each in arm if each.values.get(outcome) is not None]
            for arm in (self.control, self.treatment)
        )
        return control == treatment and None not in control


def by_task(observations: Iterable[Observation], contrast: Contrast, *, matched: bool = True) -> list[TaskJobs]:
    """Group jobs by task, in order of id. With `matched`, as in a trial, a job counts only beside its partner."""
    jobs = [each for each in observations if each.arm in contrast]
    if matched:
        treated = {(each.task, each.repetition): each for each in jobs if each.arm == contrast.treatment}
        pairs = ((each, treated.get((each.task, each.repetition))) for each in jobs if each.arm == contrast.control)
        jobs = [each for control, treatment in pairs if treatment for each in (control, treatment)]
    else:
        jobs.sort(key=lambda each: each.repetition or 0)
    tasks: dict[str, TaskJobs] = {}
    for job in jobs:
        if (task := tasks.get(job.task)) is None:
            task = tasks[job.task] = TaskJobs(job.task, job.stratum, matched)
        (task.control if job.arm == contrast.control else task.treatment).append(job)
    return [tasks[name] for name in sorted(tasks)]


@dataclass(frozen=True, slots=True)
class TaskResult:
    """A task's `means` of each outcome known in both arms, and the `jobs` and `difference` of the leading one."""

    id: str
    stratum: str | None
    means: Mapping[str, tuple[float, float]]
    jobs: tuple[int, int]
    difference: float | None


@dataclass(frozen=True)
class TaskResults:
    """Every task's result. The first of `outcomes` leads."""

    outcomes: Sequence[Outcome]
    tasks: Sequence[TaskResult]


def task_results(
    outcomes: Sequence[Outcome], tasks: Iterable[TaskJobs], planned: Mapping[str, str | None] | None = None
) -> TaskResults:
    """Sum up each task. `planned` gives the stratum of every task that is to be listed, even with no jobs."""
    if planned is not None:
        by_id = {task.id: task for task in tasks}
        tasks = (by_id.get(name) or TaskJobs(name, stratum, True) for name, stratum in planned.items())
    return TaskResults(outcomes, [_task_result(task, outcomes) for task in tasks])


def _task_result(task: TaskJobs, outcomes: Sequence[Outcome]) -> TaskResult:
    lead, values = outcomes[0], {each.id: task.values(each.id) for each in outcomes}
    means = {name: (fmean(arms[0]), fmean(arms[1])) for name, arms in values.items() if all(arms)}
    control, treatment = values[lead.id]
    # A single task has no interval, so alpha plays no part.
    alone = compare([values[lead.id]], binary=lead.binary, ratio=lead.scale != "difference", alpha=0.05)
    return TaskResult(task.id, task.stratum, means, (len(control), len(treatment)), alone.difference)
