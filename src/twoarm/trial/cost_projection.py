"""Project the total cost, and how many jobs fit under the ceiling. Reads no outcome, so is safe while blinded."""

from dataclasses import dataclass

from twoarm.core.money import dollars, to_usd
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.stopping import Progress

# Fewer jobs say too little of what the others will cost.
_MIN_JOBS = 6


@dataclass(frozen=True)
class CostProjection:
    """Of the `unsettled` jobs, `left` will run before the ceiling. `projected` is the cost if all did."""

    unsettled: int
    left: int
    projected: int | None = None

    @property
    def is_cut(self) -> bool:
        return self.left < self.unsettled


def project_cost(progress: Progress) -> CostProjection:
    unsettled = len(progress.order) - progress.settled
    if len(progress.recorded) < _MIN_JOBS or not progress.charged or not unsettled:
        return CostProjection(unsettled, unsettled)
    # A crash charges each job in flight its cap, which says nothing of what the others will cost.
    lost = sum(void.charged_microusd for void in progress.voids if void.cause in ("runner_died", "interrupted"))
    each = max(1, progress.charged - lost) / len(progress.recorded)
    affordable = unsettled if progress.ceiling is None else max(0, -int((progress.charged - progress.ceiling) // each))
    return CostProjection(unsettled, min(unsettled, affordable), progress.charged + round(each * unsettled))


def spend_words(progress: Progress, projection: CostProjection) -> str:
    limit = "" if progress.ceiling is None else f" of {dollars(to_usd(progress.ceiling))}"
    projected = f", projected {dollars(to_usd(projection.projected))}" if projection.projected else ""
    return f"{dollars(to_usd(progress.charged))}{limit}{projected}"


def ceiling_warning(progress: Progress, projection: CostProjection, how_to_raise: str | None) -> str:
    plan, unless = progress.plan, ", unless a look ends it first" * (progress.look < len(progress.barriers))
    whole, ceiling = (dollars(to_usd(micro or 0)) for micro in (projection.projected, progress.ceiling))
    message = (
        f"Warning: at this rate all {len(plan.order):,} jobs would cost {whole}, and "
        f"the ceiling of {ceiling} will cut about {projection.unsettled - projection.left:,}"
    )
    if not isinstance(plan, RegisteredPlan):
        return f"{message}."
    return f"{message}{unless}. {how_to_raise or _how_to_raise(progress)}"


def paused_words(progress: Progress) -> str:
    return (
        f"The ceiling of {dollars(to_usd(progress.ceiling or 0))} is reached, and the trial is still blinded. "
        f"{_how_to_raise(progress)}\nTo end the trial here, for good, and see its result: "
        f"twoarm run {progress.plan.suite} --finish"
    )


def _how_to_raise(progress: Progress) -> str:
    if not progress.may_be_amended:
        return "A treatment is decided, so the ceiling can no longer rise."
    soon = ", before a look decides a treatment" * (progress.look < len(progress.barriers))
    now = "press Ctrl-C now, since at the ceiling the trial ends for good. Then"
    when = f"once this run has stopped{soon}" if progress.pausing else now
    when = "" if progress.paused and not progress.in_flight else f", {when}"
    return f"To raise it{when}: twoarm amend {progress.plan.suite} --ceiling USD --why TEXT"
