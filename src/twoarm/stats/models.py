"""What planning assumes about tasks, and the distribution of one task's difference that follows."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, gammaln, ndtr, ndtri, owens_t

# Searches for a number of tasks stop here.
MAX_TASKS = 100_000
# An effect of this many standard deviations wins every task, so a larger one adds no power.
CERTAIN_SHIFT = 100.0
Floats = NDArray[np.float64]
# Rates, repeatabilities and correlations of 0 and 1 are limits of the formulas, taken from this far inside.
_EDGE = 1e-10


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


# A search for the number of tasks asks for the same effect at every step.
@lru_cache(maxsize=8)
def difference_chances(model: AcceptanceModel, repetitions: int, effect: float) -> Floats:
    """The chance that the treatment is accepted k more times than the control, for k from -repetitions up."""
    joint = count_chances(model, repetitions, effect)
    chances: Floats = np.array([joint.trace(offset) for offset in range(-repetitions, repetitions + 1)])
    chances /= chances.sum()
    return chances


def count_chances(model: AcceptanceModel, repetitions: int, effect: float) -> Floats:
    """The chance of each number of accepted jobs in the control (a row) with each in the treatment."""
    control_cuts, control = _arm(model.control_rate, model.repeatability, repetitions)
    treatment_cuts, treatment = _arm(model.control_rate + effect, model.repeatability, repetitions)
    below = _bivariate_normal(control_cuts[:, None], treatment_cuts[None, :], min(model.arm_correlation, 1 - _EDGE))
    cells = np.maximum(np.diff(np.diff(below, axis=0), axis=1), 0)
    return control.T @ cells @ treatment


def _arm(rate: float, repeatability: float, repetitions: int) -> tuple[Floats, Floats]:
    """Split tasks into bands by rate: the bands' limits as normal scores, and each band's chances of 0, 1, ... passes.

    A band stands at its exact mean rate, so that the arm's mean is exact however small the effect.
    """
    rate = min(max(rate, _EDGE), 1 - _EDGE)
    concentration = 1 / min(max(repeatability, 1e-6), 1 - _EDGE) - 1
    passes, failures = rate * concentration, (1 - rate) * concentration
    limits = np.sin(np.linspace(0, math.pi / 2, 50 + repetitions // 6)) ** 2
    below = betainc(passes, failures, limits)
    means = rate * np.diff(betainc(passes + 1, failures, limits)) / np.maximum(np.diff(below), 1e-300)
    rates = np.clip(np.clip(means, limits[:-1], limits[1:]), 1e-15, 1 - 1e-15)[:, None]
    passed = np.arange(repetitions + 1)
    ways = gammaln(repetitions + 1) - gammaln(passed + 1) - gammaln(repetitions - passed + 1)
    logs = ways + passed * np.log(rates) + (repetitions - passed) * np.log1p(-rates)
    # The floor keeps denormal numbers, which are slow, out of the matrix product.
    return np.clip(ndtri(below), -8, 8), np.exp(np.maximum(logs, -100))


def _bivariate_normal(first: Floats, second: Floats, correlation: float) -> Floats:
    """The joint distribution function, by Owen's T function."""
    first, second = (np.where(np.abs(scores) < 1e-14, 1e-14, scores) for scores in (first, second))
    spread = math.sqrt(1 - correlation**2)
    below: Floats = (
        (ndtr(first) + ndtr(second) - (first * second < 0)) / 2
        - owens_t(first, (second - correlation * first) / (first * spread))
        - owens_t(second, (first - correlation * second) / (second * spread))
    )
    return below
