"""What planning assumes about tasks (docs/planning.md)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AcceptanceModel:
    """A task's rate in each arm is Beta with intraclass correlation `repeatability`; a Gaussian copula joins them."""

    control_rate: float = 0.5
    repeatability: float = 0.7
    arm_correlation: float = 0.8

    def allows(self, effect: float) -> bool:
        return self.control_rate + effect <= 1 + 1e-12


@dataclass(frozen=True)
class MeasuredModel:
    """A task's difference is normal. `sd` is on logs for a ratio, and already reflects the repetitions."""

    sd: float
    ratio: bool = False
    lower_is_better: bool = True

    def allows(self, effect: float) -> bool:
        return effect < 1 or not (self.ratio and self.lower_is_better)


Model = AcceptanceModel | MeasuredModel
