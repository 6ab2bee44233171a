"""Whether a registered design can see the effect that it names."""

from dataclasses import dataclass
from typing import NamedTuple

from twoarm.stats.models import AcceptanceModel, MeasuredModel
from twoarm.stats.power import PowerCurve, chance_text
from twoarm.study.outcomes import Outcome
from twoarm.study.resolved import ResolvedSuite
from twoarm.study.suite import Registration
from twoarm.trial.plan import registered_plan


class Fitted(NamedTuple):
    """The assumptions that a pilot suite gives."""

    pilot: str
    model: AcceptanceModel


@dataclass(frozen=True)
class Power:
    """The power that a seal states.

    `power` is the chance of detecting `effect`, and `mde` the least effect that has the `wanted` chance. Its
    `assumptions` are the `defaults`, the `registration`'s own, or those fitted to the suite that `pilot` names.
    """

    effect: float
    power: float
    wanted: float
    mde: float | None
    tasks_needed: int | None
    underpowered: bool
    assumptions: str | None = None
    pilot: str | None = None

    @property
    def shortfall(self) -> str:
        return f"{chance_text(self.power)}, not {self.wanted * 100:g}%"


def measured_model(outcome: Outcome, sd: float) -> MeasuredModel:
    ratio = outcome.scale == "ratio"
    return MeasuredModel(sd, ratio, outcome.better == "lower", skewed=outcome.kind == "amount" and not ratio)


def registered_power(resolved: ResolvedSuite, registration: Registration, fitted: Fitted | None = None) -> Power:
    plan = registered_plan(resolved, registration)
    mde, primary = registration.mde, plan.primary
    model = (
        AcceptanceModel(mde.control_rate, mde.repeatability, mde.arm_correlation)
        if mde.sd is None or primary.binary
        else measured_model(primary, mde.sd)
    )
    model = fitted.model if fitted else model
    curve = PowerCurve(plan.method, model, registration.stopping.repetitions, plan.boundary)
    # A pilot may show that the control leaves no room for such a gain.
    power = curve.power(len(resolved.tasks), mde.effect) if model.allows(mde.effect) else 0.0
    underpowered = power < mde.power
    needed = curve.tasks_needed(mde.effect, mde.power) if underpowered and model.allows(mde.effect) else None
    least = curve.detectable_effect(len(resolved.tasks), mde.power)
    source = "pilot" if fitted else "registration" if mde.model_fields_set - {"effect", "power"} else "defaults"
    return Power(mde.effect, power, mde.power, least, needed, underpowered, source, fitted.pilot if fitted else None)


def power_grounds(assumptions: str | None, pilot: str | None) -> str:
    known = {"defaults": "by the default assumptions", "registration": "by the registration's assumptions"}
    return f"going by the pilot '{pilot}'" if pilot else known.get(assumptions or "", "as sealed")


def effect_size(effect: float, outcome_id: str, scale: str, unit: str) -> str:
    if outcome_id == "acceptance":
        return f"{effect * 100:.3g} points"
    return f"{effect * 100:.3g}%" if scale == "ratio" else f"{effect:.3g} {unit}"
