"""Where and how the arms differ. It is exploratory, so it holds no verdict and no p-value. It needs only `runs/`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from msgspec import structs

from twoarm.analysis.comparison import Comparer, Comparison
from twoarm.analysis.jobs import JobRow, job_rows, jobs_named
from twoarm.analysis.observations import Observation, TaskJobs, by_task
from twoarm.analysis.pilot import Accepted, Pilot
from twoarm.analysis.registered import Results
from twoarm.stats.methods import SignFlip
from twoarm.study.outcomes import ACCEPTANCE, BUILT_IN_OUTCOMES, Outcome
from twoarm.trial.order import job_id
from twoarm.trial.records import Counts

_ALPHA = 0.05


@dataclass(frozen=True)
class TaskExplanation:
    """One task's results by arm. `recorded` counts the jobs, and `means` are of the outcome that ranks the tasks."""

    id: str
    stratum: str | None
    accepted: dict[str, int]
    recorded: dict[str, int]
    means: dict[str, float | None]
    jobs: list[str]
    failed_tests: dict[str, dict[str, int]]
    failed_gates: dict[str, dict[str, int]]

    @property
    def gap(self) -> float:
        return _widest_gap(self.means.values())

    @property
    def rates(self) -> list[float | None]:
        return [self.accepted[arm] / jobs if jobs else None for arm, jobs in self.recorded.items()]


class Behaviour(Comparison, frozen=True):
    """One measure of how the treatment `arm` behaved, against the control."""

    arm: str


@dataclass(frozen=True)
class UptakeSplit:
    """Acceptance with and without uptake. The agent chose its side, so a difference is no effect of the treatment."""

    used: Accepted
    unused: Accepted
    randomised: bool = False


@dataclass(frozen=True)
class Explanation:
    """What `explain` shows. `jobs` are the recorded ones that count, and `tasks` differ most in `ranked_by` first."""

    suite: str
    version: int
    control: str
    treatments: tuple[str, ...]
    ranked_by: Outcome
    tasks: list[TaskExplanation]
    behaviour: list[Behaviour]
    uptake: dict[str, UptakeSplit]
    jobs: list[JobRow]
    model_judged: tuple[str, ...]
    exploratory: bool = True

    @property
    def arms(self) -> tuple[str, ...]:
        return self.control, *self.treatments


def explanation(results: Results | Pilot, task: str | None = None) -> Explanation:
    plan = results.plan
    only = None if task is None else jobs_named(task, plan.order)[0].task
    planned = [job for job in plan.order if only in (None, job.task)]
    rows = job_rows(results, (job for job in planned if job.id in results.observations))
    of_task: dict[str, list[JobRow]] = {job.task: [] for job in planned}
    for row in rows:
        of_task[row.task].append(row)
    lead = results.plan.primary if isinstance(results, Results) else ACCEPTANCE
    strata = {each.task: each.stratum for each in results.observations.values()}
    tasks = [_task(name, strata.get(name), jobs, plan.arms, lead) for name, jobs in of_task.items()]
    return Explanation(
        suite=plan.suite,
        version=plan.version,
        control=plan.control,
        treatments=plan.treatments,
        ranked_by=lead,
        tasks=sorted(tasks, key=lambda each: (-each.gap, -_widest_gap(each.rates), each.id)),
        behaviour=_behaviour(results, {row.id: row for row in rows}),
        uptake=_uptake(rows, plan.arms),
        jobs=rows,
        model_judged=tuple(plan.judges),
    )


def _widest_gap(by_arm: Iterable[float | None]) -> float:
    """The widest gap from the control, which is first, to a treatment. Rounded, so that 1 - 2/3 ties with 1/3."""
    control, *treatments = by_arm
    return max(0 if control is None or each is None else round(abs(each - control), 9) for each in treatments)


def _task(name: str, stratum: str | None, rows: list[JobRow], arms: Sequence[str], lead: Outcome) -> TaskExplanation:
    of_arm = {arm: [row for row in rows if row.arm == arm] for arm in arms}
    return TaskExplanation(
        id=name,
        stratum=stratum,
        accepted={arm: sum(bool(row.accepted) for row in jobs) for arm, jobs in of_arm.items()},
        recorded={arm: len(jobs) for arm, jobs in of_arm.items()},
        means={arm: mean_of(jobs, lead.id) for arm, jobs in of_arm.items()},
        jobs=[row.id for row in rows],
        failed_tests={arm: _commonest(row.failed_tests for row in jobs) for arm, jobs in of_arm.items()},
        failed_gates={arm: _commonest(row.failed_gates for row in jobs) for arm, jobs in of_arm.items()},
    )


def mean_of(jobs: Iterable[JobRow | Observation], outcome: str) -> float | None:
    known = [value for job in jobs if (value := job.values.get(outcome)) is not None]
    return fmean(known) if known else None


def _commonest(of_jobs: Iterable[Iterable[str]]) -> dict[str, int]:
    return dict(Counter(name for names in of_jobs for name in sorted(set(names))).most_common())


def _uptake(rows: Iterable[JobRow], arms: Sequence[str]) -> dict[str, UptakeSplit]:
    sides: defaultdict[tuple[str, bool | None], list[bool]] = defaultdict(list)
    for row in rows:
        sides[row.arm, row.uptake].append(bool(row.accepted))
    splits = {arm: (sides[arm, True], sides[arm, False]) for arm in arms}
    return {
        arm: UptakeSplit(Accepted(len(used), sum(used)), Accepted(len(unused), sum(unused)))
        for arm, (used, unused) in splits.items()
        if used or unused
    }


def _behaviour(results: Results | Pilot, rows: Mapping[str, JobRow]) -> list[Behaviour]:
    """Every measure that some pair has, compared over the pairs that the suite's own results use."""
    if isinstance(results, Pilot):
        paired = {each.treatment: results.comparable(each) for each in results.contrasts}
        declared = [results.resolved.outcome(each.id) for each in results.resolved.custom_outcomes]
    else:
        paired = {each.treatment: by_task(results.observations.values(), each) for each in results.plan.contrasts}
        declared = [replace(each, scale="difference") for each in results.plan.outcomes if not each.per_accepted]
    outcomes = {name: Outcome(name, name, "lower") for name in Counts.__struct_fields__} | BUILT_IN_OUTCOMES
    outcomes |= {each.id: each for each in declared}
    del outcomes[ACCEPTANCE.id]
    comparer, behaviour = Comparer(SignFlip(), _ALPHA), []
    explained = {row.task for row in rows.values()}
    for arm, tasks in paired.items():
        counted = [_with_counts(task, rows) for task in tasks if task.id in explained]
        comparisons = (comparer.described(outcome, counted) for outcome in outcomes.values())
        behaviour += [Behaviour(arm=arm, **structs.asdict(each)) for each in comparisons if each.tasks]
    return behaviour


def _with_counts(task: TaskJobs, rows: Mapping[str, JobRow]) -> TaskJobs:
    control, treatment = (
        [replace(job, values=rows[job_id(job.task, job.arm, job.repetition or 0)].values) for job in jobs]
        for jobs in (task.control, task.treatment)
    )
    return replace(task, control=control, treatment=treatment)
