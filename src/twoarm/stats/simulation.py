"""The sign-flip test's chance of a favourable verdict: thousands of trials, drawn and tested at once."""

import hashlib
import math
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, betainc, betaincinv, ndtr, ndtri

from twoarm.stats.copula import Floats, difference_chances
from twoarm.stats.cost_intervals import difference_ends
from twoarm.stats.models import AcceptanceModel

TRIALS = 4_000
# With more tasks expected to differ than this, the trials' limiting distribution stands in for them.
SIMULATED_TASKS = 150
# A trial in which at most this many tasks differ is tested exactly, on a grid of up to `_GRID` points.
_EXACT_TASKS = 30
_GRID = 256
_QUANTILES = (np.arange(TRIALS) + 0.5) / TRIALS


def acceptance_power(model: AcceptanceModel, tasks: int, repetitions: int, effect: float, alpha: float) -> float:
    chances = np.delete(difference_chances(model, repetitions, effect), repetitions)
    values = np.delete(np.arange(-repetitions, repetitions + 1.0), repetitions)
    differ = min(float(chances.sum()), 1.0)
    if differ == 0:
        return 0.0
    table = values[np.searchsorted(np.cumsum(chances / chances.sum()), _QUANTILES)]
    step = int(np.gcd.reduce(table.astype(np.int64)))
    if tasks * differ > SIMULATED_TASKS:
        moments = [float(chances @ (values / step) ** order) for order in (1, 2, 3, 4)]
        return _limiting_power(moments, tasks, alpha, whole=True)
    # Tasks that do not differ play no part in the test, so only the others are drawn.
    differing = np.searchsorted(bdtr(np.arange(min(tasks, 2 * SIMULATED_TASKS)), tasks, differ), _QUANTILES)
    trials = _drawn(table / step, max(int(differing.max()), 1))
    trials[np.arange(trials.shape[1]) >= differing[:, None]] = 0
    return _share_favourable(trials, alpha, whole=True)


@lru_cache(maxsize=256)
def normal_power(shift: float, tasks: int, alpha: float, skewed: bool = False) -> float:
    """Differences are normal, with a mean of `shift` standard deviations in the better direction."""
    if tasks > SIMULATED_TASKS:
        moments = [shift, shift**2 + 1, shift**3 + 3 * shift, shift**4 + 6 * shift**2 + 3]
        power = _limiting_power(moments, tasks, alpha, whole=False)
        if not skewed:
            return power
        expected = shift + ndtri((np.arange(tasks) + 0.5) / tasks)
        return min(power, float(ndtr(difference_ends(expected[:, None], alpha)[0].item() * math.sqrt(tasks))))
    trials = _drawn(shift + ndtri(_QUANTILES), tasks)
    if skewed:
        trials = trials[difference_ends(trials.T, alpha)[0] > 0]
    return _share_favourable(trials, alpha, whole=False)


def _drawn(table: Floats, tasks: int) -> Floats:
    """A Latin hypercube: over the trials, each task takes every quantile in `table` once.

    Every design and effect reuses the same shuffles, which keeps power smooth enough to search.
    """
    return np.stack([table[shuffle(task)] for task in range(tasks)]).T


@cache
def shuffle(task: int) -> NDArray[np.intp]:
    keys = hashlib.shake_256(f"twoarm-power/{task}".encode()).digest(8 * TRIALS)
    return np.argsort(np.frombuffer(keys, dtype="<u8"))


def _share_favourable(trials: Floats, alpha: float, whole: bool) -> float:
    sums, squares = trials.sum(axis=1), (trials**2).sum(axis=1)
    # Hoeffding's bound on the p-value settles the clear wins.
    clear = (sums > 0) & (sums**2 >= 2 * math.log(2 / alpha) * squares)
    unsettled = trials[(sums > 0) & ~clear]
    few = np.count_nonzero(unsettled, axis=1) <= _EXACT_TASKS
    p_values = np.concatenate([_exact_p(unsettled[few], whole), _approximate_p(unsettled[~few], whole)])
    return float(np.count_nonzero(clear) + np.count_nonzero(p_values <= alpha + 1e-14)) / TRIALS


def _exact_p(trials: Floats, whole: bool) -> Floats:
    """Each trial's null distribution, from the product of its tasks' characteristic functions."""
    if not len(trials):
        return np.zeros(0)
    sizes = np.abs(trials)
    scale = (_GRID - 1 - np.count_nonzero(sizes, axis=1)) / sizes.sum(axis=1)
    scaled = sizes * (np.minimum(scale, 1) if whole else scale)[:, None]
    weights = np.where(sizes > 0, np.maximum(np.rint(scaled), 1), 0).astype(np.intp)
    totals, lighter = weights.sum(axis=1), (weights * (trials < 0)).sum(axis=1)
    points = 1 << int(totals.max()).bit_length()
    angles = np.outer(np.arange(points), np.arange(points // 2 + 1)) * (math.pi / points)
    cosines, turns = np.cos(angles), np.exp(-1j * angles)
    product = np.ones((len(trials), points // 2 + 1))
    for column in weights.T[weights.any(axis=0)]:
        product *= cosines[column]
    below = np.fft.irfft(product * turns[totals], points).cumsum(axis=1)
    p_values: Floats = 2 * below[np.arange(len(trials)), lighter]
    return p_values


def _approximate_p(trials: Floats, whole: bool) -> Floats:
    """A symmetric Beta with the null's variance and kurtosis; whole numbers get a continuity correction."""
    squared = trials**2
    squares = squared.sum(axis=1)
    dimension = 3 * squares**2 / (squared**2).sum(axis=1) - 2
    share = np.maximum(trials.sum(axis=1) - whole, 0) ** 2 / squares / dimension
    p_values: Floats = betainc((dimension - 1) / 2, 0.5, np.maximum(1 - share, 0))
    return p_values


def _limiting_power(moments: list[float], tasks: int, alpha: float, whole: bool) -> float:
    """`_approximate_p` rejects when sum - critical * sqrt(sum of squares) is positive, and that is nearly normal."""
    first, second, third, fourth = moments
    dimension = 3 * tasks * second**2 / fourth - 2
    critical = math.sqrt(dimension * (1 - betaincinv((dimension - 1) / 2, 0.5, alpha)))
    root = math.sqrt(tasks * second)
    slope = critical / (2 * root)
    variance = second - first**2 - 2 * slope * (third - first * second) + slope**2 * (fourth - second**2)
    return float(ndtr((tasks * first - whole - critical * root) / math.sqrt(tasks * max(variance, 1e-18))))
