"""Where a condition starts to hold. Bisection on a fixed grid gives the same digits on every machine."""

from bisect import bisect_left
from collections.abc import Callable


def least_share(holds: Callable[[float], bool], bits: int = 46) -> float:
    """The least multiple of 2^-bits in (0, 1) from which on it holds, or 1. Neither 0 nor 1 is tried."""
    steps = 1 << bits
    return bisect_left(range(steps), True, lo=1, key=lambda step: holds(step / steps)) / steps
