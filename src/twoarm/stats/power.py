"""Power, the chance of a favourable verdict, and the effect or the number of tasks that reaches a given power."""

import math

from twoarm.stats.models import AcceptanceModel, MeasuredModel, Model
from twoarm.stats.rounding import three_digits
from twoarm.stats.settings import DEFAULT_SETTINGS

__all__ = [
    "MOST_TASKS",
    "AcceptanceModel",
    "MeasuredModel",
    "Model",
    "detectable_effect",
    "fewest_tasks",
    "power",
    "tasks_needed",
]

MOST_TASKS = 100_000
# An effect of this many standard deviations wins every task, so a larger one adds no power.
_CERTAIN_SHIFT = 100.0


def fewest_tasks(alpha: float) -> int:
    """With n tasks, p is at least 2 / 2^n."""
    return 2 - math.frexp(alpha)[1]


def power(model: Model, *, tasks: int, repetitions: int, effect: float, alpha: float) -> float:
    """`effect` is a size in the better direction; for a ratio it is relative, so 0.2 is a fall (or rise) of 20%."""
    if tasks < fewest_tasks(alpha):
        return 0.0
    if isinstance(model, MeasuredModel):
        return _measured_power(_shift(model, effect), tasks, alpha)
    from twoarm.stats.simulation import acceptance_power

    return acceptance_power(model, tasks, repetitions, effect, alpha)


def detectable_effect(model: Model, *, tasks: int, repetitions: int, alpha: float, power: float) -> float | None:
    """The smallest effect that has this power, rounded up to three digits; None if no effect has."""

    def effect_at(size: float) -> float:
        return size * (1 - model.control_rate) if isinstance(model, AcceptanceModel) else _effect(model, size)

    def reached(size: float) -> bool:
        return _reaches(model, tasks, repetitions, effect_at(size), alpha, power)

    high = 1.0 if isinstance(model, AcceptanceModel) else _CERTAIN_SHIFT
    if not reached(high):
        return None
    low = high / 4
    while low > 1e-9 and reached(low):
        low, high = low / 4, low
    while high / low > 1.002:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if reached(middle) else (middle, high)
    # Simulated power is not perfectly smooth, so a slightly larger effect can fall short again.
    for step in range(10):
        effect = three_digits(effect_at(high) * (1 + step / 500), up=True)
        if model.allows(effect) and _reaches(model, tasks, repetitions, effect, alpha, power):
            return effect
    return effect_at(high)


def tasks_needed(model: Model, *, repetitions: int, effect: float, alpha: float, power: float) -> int | None:
    """A number of tasks that has this power, where one fewer has not; None if `MOST_TASKS` are too few."""
    too_few, enough = 1, 32
    while not _reaches(model, enough, repetitions, effect, alpha, power):
        if enough == MOST_TASKS:
            return None
        too_few, enough = enough, min(4 * enough, MOST_TASKS)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if _reaches(model, middle, repetitions, effect, alpha, power):
            enough = middle
        else:
            too_few = middle
    return enough


def _reaches(model: Model, tasks: int, repetitions: int, effect: float, alpha: float, wanted: float) -> bool:
    return power(model, tasks=tasks, repetitions=repetitions, effect=effect, alpha=alpha) >= wanted


def _measured_power(shift: float, tasks: int, alpha: float) -> float:
    from twoarm.stats.simulation import normal_power

    monte_carlo = tasks > DEFAULT_SETTINGS.enumerated_tasks
    if monte_carlo and alpha < 1 / (DEFAULT_SETTINGS.draws_for(tasks) + 1):
        return 0.0
    # Rounded, so that searches that differ only in `sd`, as a budget's do, share their simulations.
    return normal_power(round(shift, 10), tasks, alpha)


def _shift(model: MeasuredModel, effect: float) -> float:
    """The effect in standard deviations of a task's difference."""
    if model.ratio and model.lower_is_better:
        effect = -math.log1p(-effect) if effect < 1 else math.inf
    elif model.ratio:
        effect = math.log1p(effect)
    return min(effect / model.sd, _CERTAIN_SHIFT) if model.sd else _CERTAIN_SHIFT * (effect > 0)


def _effect(model: MeasuredModel, shift: float) -> float:
    size = min(shift * model.sd, 1e300)
    if not model.ratio:
        return size
    return -math.expm1(-min(size, 30.0)) if model.lower_is_better else math.expm1(min(size, 700.0))
