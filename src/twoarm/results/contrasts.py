"""Each treatment's whole result, and which treatments go on at a look."""

from dataclasses import dataclass

from twoarm.plans.plan import RegisteredPlan
from twoarm.plans.stopping import Progress
from twoarm.results.comparison import Comparison, Stratum
from twoarm.results.decision import Decided, decided, ends_trial
from twoarm.results.evidence import ByJob, Evidence
from twoarm.results.verdict import Primary, primary_of


@dataclass(frozen=True)
class ContrastResult:
    treatment: str
    primary: Primary
    secondary: list[Comparison]
    strata: list[Stratum]
    decision: Decided | None

    @property
    def conclusions(self) -> list[str]:
        """The verdict, and the decision if there is one."""
        return [self.primary.verdict, *([self.decision.action] if self.decision else [])]


def results_of(plan: RegisteredPlan, progress: Progress, observations: ByJob) -> list[ContrastResult]:
    return [_result(Evidence(plan, progress, observations, treatment)) for treatment in plan.treatments]


def _result(evidence: Evidence) -> ContrastResult:
    plan, compare, tasks = evidence.plan, evidence.compare, evidence.tasks
    return ContrastResult(
        treatment=evidence.contrast.treatment,
        primary=primary_of(evidence),
        secondary=[compare.described(outcome, tasks) for outcome in plan.outcomes[1:]],
        strata=compare.strata((each.id for each in plan.registration.strata), plan.primary, tasks),
        decision=decided(evidence, plan.rule) if plan.rule else None,
    )


def going_on(plan: RegisteredPlan, progress: Progress, observations: ByJob, look: int) -> tuple[str, ...]:
    """After a look that is due, or that was taken."""
    reached = (arm for arm in plan.treatments if progress.stopped_at.get(arm, look) >= look)
    return tuple(arm for arm in reached if not ends_trial(Evidence(plan, progress, observations, arm, look)))
