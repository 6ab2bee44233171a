"""A treatment's result: the one verdict, and whether it would survive the worst reading of what was lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct, structs

from twoarm.money import charge, to_usd
from twoarm.plans.plan import Contrast, RegisteredPlan
from twoarm.plans.stopping import Progress
from twoarm.results.comparison import Comparer, Comparison, Stratum, Tested
from twoarm.results.observations import Observation, TaskJobs, by_task

Verdict = Literal["favourable", "unfavourable", "inconclusive"]


class Sensitivity(Struct, frozen=True):
    jobs: int
    difference: float | None
    p_value: float | None
    verdict: Verdict
    survives: bool


class Primary(Tested, frozen=True):
    verdict: Verdict
    sensitivity: Sensitivity | None


@dataclass(frozen=True)
class ContrastResult:
    treatment: str
    primary: Primary
    secondary: list[Comparison]
    strata: list[Stratum]


def verdict_of(found: Comparison) -> Verdict:
    """Every method's interval leaves out zero exactly when its test rejects."""
    if found.interval is None or found.interval[0] <= 0 <= found.interval[1]:
        return "inconclusive"
    return "favourable" if (found.interval[0] > 0) == (found.better == "higher") else "unfavourable"


class Analysis:
    """Of one treatment against the control. `observations` are by job."""

    def __init__(
        self, plan: RegisteredPlan, progress: Progress, observations: Mapping[str, Observation], contrast: Contrast
    ) -> None:
        self._plan, self._progress, self._observations, self._contrast = plan, progress, observations, contrast
        self._comparer = Comparer(plan.method, plan.alpha)
        self._tasks = by_task(observations.values(), contrast)

    def result(self) -> ContrastResult:
        plan, compare = self._plan, self._comparer
        return ContrastResult(
            treatment=self._contrast.treatment,
            primary=self.primary(),
            secondary=[compare.described(outcome, self._tasks) for outcome in plan.outcomes[1:]],
            strata=compare.strata((each.id for each in plan.registration.strata), plan.primary, self._tasks),
        )

    def primary(self) -> Primary:
        found = self._comparer.tested(self._plan.primary, self._tasks)
        verdict = verdict_of(found)
        return Primary(**structs.asdict(found), verdict=verdict, sensitivity=self._sensitivity(verdict))

    def _sensitivity(self, verdict: Verdict) -> Sensitivity | None:
        outcome = self._plan.primary
        if verdict == "inconclusive":
            return None
        if outcome.binary:
            doubtful = self._worst_acceptance(winner=self._contrast[verdict == "favourable"])
        else:
            doubtful = self._caps_for_unknown_spend() if outcome.id == "spend" else {}
        if not doubtful:
            return None
        found = self._comparer.tested(outcome, self._with(outcome.id, doubtful))
        then = verdict_of(found)
        return Sensitivity(len(doubtful), found.difference, found.p_value, then, then == verdict)

    def _worst_acceptance(self, winner: str) -> dict[str, float]:
        """A retry gives a job a second chance and a skip removes it, so each such job is scored against the winner."""
        progress = self._progress
        names = {void.job for void in progress.voids if void.charged_microusd}
        names |= progress.dropped.keys() - progress.recorded.keys()
        return {
            job.id: float(job.variant != winner) for job in map(progress.job, names) if job.variant in self._contrast
        }

    def _caps_for_unknown_spend(self) -> dict[str, float]:
        """The jobs that leave no cost are often the costliest: those that were killed."""
        jobs = (each for each in self._observations.items() if each[1].arm in self._contrast)
        caps = self._plan.caps
        return {name: to_usd(charge(None, 0, caps[each.task])) for name, each in jobs if each.values["spend"] is None}

    def _with(self, outcome: str, values: Mapping[str, float]) -> Sequence[TaskJobs]:
        jobs = map(self._progress.job, values)
        supposed = {
            job.id: Observation(job.task, job.variant, job.repetition, job.stratum, {outcome: values[job.id]})
            for job in jobs
        }
        return by_task({**self._observations, **supposed}.values(), self._contrast)
