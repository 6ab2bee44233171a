"""The bill's intervals at each look of thousands of simulated trials."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.special import stdtrit

from twoarm.stats.copula import Floats
from twoarm.stats.decision import Beyond
from twoarm.stats.looks import Size
from twoarm.stats.models import CostModel
from twoarm.stats.simulated_acceptance import POOL, Flags, between, picks
from twoarm.stats.simulation import SIMULATED_TASKS


def bill_looks(
    costs: CostModel, change: float, sizes: tuple[Size, ...], alphas: tuple[float, ...]
) -> Iterator[Beyond[Flags]]:
    for low, high in _ratios(costs, sizes, alphas):
        yield between(low * (1 + change) - 1, high * (1 + change) - 1)


@lru_cache(maxsize=4)
def _ratios(costs: CostModel, sizes: tuple[Size, ...], alphas: tuple[float, ...]) -> list[tuple[Floats, Floats]]:
    """The intervals where the true ratio is 1. A larger trial is a smaller one with its errors scaled down."""
    generator = np.random.default_rng(2)
    usual = generator.lognormal(0, costs.task_sd, POOL) * generator.lognormal(0, costs.arm_sd, (2, POOL))
    drawn_share = min(SIMULATED_TASKS / sizes[-1].tasks, 1)
    spent, runs, intervals = np.zeros((2, POOL)), 0, []
    for size, alpha in zip(sizes, alphas, strict=True):
        if more := size.repetitions - runs:
            # The mean of several runs is taken to be lognormal too, with its true variance.
            run_sd = math.sqrt(math.log1p(math.expm1(costs.run_sd**2) / more))
            spent, runs = spent + usual * generator.lognormal(0, run_sd, (2, POOL)), size.repetitions
        pool = (spent / spent.mean(axis=1, keepdims=True)).astype(np.float32)
        drawn = picks()[: round(size.tasks * drawn_share)]
        centre, margin = _jackknife(pool[0][drawn], pool[1][drawn], alpha)
        low, high = np.exp(np.minimum(math.sqrt(drawn_share) * np.array([centre - margin, centre + margin]), 700))
        intervals.append((low, high))
    return intervals


def _jackknife(control: Floats, treatment: Floats, alpha: float) -> tuple[Floats, Floats]:
    """`bill.py`'s interval on logs, as its centre and half its width, for each column."""
    tasks, totals = len(control), (control.sum(axis=0), treatment.sum(axis=0))
    centre = np.log(totals[1] / totals[0]).astype(np.float64)
    if tasks < 2:
        return centre, np.full_like(centre, np.inf)
    left_out = np.log(np.maximum(totals[1] - treatment, 1e-12) / np.maximum(totals[0] - control, 1e-12))
    squared = (left_out - left_out.mean(axis=0)) ** 2 + 1e-15
    squares = squared.sum(axis=0)
    freedom = np.minimum(tasks - 1, 2 * squares**2 / (squared**2).sum(axis=0))
    # The quantile is slow, and smooth in 1 / freedom.
    grid = np.linspace(1 / freedom.max(), 1 / freedom.min(), 40, dtype=np.float64)
    quantiles = np.interp(1 / freedom, grid, -stdtrit(1 / grid, max(alpha, 1e-100) / 2))
    return centre, quantiles * np.sqrt((tasks - 1) / tasks * squares)
