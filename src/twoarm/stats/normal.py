"""Between a two-sided level and its normal quantile."""

import math
from statistics import NormalDist

SMALLEST_P = 1e-290


def z_of(alpha: float) -> float:
    return -NormalDist().inv_cdf(max(alpha, SMALLEST_P) / 2)


def p_of(z: float) -> float:
    return max(math.erfc(abs(z) / math.sqrt(2)), SMALLEST_P)
