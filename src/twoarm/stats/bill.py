"""Ratios of totals, as an invoice would show them, with a jackknife over tasks (docs/method.md)."""

import math
from collections.abc import Sequence
from dataclasses import replace

from twoarm.stats.compare import Estimate, Task, bounded, in_safe_units, paired_tasks
from twoarm.stats.interval import Interval, t_quantile

# Sums of prices are off in their last digits: $0.08 against $0.10 must be a saving of 20%, and not a hair less.
_DIGITS = 12
_NO_SPREAD = 1e-14

# One total's parts, a task each.
_Parts = Sequence[float]


def total_ratio(tasks: Sequence[Task], alpha: float) -> Estimate:
    """`control` and `treatment` are the means of a job, and `difference` is Σ treatment / Σ control - 1."""
    paired, unit = in_safe_units(paired_tasks(tasks))
    if not paired:
        return Estimate(tasks=0, left_out=len(tasks))
    jobs = [float(min(len(control), len(treatment))) for control, treatment in paired]
    estimate = _per_unit(_sums(paired), (jobs, jobs), unit, alpha)
    return replace(estimate, left_out=len(tasks) - len(paired))


def cost_per_accepted(spend: Sequence[Task], accepted: Sequence[Task], alpha: float) -> Estimate:
    """Each arm's spend over its accepted jobs. The two lists hold the same jobs, task by task, all of known cost."""
    kept = [(costs, passes) for costs, passes in zip(spend, accepted, strict=True) if all(costs)]
    if not kept:
        return Estimate(tasks=0, left_out=len(spend))
    estimate = _per_unit(_sums([costs for costs, _ in kept]), _sums([passes for _, passes in kept]), 1.0, alpha)
    return replace(estimate, left_out=len(spend) - len(kept))


def _sums(tasks: Sequence[Task]) -> tuple[_Parts, _Parts]:
    """Where a table has more jobs in one arm, they are scaled down to the other's number."""
    return (
        [math.fsum(control) * min(len(treatment) / len(control), 1) for control, treatment in tasks],
        [math.fsum(treatment) * min(len(control) / len(treatment), 1) for control, treatment in tasks],
    )


def _per_unit(amounts: tuple[_Parts, _Parts], counts: tuple[_Parts, _Parts], unit: float, alpha: float) -> Estimate:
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
    log_ratio = math.log(treatment) - math.log(control)
    interval = _jackknife(log_ratio, [amounts[1], counts[0]], [amounts[0], counts[1]], alpha)
    return replace(estimate, difference=change_of(log_ratio), interval=interval)


def _jackknife(log_ratio: float, above: Sequence[_Parts], below: Sequence[_Parts], alpha: float) -> Interval | None:
    """None where one task holds all of some total, so that nothing shows how tasks vary."""
    import numpy as np

    parts = np.array([*above, *below])
    shares = parts / np.array([[math.fsum(row)] for row in (*above, *below)])
    if shares.max() >= 1:
        return None
    logs = np.log1p(-shares)
    left_out = (logs[0] - logs[2]) + (logs[1] - logs[3])
    errors, tasks = left_out - left_out.mean(), len(left_out)
    margin = 0.0
    if np.abs(errors).max() > _NO_SPREAD:
        squares = float((errors**2).sum())
        freedom = min(tasks - 1, 2 * squares**2 / float((errors**4).sum()))
        margin = t_quantile(freedom, alpha) * math.sqrt((tasks - 1) / tasks * squares)
    return change_of(log_ratio - margin), change_of(log_ratio + margin)


def change_of(log_ratio: float) -> float:
    return round(math.expm1(min(log_ratio, 700.0)), _DIGITS) + 0.0
