"""What planning assumes about tasks (docs/method.md)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AcceptanceModel:
    """A task's rate in each arm is Beta with intraclass correlation `repeatability`; a Gaussian copula joins them."""

    control_rate: float = 0.5
    repeatability: float = 0.7
    arm_correlation: float = 0.8


@dataclass(frozen=True)
class MeasuredModel:
    """A task's difference is normal. `sd` is on logs for a ratio, and already reflects the repetitions."""

    sd: float
    ratio: bool = False
    lower_is_better: bool = True


Model = AcceptanceModel | MeasuredModel
