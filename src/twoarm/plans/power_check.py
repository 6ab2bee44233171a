"""Whether a registered design can see the effect that it names."""

from dataclasses import dataclass

from twoarm.plans.plan import registered_plan
from twoarm.stats.models import AcceptanceModel, MeasuredModel
from twoarm.stats.power import PowerCurve
from twoarm.stats.rounding import chance_text
from twoarm.study.design import Design
from twoarm.study.registration import Registration


@dataclass(frozen=True)
class Power:
    """`power` is the chance of detecting `effect`, and `mde` the least effect that has the `wanted` chance."""

    effect: float
    power: float
    wanted: float
    mde: float | None
    tasks_needed: int | None
    underpowered: bool

    @property
    def shortfall(self) -> str:
        return f"{chance_text(self.power)}, not {self.wanted * 100:g}%"


def registered_power(design: Design, registration: Registration) -> Power:
    plan = registered_plan(design, registration)
    mde, primary = registration.mde, plan.primary
    model = (
        AcceptanceModel(mde.control_rate, mde.repeatability, mde.arm_correlation)
        if mde.sd is None or primary.binary
        else MeasuredModel(mde.sd, primary.scale == "ratio", primary.better == "lower")
    )
    curve = PowerCurve(plan.method, model, registration.stopping.repetitions, plan.boundary)
    power = curve.power(len(design.tasks), mde.effect)
    underpowered = power < mde.power
    needed = curve.tasks_needed(mde.effect, mde.power) if underpowered else None
    least = curve.detectable_effect(len(design.tasks), mde.power)
    return Power(mde.effect, power, mde.power, least, needed, underpowered)


def effect_size(effect: float, outcome_id: str, scale: str, unit: str) -> str:
    if outcome_id == "acceptance":
        return f"{effect * 100:.3g} points"
    return f"{effect * 100:.3g}%" if scale == "ratio" else f"{effect:.3g} {unit}"
