"""What planning assumes about tasks: how often they are solved, how their differences spread, and what they cost."""

import math
from dataclasses import dataclass

# Searches for a number of tasks stop here.
MAX_TASKS = 100_000
# An effect of this many standard deviations wins every task, so a larger one adds no power.
CERTAIN_SHIFT = 100.0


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
    """A task's difference is normal. `sd` is on logs for a ratio, and already reflects the repetitions.

    A `skewed` outcome is a difference in a built-in amount, whose verdict needs its wider interval too.
    """

    sd: float
    ratio: bool = False
    lower_is_better: bool = True
    skewed: bool = False

    def allows(self, effect: float) -> bool:
        return effect < 1 or not (self.ratio and self.lower_is_better)

    def shift(self, effect: float) -> float:
        """The effect in standard deviations of a task's difference."""
        if self.ratio and self.lower_is_better:
            effect = -math.log1p(-effect) if effect < 1 else math.inf
        elif self.ratio:
            effect = math.log1p(effect)
        return min(effect / self.sd, CERTAIN_SHIFT) if self.sd else CERTAIN_SHIFT * (effect > 0)

    def effect(self, shift: float) -> float:
        size = min(shift * self.sd, 1e300)
        if not self.ratio:
            return size
        return -math.expm1(-min(size, 30.0)) if self.lower_is_better else math.expm1(min(size, 700.0))


@dataclass(frozen=True)
class CostModel:
    """A job's cost is lognormal. On logs it varies by task, by task and arm, and from run to run."""

    task_sd: float = 0.55
    arm_sd: float = 0.25
    run_sd: float = 0.4


DEFAULT_COSTS = CostModel()
Model = AcceptanceModel | MeasuredModel
