"""Quantiles, and intervals for the mean or the median of the tasks' differences."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from statistics import NormalDist

SMALLEST_P = 1e-290
Interval = tuple[float, float]
# Where the test rejects and the t interval reaches zero, its near end is put at this share of the estimate.
_PAST_ZERO = 0.01
_CELLS_AT_ONCE = 2_000_000


def z_of(alpha: float) -> float:
    return -NormalDist().inv_cdf(max(alpha, SMALLEST_P) / 2)


def p_of(z: float) -> float:
    return max(math.erfc(abs(z) / math.sqrt(2)), SMALLEST_P)


def least_share(holds: Callable[[float], bool], bits: int = 46) -> float:
    """The least multiple of 2^-bits in (0, 1) from which on it holds, or 1. Neither 0 nor 1 is tried."""
    steps = 1 << bits
    return bisect_left(range(steps), True, lo=1, key=lambda step: holds(step / steps)) / steps


def t_quantile(freedom: float, alpha: float) -> float:
    """Two-sided. It is rounded, since its last digits differ between releases of scipy."""
    from scipy.special import stdtrit

    return float(f"{-stdtrit(freedom, max(alpha, 1e-100) / 2):.7g}")


def t_interval(differences: Sequence[float], alpha: float) -> Interval:
    count = len(differences)
    mean = math.fsum(differences) / count
    largest = max(abs(each - mean) for each in differences) or 1.0
    squares = math.fsum(((each - mean) / largest) ** 2 for each in differences)
    margin = t_quantile(count - 1, alpha) * largest * math.sqrt(squares / (count - 1) / count)
    return mean - margin, mean + margin


def acceptance_interval(differences: Sequence[float], estimate: float, repetitions: float, alpha: float) -> Interval:
    """Two pseudo-tasks, one won by each arm, keep the interval honest when few tasks differ.

    What it tends to miss is a large effect carried by tasks that the sample lacks. So the end away from zero has larger
    pseudo-tasks, and is spared their pull towards zero.
    """

    def padded(size: float) -> Interval:
        return t_interval([*differences, size, -size], alpha)

    pseudo = 1 / math.sqrt(repetitions)
    low, high = padded(pseudo)
    pull = 2 * estimate / (len(differences) + 2)
    if estimate > 0:
        high = padded(math.sqrt(pseudo))[1] + pull
    elif estimate < 0:
        low = padded(math.sqrt(pseudo))[0] + pull
    return max(low, -1.0), min(high, 1.0)


def agreeing(interval: Interval, estimate: float, rejected: bool) -> Interval:
    """Move an end so that the interval holds the estimate, and excludes zero exactly when the test rejected."""
    low, high = min(interval[0], estimate), max(interval[1], estimate)
    if not rejected:
        return min(low, 0.0), max(high, 0.0)
    near = estimate * _PAST_ZERO or estimate
    if estimate > 0:
        return (low if low > 0 else near), high
    return low, (high if high < 0 else near)


def median_interval(tasks: Sequence[Sequence[float]], level: float, resamples: int, seed: int) -> tuple[float, float]:
    """A bootstrap's interval for the median of all values, which resamples whole tasks."""
    import numpy as np

    ranked = sorted((value, task) for task, values in enumerate(tasks) for value in values)
    values, owners = np.array([value for value, _ in ranked]), np.array([task for _, task in ranked])
    generator, medians = np.random.default_rng(seed), []
    step = max(1, _CELLS_AT_ONCE // len(ranked))
    for done in range(0, resamples, step):
        draws = generator.integers(len(tasks), size=(min(step, resamples - done), len(tasks)))
        times_drawn = np.array([np.bincount(row, minlength=len(tasks)) for row in draws], dtype=np.int32)
        # How many of a resample's values lie at or below each value; the median is where that passes half.
        reached = np.cumsum(times_drawn[:, owners], axis=1, dtype=np.int32)
        size = reached[:, -1:]
        lower, upper = (np.argmax(reached > middle, axis=1) for middle in ((size - 1) // 2, size // 2))
        medians.append((values[lower] + values[upper]) / 2)
    low, high = np.quantile(np.concatenate(medians), [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)
