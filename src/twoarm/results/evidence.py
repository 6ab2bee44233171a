"""What a trial has seen of one treatment by one look, and the worst readings of what it lost."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from twoarm.money import charge, to_usd
from twoarm.plans.order import Contrast, Job
from twoarm.plans.plan import RegisteredPlan
from twoarm.plans.stopping import Progress
from twoarm.results.comparison import Comparer
from twoarm.results.observations import Observation, TaskJobs, by_task

ByJob = Mapping[str, Observation]


class Evidence:
    """With no `look`, it is the one at which the treatment ended. After a stop at the ceiling that is the next."""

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

    def paired(self, observations: ByJob) -> list[TaskJobs]:
        return by_task(observations.values(), self.contrast)

    @cached_property
    def doubtful(self) -> list[Job]:
        """A retry gives a job a second chance, and a skip removes it."""
        progress = self._progress
        names = {void.job for void in progress.voids if void.charged_microusd}
        names |= {name for name, why in progress.dropped.items() if why == "skipped" and name not in progress.recorded}
        jobs = (progress.job(name) for name in names if progress.position[name] < self._end)
        return [job for job in jobs if job.variant in self.contrast]

    def doubts_against(self, arm: str) -> ByJob:
        """Its doubtful jobs fail and bear their void spend, and the other arm's pass."""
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
        """An unknown cost is at its highest in these arms, and at its lowest in any other."""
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
