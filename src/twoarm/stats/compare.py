"""One outcome, two arms: the estimate, its interval and its p-value. The task is the unit (docs/method.md)."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING

from twoarm.stats.intervals import Interval, acceptance_interval, agreeing, t_interval
from twoarm.stats.settings import DEFAULT_SETTINGS, Settings

if TYPE_CHECKING:
    from twoarm.stats.sign_flip import SignFlipResult

# A task's values in the control, and in the treatment.
Task = tuple[Sequence[float], Sequence[float]]

# A bound on what reading, averaging and subtracting can add to a difference, relative to the values' size.
_ROUNDING = 4 * sys.float_info.epsilon
# Values past this are analysed in units of it, so that no sum overflows.
_HUGE = 2.0**512


@dataclass(frozen=True)
class Estimate:
    """An outcome's comparison between two arms.

    `control` and `treatment` are means over tasks of the tasks' means. On the ratio scale they are geometric, so that
    `difference` is treatment / control - 1. The totals cover every task with values in both arms, even one that has no
    ratio: it is still part of the bill. `method` is `exact`, `monte_carlo` or `score`.
    """

    tasks: int
    left_out: int
    control: float | None = None
    treatment: float | None = None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    control_total: float | None = None
    treatment_total: float | None = None
    p_value: float | None = None
    method: str | None = None


def compare(
    tasks: Sequence[Task],
    *,
    binary: bool,
    ratio: bool,
    alpha: float,
    skewed: bool = False,
    settings: Settings = DEFAULT_SETTINGS,
) -> Estimate:
    """Compare the arms by the sign-flip test. `binary` values are 0 or 1, and have no ratio scale.

    The interval of a `skewed` difference supposes a task far out at each end, so it may hold 0 where the test rejects.
    """
    ratio = ratio and not binary
    paired, unit = in_safe_units(paired_tasks(tasks))
    if not paired:
        return Estimate(tasks=0, left_out=len(tasks))
    usable = [task for task in paired if not ratio or _has_logs(task)]
    totals = [bounded(math.fsum(value for task in paired for value in task[arm]) * unit) for arm in (0, 1)]
    result = Estimate(len(usable), len(tasks) - len(usable), control_total=totals[0], treatment_total=totals[1])
    if not usable:
        return result

    levels = zip(*(_levels(task, ratio) for task in usable), strict=True)
    control, treatment = (bounded((math.exp(_mean(arm)) if ratio else _mean(arm)) * unit) for arm in levels)
    whole = not ratio and all(value % 1 == 0 for task in usable for arm in task for value in arm)
    differences = _exact_differences(usable) if whole else _rounded_differences(usable, ratio)

    def reported(value: float) -> float:
        return math.expm1(min(value, 700.0)) if ratio else bounded(value * unit)

    result = replace(result, control=control, treatment=treatment, difference=reported(differences.mean))
    if len(usable) < 2:
        return result
    test = _tested(differences, settings.grid_points if binary else settings.count_grid_points, settings)
    rejected = test.p_value <= alpha
    if skewed and not ratio:
        low, high = _skewed_interval(differences.values, alpha)
        rejected = rejected and not low <= 0 <= high
    else:
        low, high = _interval(usable, differences, binary, alpha)
    low, high = agreeing((low, high), differences.mean, rejected)
    return replace(result, interval=(reported(low), reported(high)), p_value=test.p_value, method=test.method)


def paired_tasks(tasks: Sequence[Task]) -> list[Task]:
    """The tasks with a finite value in both arms."""
    known = [(_finite(control), _finite(treatment)) for control, treatment in tasks]
    return [task for task in known if all(task)]


def in_safe_units(tasks: list[Task]) -> tuple[list[Task], float]:
    if not any(abs(value) > _HUGE for task in tasks for arm in task for value in arm):
        return tasks, 1.0
    return [([value / _HUGE for value in task[0]], [value / _HUGE for value in task[1]]) for task in tasks], _HUGE


@dataclass(frozen=True)
class _Differences:
    """Each task's treatment minus control: exact for whole-number values, else off by at most `rounding` in all."""

    values: list[float]
    mean: float
    exact: list[Fraction] | None = None
    rounding: float = 0.0


def _exact_differences(tasks: Sequence[Task]) -> _Differences:
    exact = [
        _difference_of_means(sum(map(int, control)), len(control), sum(map(int, treatment)), len(treatment))
        for control, treatment in tasks
    ]
    return _Differences([float(each) for each in exact], float(sum(exact) / len(exact)), exact)


@lru_cache(maxsize=4096)
def _difference_of_means(control_sum: int, control_count: int, treatment_sum: int, treatment_count: int) -> Fraction:
    return Fraction(treatment_sum, treatment_count) - Fraction(control_sum, control_count)


def _rounded_differences(tasks: Sequence[Task], ratio: bool) -> _Differences:
    values, errors = [], []
    for task in tasks:
        control, treatment = _levels(task, ratio)
        size = 1 + max(abs(control), abs(treatment)) if ratio else max(abs(value) for arm in task for value in arm)
        # The mean of 0.1 and 0.2 is not the float 0.15, and such a difference must not count as evidence.
        differs = abs(treatment - control) > size * _ROUNDING
        values.append(treatment - control if differs else 0.0)
        errors.append(size * _ROUNDING if differs else 0.0)
    rounding = math.fsum(errors)
    return _Differences(values, _mean(values) if abs(math.fsum(values)) > rounding else 0.0, rounding=rounding)


def _has_logs(task: Task) -> bool:
    return all((_mean(arm) if len(task[0]) == len(task[1]) else min(arm)) > 0 for arm in task)


def _levels(task: Task, ratio: bool) -> list[float]:
    """The log of a mean grows with the number of runs, so arms with unequal numbers take the mean of their logs."""
    if ratio and len(task[0]) != len(task[1]):
        return [_mean([math.log(value) for value in arm]) for arm in task]
    return [math.log(_mean(arm)) if ratio else _mean(arm) for arm in task]


def _tested(differences: _Differences, grid_points: int, settings: Settings) -> "SignFlipResult":
    from twoarm.stats import sign_flip

    if differences.exact is not None:
        return sign_flip.on_fractions(differences.exact, grid_points, settings)
    # Twice the rounding, so that an estimate of zero is always a tie.
    return sign_flip.on_floats(differences.values, 2 * differences.rounding, settings)


def _interval(tasks: Sequence[Task], differences: _Differences, binary: bool, alpha: float) -> Interval:
    if not binary:
        return t_interval(differences.values, alpha)
    repetitions = 1 / _mean([1 / len(arm) for task in tasks for arm in task])
    return acceptance_interval(differences.values, differences.mean, repetitions, alpha)


def _skewed_interval(differences: Sequence[float], alpha: float) -> Interval:
    import numpy as np

    from twoarm.stats.cost_intervals import difference_ends

    unit = max(map(abs, differences)) or 1.0
    low, high = difference_ends(np.array(differences)[:, None] / unit, alpha)
    return low.item() * unit, high.item() * unit


def _finite(values: Sequence[float]) -> list[float]:
    return [float(value) for value in values if math.isfinite(value)]


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def bounded(value: float) -> float:
    return max(-sys.float_info.max, min(value, sys.float_info.max))
