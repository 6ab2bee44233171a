"""The score test's intervals at each look of thousands of simulated trials."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from twoarm.stats.copula import Floats, count_chances, difference_chances
from twoarm.stats.decision import Beyond
from twoarm.stats.looks import MOST_LOOKS, Size
from twoarm.stats.models import AcceptanceModel
from twoarm.stats.normal import z_of
from twoarm.stats.score import Evidence, SimilarTasks, TheseTasks, continuity
from twoarm.stats.simulation import SIMULATED_TASKS, TRIALS, shuffle

Flags = NDArray[np.bool_]
Whole = NDArray[np.intp]

# Trials draw their tasks from a pool of this many.
POOL = 8 * TRIALS
# Past this many repetitions, a task's difference keeps its shape and only narrows. It is then so smooth that the
# limit serves for fewer tasks.
_SHAPED_REPETITIONS, _SMOOTH_TASKS = 20, 50
# Arrays of this many tasks stay in the processor's cache.
_TASKS_AT_ONCE = 16


def acceptance_looks(
    model: AcceptanceModel, effect: float, about: str, sizes: Sequence[Size], alphas: Sequence[float]
) -> Iterator[Beyond[Flags]]:
    tasks, repetitions = sizes[-1]
    if about == "these_tasks" or tasks > (SIMULATED_TASKS if repetitions <= _SHAPED_REPETITIONS else _SMOOTH_TASKS):
        yield from _in_the_limit(model, effect, about, sizes, alphas)
        return
    pools = _gains(model, effect, tuple(size.repetitions for size in sizes))
    for size, alpha, pool in zip(sizes, alphas, pools, strict=True):
        differences, counts = _tallied(pool, size)
        z = z_of(alpha) + continuity((counts * differences**2).sum(axis=0), size.tasks)
        yield partial(_score_beyond, differences, counts, z)


def control_rates(model: AcceptanceModel, sizes: Sequence[Size]) -> Floats:
    """The control's rate at each look. It is taken to be normal, and independent of the difference."""
    variance, share = model.control_rate * (1 - model.control_rate), model.repeatability
    tasks = _running_means([size.tasks for size in sizes], 2)
    runs = _running_means([size.tasks * size.repetitions for size in sizes], 3)
    return model.control_rate + math.sqrt(variance * share) * tasks + math.sqrt(variance * (1 - share)) * runs


@cache
def picks() -> Whole:
    """The place in the pool of each task (a row) of each trial. Every design reuses them, so power is smooth."""
    step = POOL // TRIALS
    return np.stack([shuffle(task) * step + task * 5 % step for task in range(SIMULATED_TASKS)])


def between(low: Floats, high: Floats) -> Beyond[Flags]:
    return lambda side, value: low > value if side > 0 else high < value


def _tallied(pool: Whole, size: Size) -> tuple[Floats, Floats]:
    """Differences, and the number of tasks that have them, in a column for each trial."""
    tasks, runs = size
    if 2 * runs >= tasks:
        return (pool / runs)[picks()[:tasks]], np.ones((tasks, TRIALS))
    rows, counts = (pool + runs) * TRIALS, np.zeros((2 * runs + 1) * TRIALS)
    for some in np.array_split(picks()[:tasks], 1 + tasks // _TASKS_AT_ONCE):
        counts += np.bincount((rows[some] + np.arange(TRIALS)).ravel(), minlength=len(counts))
    return np.linspace(-1, 1, 2 * runs + 1)[:, None], counts.reshape(-1, TRIALS)


def _score_beyond(differences: Floats, counts: Floats, z: Floats, side: int, value: float) -> Flags:
    """Z passes z when the root λ passes z² / (T |m - δ|), and the sum at that one λ tells whether it does."""
    x = side * (differences - value)
    weighted = counts * x
    gaps = weighted.sum(axis=0)
    in_range = gaps > z * z * (1 + side * value) * (1 + 1e-9)
    tilts = np.divide(z * z, gaps, out=np.zeros(TRIALS), where=in_range)
    beyond: Flags = in_range & ((weighted / (1 + tilts * x)).sum(axis=0) > 0)
    return beyond


@lru_cache(maxsize=8)
def _gains(model: AcceptanceModel, effect: float, repetitions: tuple[int, ...]) -> list[Whole]:
    """How many more jobs of each pooled task the treatment has passed, at each look.

    The last look's are evenly spaced quantiles, and an earlier look sees a random part of those jobs.
    """
    total = repetitions[-1]
    cells = _by_difference(total)
    reached = np.cumsum(count_chances(model, total, effect).ravel()[cells])
    drawn = cells[np.searchsorted(reached, (np.arange(POOL) + 0.5) / POOL * reached[-1])]
    passed = np.array(np.divmod(drawn, total + 1))
    generator, pools = np.random.default_rng(1), []
    for runs in reversed(repetitions):
        if runs < total:
            passed, total = generator.hypergeometric(passed, total - passed, runs), runs
        pools.append(passed[1] - passed[0])
    return pools[::-1]


@lru_cache(maxsize=8)
def _by_difference(repetitions: int) -> Whole:
    passed = np.arange(repetitions + 1)
    return np.argsort((passed[None, :] - passed[:, None]).ravel(), kind="stable")


def _in_the_limit(
    model: AcceptanceModel, effect: float, about: str, sizes: Sequence[Size], alphas: Sequence[float]
) -> Iterator[Beyond[Flags]]:
    """The estimate is normal, and its interval is as wide as that of the expected results."""
    rates = model.control_rate, min(model.control_rate + effect, 1)
    within = (1 - model.repeatability) * sum(rate * (1 - rate) for rate in rates)
    spread = max(float(difference_chances(model, 1, effect) @ [1, 0, 1]) - effect**2 - within, 0)
    means = effect + math.sqrt(within) * _running_means([size.tasks * size.repetitions for size in sizes], 0)
    if about == "similar_tasks":
        means += math.sqrt(spread) * _running_means([size.tasks for size in sizes], 1)
    for (tasks, repetitions), alpha, mean in zip(sizes, alphas, means, strict=True):
        variance = spread + within / repetitions
        expected: Evidence
        if about == "these_tasks":
            noise = variance + effect**2 if repetitions == 1 else within / repetitions
            expected = TheseTasks(tasks, effect, tasks * noise, repetitions)
        else:
            shaped = min(repetitions, _SHAPED_REPETITIONS)
            narrowing = math.sqrt(variance / (spread + within / shaped)) if variance else 1
            values = effect + (np.linspace(-1, 1, 2 * shaped + 1) - effect) * narrowing
            counts = tasks * difference_chances(model, shaped, effect)
            expected = SimilarTasks(tasks, effect, list(zip(values.tolist(), counts.tolist(), strict=True)))
        down, up = expected.reaches(alpha)
        yield between(mean - down, mean + up)


def _running_means(counts: Sequence[int], stream: int) -> Floats:
    """For each trial, the mean of the first so many standard normal values."""
    steps = np.sqrt(np.diff([0, *counts]))[:, None] * _normals(stream)[: len(counts)]
    means: Floats = np.cumsum(steps, axis=0) / np.array(counts)[:, None]
    return means


@cache
def _normals(stream: int) -> Floats:
    # The shuffles below `SIMULATED_TASKS` pick the tasks, whose costs must not follow these.
    first = SIMULATED_TASKS + stream * MOST_LOOKS
    normals: Floats = ndtri((np.stack([shuffle(first + look) for look in range(MOST_LOOKS)]) + 0.5) / TRIALS)
    return normals
