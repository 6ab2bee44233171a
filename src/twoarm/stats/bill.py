"""Ratios and differences of skewed amounts, with their intervals (docs/method.md).

A small trial often lacks the rare dear task, so each end supposes one. `copies` supposes that many of each real task.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from twoarm.stats.compare import Estimate, Task, bounded, in_safe_units, paired_tasks
from twoarm.stats.intervals import Interval, t_quantile
from twoarm.stats.models import Floats

# The control's and the treatment's, or a lower and an upper end.
Both = tuple[Floats, Floats]
# The supposed task costs at least this many times the mean.
_DEAR = 4
_NO_SPREAD = 1e-14
# Sums of prices are off in their last digits: $0.08 against $0.10 must be a saving of 20%, and not a hair less.
_DIGITS = 12
# One total's parts, a task each.
_Parts = Sequence[float]
# The plain jackknife is that of the methods' first version. The others suppose a dear task, or pair, at each end.
Ends = Literal["jackknife", "similar_tasks", "these_tasks"]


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
        found: Floats = np.log(y / x) + side * quantile * np.sqrt(np.maximum(variance, 0))
        return found

    return end(-1), end(1)


def difference_ends(differences: Floats, alpha: float) -> Both:
    """Of the mean difference: the t interval's, with a task added far out on that end's side."""
    mean = differences.mean(axis=0)
    far = np.maximum(np.abs(differences - mean).max(axis=0), _DEAR * np.abs(differences).mean(axis=0))

    def end(side: int) -> Floats:
        values = np.vstack([differences, mean + side * far])
        found: Floats = values.mean(axis=0) + side * _margin(values, np.ones(len(values)), alpha)
        return found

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
    # The quantile is slow, and smooth in 1 / freedom.
    grid = np.linspace(1 / freedom.max(), 1 / freedom.min(), 40, dtype=np.float64)
    quantiles: Floats = np.interp(1 / freedom, grid, -stdtrit(1 / grid, max(alpha, 1e-100) / 2))
    return quantiles


def total_ratio(tasks: Sequence[Task], alpha: float, ends: Ends, copies: float = 1) -> Estimate:
    """`control` and `treatment` are the means of a job, and `difference` is Σ treatment / Σ control - 1.

    For `these_tasks`, a task's values are pairs, place by place. The interval supposes `copies` of each task.
    """
    paired, unit = in_safe_units(paired_tasks(tasks))
    if not paired:
        return Estimate(tasks=0, left_out=len(tasks))
    jobs, amounts = [float(min(len(control), len(treatment))) for control, treatment in paired], _sums(paired)
    estimate = replace(_per_unit(amounts, (jobs, jobs), unit), left_out=len(tasks) - len(paired))
    if not _has_ratio(estimate):
        return estimate
    if ends == "these_tasks" and all(len(control) == len(treatment) > 1 for control, treatment in paired):
        return replace(estimate, interval=_between_runs(paired, alpha, copies))
    return replace(estimate, interval=_between_tasks(amounts, (jobs, jobs), alpha, ends, copies))


def cost_per_accepted(spend: Sequence[Task], accepted: Sequence[Task], alpha: float, ends: Ends) -> Estimate:
    """Each arm's spend over its accepted jobs. The two lists hold the same jobs, task by task, all of known cost."""
    kept = [(costs, passes) for costs, passes in zip(spend, accepted, strict=True) if all(costs)]
    if not kept:
        return Estimate(tasks=0, left_out=len(spend))
    amounts, counts = _sums([costs for costs, _ in kept]), _sums([passes for _, passes in kept])
    estimate = replace(_per_unit(amounts, counts, 1.0), left_out=len(spend) - len(kept))
    return (
        replace(estimate, interval=_between_tasks(amounts, counts, alpha, ends)) if _has_ratio(estimate) else estimate
    )


def _sums(tasks: Sequence[Task]) -> tuple[_Parts, _Parts]:
    """Where a table has more jobs in one arm, they are scaled down to the other's number."""
    return (
        [math.fsum(control) * min(len(treatment) / len(control), 1) for control, treatment in tasks],
        [math.fsum(treatment) * min(len(control) / len(treatment), 1) for control, treatment in tasks],
    )


def _per_unit(amounts: tuple[_Parts, _Parts], counts: tuple[_Parts, _Parts], unit: float) -> Estimate:
    """With no interval, unless the treatment is free."""
    totals, sizes = [math.fsum(arm) for arm in amounts], [math.fsum(arm) for arm in counts]
    control, treatment = (total / size if size else None for total, size in zip(totals, sizes, strict=True))
    estimate = Estimate(
        tasks=len(amounts[0]),
        left_out=0,
        control=None if control is None else bounded(control * unit),
        treatment=None if treatment is None else bounded(treatment * unit),
        control_total=bounded(totals[0] * unit),
        treatment_total=bounded(totals[1] * unit),
    )
    if control is None or treatment is None or control <= 0 or treatment < 0:
        return estimate
    if treatment == 0:
        free = not any(amounts[1]) and sum(part > 0 for part in amounts[0]) > 1
        return replace(estimate, difference=-1.0, interval=(-1.0, -1.0) if free else None)
    return replace(estimate, difference=change_of(math.log(treatment) - math.log(control)))


def _has_ratio(estimate: Estimate) -> bool:
    return estimate.difference is not None and bool(estimate.treatment)


def _between_tasks(
    amounts: tuple[_Parts, _Parts], counts: tuple[_Parts, _Parts], alpha: float, ends: Ends, copies: float = 1
) -> Interval | None:
    """None where one task holds all of some total, so that nothing shows how tasks vary."""
    import numpy as np

    if any(max(parts) >= math.fsum(parts) for parts in (*amounts, *counts)):
        return None
    spent, counted = ((np.array(old)[:, None], np.array(new)[:, None]) for old, new in (amounts, counts))
    low, high = (jackknife_ends if ends == "jackknife" else similar_tasks_ends)(spent, counted, alpha, copies)
    return change_of(low.item()), change_of(high.item())


def _between_runs(tasks: Sequence[Task], alpha: float, copies: float) -> Interval:
    import numpy as np

    # In units of each arm's dearest job, so that no square overflows or vanishes.
    units = [max(abs(value) for task in tasks for value in task[arm]) for arm in (0, 1)]
    alike: defaultdict[int, list[Task]] = defaultdict(list)
    for task in tasks:
        alike[len(task[0])].append(task)
    groups = (runs_of(*np.moveaxis(np.array(group), 0, 2) / np.array(units)[:, None, None]) for group in alike.values())
    x, y, most_x, most_y, xx, yy, xy = np.hstack([np.vstack(group) for group in groups])[:, :, None]
    runs, pairs = Runs((x, y), (most_x, most_y), (xx, yy), xy), sum(len(control) for control, _ in tasks)
    shift = math.log(units[1]) - math.log(units[0])
    low, high = these_tasks_ends(runs, pairs, alpha, copies)
    return change_of(low.item() + shift), change_of(high.item() + shift)


def change_of(log_ratio: float) -> float:
    return round(math.expm1(min(log_ratio, 700.0)), _DIGITS) + 0.0
