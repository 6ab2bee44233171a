"""The two-sided sign-flip test: how often random signs on the tasks' differences give a sum as far from zero.

Differences become whole-number weights. Flipping signs then picks a subset to be negative, and the p-value is twice
the chance that a random subset weighs no more than the lighter side did. Only integer arithmetic, elementwise IEEE
operations and SHAKE-256 decide a result, so it is the same on every machine and release of numpy.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from twoarm.stats.intervals import SMALLEST_P
from twoarm.stats.settings import Settings

_EXACT_BINOMIAL_TASKS = 1_000


@dataclass(frozen=True)
class SignFlipResult:
    p_value: float
    method: str


def on_fractions(differences: Sequence[Fraction], grid_points: int, settings: Settings) -> SignFlipResult:
    """Test differences that are known exactly, on their common grid if it has at most `grid_points` points."""
    counts = Counter(each.as_integer_ratio() for each in differences if each)
    common = math.lcm(*(denominator for _, denominator in counts))
    step = math.gcd(*(numerator for numerator, _ in counts))
    weights: Counter[int] = Counter()
    sides = [0, 0]
    for (numerator, denominator), count in counts.items():
        weight = abs(numerator) // step * (common // denominator)
        weights[weight] += count
        sides[numerator > 0] += weight * count
    if sum(sides) >= grid_points:
        return on_floats([float(each) for each in differences], 0.0, settings)
    if sides[0] == sides[1]:
        return SignFlipResult(1.0, "exact")
    # Dropping negligible chances keeps the arrays short; a tiny p-value needs a second, finer pass.
    tail = _convolved_tail(weights, min(sides), negligible=1e-40)
    if tail < 1e-20:
        tail = _convolved_tail(weights, min(sides), negligible=1e-305)
    return SignFlipResult(min(1.0, max(2 * tail, SMALLEST_P)), "exact")


def on_floats(differences: Sequence[float], rounding: float, settings: Settings) -> SignFlipResult:
    """Test rounded differences. Sums within `rounding` of each other are ties, which count against rejection."""
    differing = [each for each in differences if each]
    # Scaling by a power of two is exact, and brings the total near 2^52.
    shift = 52 - math.frexp(math.fsum(map(abs, differing)) + rounding)[1]
    signed = [round(math.ldexp(each, shift)) for each in differing]
    weights = np.array(sorted(map(abs, signed)), dtype=np.int64)
    total = int(weights.sum())
    lighter = (total - abs(sum(signed))) // 2 + math.ceil(math.ldexp(rounding, shift)) + 2 * len(signed)
    if 2 * lighter >= total:
        return SignFlipResult(1.0, "exact")
    if len(weights) <= settings.enumerated_tasks:
        return SignFlipResult(2 * _enumerated_tail(weights, lighter), "exact")
    draws = settings.draws_for(len(weights))
    sums = _random_subset_sums(weights, draws, settings.seed)
    as_extreme = int(np.count_nonzero(np.minimum(sums, total - sums) <= lighter))
    return SignFlipResult((as_extreme + 1) / (draws + 1), "monte_carlo")


def _convolved_tail(weights: Counter[int], most: int, negligible: float) -> float:
    """The chance that a random subset weighs at most `most`. `chances[i]` is that of the weight `start + i`."""
    start, chances = 0, np.ones(1)
    for weight, count in sorted(weights.items()):
        fewest, binomial = _trimmed(_fair_binomial(count), negligible)
        start += fewest * weight
        if start > most:
            return 0.0
        grown = np.zeros(min(len(chances) + (len(binomial) - 1) * weight, most - start + 1))
        for offset, chance in zip(range(0, len(grown), weight), binomial, strict=False):
            reached = grown[offset : offset + len(chances)]
            reached += chance * chances[: len(reached)]
        dropped, chances = _trimmed(grown, negligible)
        if not len(chances):
            return 0.0
        start += dropped
    return math.fsum(chances)


def _trimmed(chances: NDArray[np.float64], negligible: float) -> tuple[int, NDArray[np.float64]]:
    """Cut the negligible chances from both ends, and say how many went from the first."""
    kept = np.flatnonzero(chances > negligible)
    return (int(kept[0]), chances[kept[0] : kept[-1] + 1]) if len(kept) else (0, chances[:0])


def _fair_binomial(count: int) -> NDArray[np.float64]:
    if count <= _EXACT_BINOMIAL_TASKS:
        ways = [1]
        for taken in range(count):
            ways.append(ways[-1] * (count - taken) // (taken + 1))
        return np.array(ways, dtype=np.float64) * math.ldexp(1.0, -count)
    # Outwards from the middle, where nothing can overflow.
    above = np.arange((count + 1) // 2, count)
    upper = np.cumprod(np.concatenate([[1.0], (count - above) / (above + 1)]))
    whole = np.concatenate([upper[::-1], upper[1 - count % 2 :]])
    chances: NDArray[np.float64] = whole / math.fsum(whole)
    return chances


def _subset_sums(weights: NDArray[np.int64]) -> NDArray[np.int64]:
    sums = np.zeros(1, dtype=np.int64)
    for weight in weights:
        sums = np.concatenate([sums, sums + weight])
    return sums


def _enumerated_tail(weights: NDArray[np.int64], most: int) -> float:
    """Meet in the middle: 2^n subsets are counted from two lists of 2^(n/2)."""
    first, second = np.sort(_subset_sums(weights[::2])), np.sort(_subset_sums(weights[1::2]))
    return math.ldexp(int(np.searchsorted(second, most - first, side="right").sum()), -len(weights))


def _random_subset_sums(weights: NDArray[np.int64], draws: int, seed: int) -> NDArray[np.int64]:
    """One hashed byte picks among the 256 subsets of eight tasks."""
    padded = np.concatenate([weights, np.zeros(-len(weights) % 8, dtype=np.int64)])
    sums = np.zeros(draws, dtype=np.int64)
    for index, eight in enumerate(padded.reshape(-1, 8)):
        picks = hashlib.shake_256(f"twoarm-signs/{seed}/{index}".encode()).digest(draws)
        sums += _subset_sums(eight).take(np.frombuffer(picks, dtype=np.uint8))
    return sums
