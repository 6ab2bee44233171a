"""The bill's intervals at each look of thousands of simulated trials."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from twoarm.stats.cost_intervals import Both, Floats, Runs, runs_of, similar_tasks_ends, these_tasks_ends
from twoarm.stats.decision import Beyond
from twoarm.stats.looks import Size
from twoarm.stats.models import CostModel
from twoarm.stats.simulated_acceptance import POOL, Flags, Whole, between, picks
from twoarm.stats.simulation import TRIALS

# A larger trial is simulated as copies of one with this many tasks, or repetitions.
_DRAWN_TASKS, _DRAWN_REPETITIONS = 100, 20


def bill_looks(
    costs: CostModel, change: float, about: str, sizes: tuple[Size, ...], alphas: tuple[float, ...]
) -> Iterator[Beyond[Flags]]:
    for size, alpha in zip(sizes, alphas, strict=True):
        # Looks that add tasks all draw the same share of theirs, so that each holds the one before.
        drawn = max(round(size.tasks * min(_DRAWN_TASKS / sizes[-1].tasks, 1)), 1)
        runs = max(round(size.repetitions * min(_DRAWN_REPETITIONS / sizes[-1].repetitions, 1)), 1)
        low, high = _ratios(costs, about, size, Size(drawn, runs), alpha)
        yield between(low * (1 + change) - 1, high * (1 + change) - 1)


@lru_cache(maxsize=2)
def _pool(costs: CostModel) -> tuple[Floats, Floats]:
    """The pooled tasks' expected costs by arm, and their jobs' costs by arm and repetition."""
    generator = np.random.default_rng(2)
    usual = generator.lognormal(0, costs.task_sd, POOL) * generator.lognormal(0, costs.arm_sd, (2, POOL))
    usual /= usual.mean(axis=1, keepdims=True)
    luck = generator.lognormal(-(costs.run_sd**2) / 2, costs.run_sd, (2, _DRAWN_REPETITIONS, POOL))
    return usual, usual[:, None] * luck


@lru_cache(maxsize=16)
def _ratios(costs: CostModel, about: str, size: Size, drawn: Size, alpha: float) -> Both:
    """The intervals where the true ratio is 1. For `these_tasks`, that is the ratio of the drawn tasks themselves."""
    if size.tasks < 2 and (about == "similar_tasks" or size.repetitions < 2):
        return np.zeros(TRIALS), np.full(TRIALS, np.inf)
    (usual, jobs), chosen = _pool(costs), picks()[: drawn.tasks]
    jobs, copies = jobs[:, : drawn.repetitions], size.tasks / drawn.tasks
    if about == "these_tasks" and size.repetitions > 1:
        pooled, copies = runs_of(*jobs), copies * size.repetitions / drawn.repetitions
        sums, dearest, squares = (_of(each, chosen) for each in pooled[:3])
        runs = Runs(sums, dearest, squares, pooled.products[chosen])
        ends = these_tasks_ends(runs, drawn.tasks * drawn.repetitions, alpha, copies)
    else:
        spent = jobs.sum(axis=1)
        sums = _of(tuple(spent / spent.mean(axis=1, keepdims=True)), chosen)
        ends = similar_tasks_ends(sums, None, alpha, copies)
    seen = _log_ratio(sums)
    error = seen - _log_ratio(_of(tuple(usual), chosen)) if about == "these_tasks" else seen
    low, high = (np.exp(np.minimum(end - seen + error / math.sqrt(copies), 700)) for end in ends)
    return low, high


def _of(arms: tuple[Floats, ...], chosen: Whole) -> Both:
    """Single precision, which is three times as fast."""
    control, treatment = (arm.astype(np.float32)[chosen] for arm in arms)
    return control, treatment  # type: ignore[return-value]


def _log_ratio(arms: Both) -> Floats:
    ratio: Floats = np.log(arms[1].sum(axis=0) / arms[0].sum(axis=0))
    return ratio
