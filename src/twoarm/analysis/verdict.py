"""The one verdict on a treatment, and whether it would survive the worst reading of what was lost."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal

from msgspec import Struct, structs

from twoarm.analysis.comparison import Comparer, Comparison, Tested
from twoarm.analysis.observations import Observation, TaskJobs, by_task
from twoarm.core.money import charge, to_usd
from twoarm.trial.order import Contrast, Job
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.stopping import Progress

ByJob = Mapping[str, Observation]
Verdict = Literal["favourable", "unfavourable", "inconclusive"]


class Evidence:
    """One treatment's pairs up to a look: by default the one at which it ended, or the next after a ceiling stop."""

    def __init__(
        self, plan: RegisteredPlan, progress: Progress, observations: ByJob, treatment: str, look: int | None = None
    ) -> None:
        self.plan, self._progress, self.contrast = plan, progress, Contrast(plan.control, treatment)
        self.look = look or progress.stopped_at.get(treatment, progress.look)
        self.compare = Comparer(plan.method, plan.boundary.alpha_at(self.look))
        self._end = progress.barriers[self.look - 1]
        jobs = (job for job in plan.order[: self._end] if job.id in observations and job.variant in self.contrast)
        self.observations: ByJob = {job.id: observations[job.id] for job in jobs}

    @cached_property
    def tasks(self) -> list[TaskJobs]:
        return self.paired(self.observations)

    @property
    def usable_tasks(self) -> int:
        """How many of the plan's tasks were not withdrawn."""
        withdrawn = {each.withdraw for each in self._progress.amendments}
        return max(len(self.plan.caps.keys() - withdrawn), len(self.tasks))

    def paired(self, observations: ByJob) -> list[TaskJobs]:
        return by_task(observations.values(), self.contrast)

    @cached_property
    def doubtful(self) -> list[Job]:
        """The jobs that a paid void gave a second chance, or that a skip removed."""
        progress = self._progress
        names = {void.job for void in progress.voids if void.charged_microusd}
        names |= {name for name, why in progress.dropped.items() if why == "skipped" and name not in progress.recorded}
        jobs = (progress.job(name) for name in names if progress.position[name] < self._end)
        return [job for job in jobs if job.variant in self.contrast]

    def doubts_against(self, arm: str) -> ByJob:
        """The observations if the arm's doubtful jobs failed and bore their void spend, and the other's passed."""
        void_spend: Counter[str] = Counter()
        for void in self._progress.voids:
            void_spend[void.job] += void.charged_microusd
        supposed = {}
        for job in self.doubtful:
            seen = self.observations.get(job.id) or Observation(job.task, job.variant, job.repetition, job.stratum, {})
            spend, extra = self._spend(seen, high=job.variant == arm), void_spend[job.id] * (job.variant == arm)
            values = {"acceptance": float(job.variant != arm), "spend": spend + to_usd(extra)}
            supposed[job.id] = replace(seen, values=values)
        return {**self.observations, **supposed}

    @cached_property
    def unknown_costs(self) -> int:
        return sum(each.values.get("spend") is None for each in self.observations.values())

    def costs_against(self, arms: tuple[str, ...], observations: ByJob) -> ByJob:
        """The observations with each unknown cost at its highest in these arms, and at its lowest in any other."""
        unknown = ((name, each) for name, each in observations.items() if each.values.get("spend") is None)
        supposed = {
            name: replace(each, values={**each.values, "spend": self._spend(each, high=each.arm in arms)})
            for name, each in unknown
        }
        return {**observations, **supposed}

    def _spend(self, job: Observation, *, high: bool) -> float:
        if (known := job.values.get("spend")) is not None:
            return known
        return to_usd(charge(None, job.reported_microusd, self.plan.caps[job.task]) if high else job.reported_microusd)


class Sensitivity(Struct, frozen=True):
    jobs: int
    difference: float | None
    p_value: float | None
    verdict: Verdict
    survives: bool


class Primary(Tested, frozen=True):
    """The primary outcome and its verdict. One `about` these tasks also has the interval for tasks like them."""

    verdict: Verdict
    sensitivity: Sensitivity | None
    about: str
    look: int
    similar_tasks_interval: tuple[float, float] | None


def verdict_of(comparison: Comparison) -> Verdict:
    """The verdict, read from the interval, which leaves out zero only when its test rejects."""
    if comparison.interval is None or comparison.interval[0] <= 0 <= comparison.interval[1]:
        return "inconclusive"
    return "favourable" if (comparison.interval[0] > 0) == (comparison.better == "higher") else "unfavourable"


def primary_of(evidence: Evidence) -> Primary:
    tested, method, wider = _tested(evidence, evidence.tasks), evidence.plan.method, None
    if method.about == "these_tasks":
        compare = replace(evidence.compare, method=replace(method, about="similar_tasks"))
        wider = compare.described(evidence.plan.primary, evidence.tasks).interval
    verdict = verdict_of(tested)
    return Primary(
        **structs.asdict(tested),
        verdict=verdict,
        sensitivity=_sensitivity(evidence, verdict),
        about=method.about,
        look=evidence.look,
        similar_tasks_interval=wider,
    )


def _tested(evidence: Evidence, tasks: list[TaskJobs]) -> Tested:
    """The primary outcome, with a p-value that allows for the other treatments and looks."""
    tested = evidence.compare.tested(evidence.plan.primary, tasks)
    if tested.p_value is None:
        return tested
    return structs.replace(tested, p_value=evidence.plan.boundary.p_value(tested.p_value, evidence.look))


def _sensitivity(evidence: Evidence, verdict: Verdict) -> Sensitivity | None:
    outcome = evidence.plan.primary
    if verdict == "inconclusive":
        return None
    if outcome.binary and (jobs := len(evidence.doubtful)):
        supposed = evidence.doubts_against(evidence.contrast[verdict == "favourable"])
    elif outcome.id == "spend" and (jobs := evidence.unknown_costs):
        # The jobs that leave no cost are often the costliest: those that were killed.
        supposed = evidence.costs_against(evidence.contrast, evidence.observations)
    else:
        return None
    tested = _tested(evidence, evidence.paired(supposed))
    return Sensitivity(jobs, tested.difference, tested.p_value, verdict_of(tested), verdict_of(tested) == verdict)
