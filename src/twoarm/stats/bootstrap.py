"""The interval of suites with no registration: a percentile bootstrap of a median, resampling whole tasks."""

from collections.abc import Sequence

import numpy as np

_CELLS_AT_ONCE = 2_000_000


def median_interval(tasks: Sequence[Sequence[float]], level: float, resamples: int, seed: int) -> tuple[float, float]:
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
