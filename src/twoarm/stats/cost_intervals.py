"""Intervals for skewed amounts (docs/method.md). Rows are tasks and columns are trials, so they serve a forecast too.

A small trial often lacks the rare dear task, so each end supposes one. `copies` supposes that many of each real task.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twoarm.stats.intervals import t_quantile

Floats = NDArray[np.float64]
# The control's and the treatment's, or a lower and an upper end.
Both = tuple[Floats, Floats]
# The supposed task costs at least this many times the mean.
_DEAR = 4
_NO_SPREAD = 1e-14


class Runs(NamedTuple):
    """Each task's pairs: the arms' sums and dearest jobs, and R / (R - 1) times the centred squares and products."""

    sums: Both
    dearest: Both
    squares: Both
    products: Floats


def runs_of(control: Floats, treatment: Floats) -> Runs:
    """Here a row is a pair, and a column a task."""
    x, y = control - control.mean(axis=0), treatment - treatment.mean(axis=0)
    xx, yy, xy = (each.sum(axis=0) * len(x) / (len(x) - 1) for each in (x * x, y * y, x * y))
    return Runs(
        (control.sum(axis=0), treatment.sum(axis=0)), (control.max(axis=0), treatment.max(axis=0)), (xx, yy), xy
    )


def jackknife_ends(amounts: Both, counts: Both | None, alpha: float, copies: float = 1, added: int = 0) -> Both:
    """Of the log of the treatment's amount per count over the control's. The last `added` rows are not copied."""
    weights = _weights(amounts[0], copies, added)
    centre, left_out = np.zeros(amounts[0].shape[1]), np.zeros_like(amounts[0])
    for sign, parts in zip((-1, 1, 1, -1), (*amounts, *(counts or ())), strict=False):
        total = weights @ parts
        centre += sign * np.log(total)
        left_out += sign * np.log1p(-np.minimum(parts / total, 1 - np.finfo(parts.dtype).epsneg))
    margin = _margin(left_out, weights, alpha) * (float(weights.sum()) - 1)
    return centre - margin, centre + margin


def similar_tasks_ends(amounts: Both, counts: Both | None, alpha: float, copies: float = 1) -> Both:
    """The jackknife's, with a task added that is dear in the control for the lower end, and in the treatment else."""
    usual = [np.vstack([arm, arm.mean(axis=0)]) for arm in (*amounts, *(counts or ()))]
    dear = [np.vstack([arm, np.maximum(arm.max(axis=0), _DEAR * arm.mean(axis=0))]) for arm in amounts]
    counted = (usual[2], usual[3]) if counts else None
    return (
        jackknife_ends((dear[0], usual[1]), counted, alpha, copies, added=1)[0],
        jackknife_ends((usual[0], dear[1]), counted, alpha, copies, added=1)[1],
    )


def these_tasks_ends(runs: Runs, pairs: int, alpha: float, copies: float = 1) -> Both:
    """Of the log of the ratio of totals, from the noise between runs, with a pair added that is dear in one arm."""
    totals = [arm.sum(axis=0) for arm in runs.sums]
    xx, yy, xy = (copies * each.sum(axis=0) for each in (*runs.squares, runs.products))
    quantile = t_quantile(copies * (pairs - len(runs.products)), alpha)

    def end(side: int) -> Floats:
        arm, added = int(side > 0), [total / pairs for total in totals]
        added[arm] = np.maximum(runs.dearest[arm].max(axis=0), _DEAR * added[arm])
        x, y = (copies * total + more for total, more in zip(totals, added, strict=True))
        variance = yy / y**2 + xx / x**2 - 2 * xy / (x * y) + (added[1] / y - added[0] / x) ** 2
        ends: Floats = np.log(y / x) + side * quantile * np.sqrt(np.maximum(variance, 0))
        return ends

    return end(-1), end(1)


def difference_ends(differences: Floats, alpha: float) -> Both:
    """Of the mean difference: the t interval's, with a task added far out on that end's side."""
    mean = differences.mean(axis=0)
    far = np.maximum(np.abs(differences - mean).max(axis=0), _DEAR * np.abs(differences).mean(axis=0))

    def end(side: int) -> Floats:
        values = np.vstack([differences, mean + side * far])
        ends: Floats = values.mean(axis=0) + side * _margin(values, np.ones(len(values)), alpha)
        return ends

    return end(-1), end(1)


def _weights(parts: Floats, copies: float, added: int) -> Floats:
    return np.array([copies] * (len(parts) - added) + [1] * added, dtype=parts.dtype)


def _margin(values: Floats, weights: Floats, alpha: float) -> Floats:
    """Half the t interval of the values' mean, with fewer degrees of freedom where a few carry most of the variance."""
    count = float(weights.sum())
    errors = values - weights @ values / count
    largest = np.abs(errors).max(axis=0)
    squared = (errors / np.maximum(largest, _NO_SPREAD)) ** 2
    squares, fourths = (np.maximum(weights @ each, 1) for each in (squared, squared**2))
    quantiles = _t_quantiles(np.minimum(count - 1, 2 * squares**2 / fourths), alpha)
    return np.where(largest > _NO_SPREAD, quantiles * largest * np.sqrt(squares / (count - 1) / count), 0)


def _t_quantiles(freedom: Floats, alpha: float) -> Floats:
    if len(freedom) == 1:
        return np.array([t_quantile(float(freedom[0]), alpha)])
    from scipy.special import stdtrit

    # The quantile is slow, and smooth in 1 / freedom.
    grid = np.linspace(1 / freedom.max(), 1 / freedom.min(), 40, dtype=np.float64)
    quantiles: Floats = np.interp(1 / freedom, grid, -stdtrit(1 / grid, max(alpha, 1e-100) / 2))
    return quantiles
