"""Intervals for the mean of the tasks' differences, and their agreement with the test."""

import math
from collections.abc import Sequence

Interval = tuple[float, float]

# Where the test rejects and the t interval reaches zero, its near end is put at this share of the estimate.
_PAST_ZERO = 0.01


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
