"""The bill, and the cost of an accepted job: ratios of the arms' totals (docs/method.md)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from twoarm.stats.compare import Estimate, Task, bounded, in_safe_units, paired_tasks
from twoarm.stats.cost_intervals import Runs, jackknife_ends, runs_of, similar_tasks_ends, these_tasks_ends
from twoarm.stats.intervals import Interval

# Sums of prices are off in their last digits: $0.08 against $0.10 must be a saving of 20%, and not a hair less.
_DIGITS = 12
# One total's parts, a task each.
_Parts = Sequence[float]
# The plain jackknife is that of the methods' first version. The others suppose a dear task, or pair, at each end.
Ends = Literal["jackknife", "similar_tasks", "these_tasks"]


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
        return _within(estimate, _between_runs(paired, alpha, copies))
    return _within(estimate, _between_tasks(amounts, (jobs, jobs), alpha, ends, copies))


def cost_per_accepted(spend: Sequence[Task], accepted: Sequence[Task], alpha: float, ends: Ends) -> Estimate:
    """Each arm's spend over its accepted jobs. The two lists hold the same jobs, task by task, all of known cost."""
    kept = [(costs, passes) for costs, passes in zip(spend, accepted, strict=True) if all(costs)]
    if not kept:
        return Estimate(tasks=0, left_out=len(spend))
    amounts, counts = _sums([costs for costs, _ in kept]), _sums([passes for _, passes in kept])
    estimate = replace(_per_unit(amounts, counts, 1.0), left_out=len(spend) - len(kept))
    return _within(estimate, _between_tasks(amounts, counts, alpha, ends)) if _has_ratio(estimate) else estimate


def _within(estimate: Estimate, interval: Interval | None) -> Estimate:
    """Rounding can leave an interval of no width just beside its estimate."""
    if interval is None or estimate.difference is None:
        return estimate
    return replace(estimate, interval=(min(interval[0], estimate.difference), max(interval[1], estimate.difference)))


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
    if any(max(parts) >= math.fsum(parts) for parts in (*amounts, *counts)):
        return None
    spent, counted = ((np.array(old)[:, None], np.array(new)[:, None]) for old, new in (amounts, counts))
    low, high = (jackknife_ends if ends == "jackknife" else similar_tasks_ends)(spent, counted, alpha, copies)
    return change_of(low.item()), change_of(high.item())


def _between_runs(tasks: Sequence[Task], alpha: float, copies: float) -> Interval:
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


def scaled_interval(bill: Estimate, copies: float) -> Interval | None:
    """The plain jackknife's interval, given some copies of each task."""
    if bill.interval is None or bill.difference is None or bill.difference <= -1:
        return bill.interval
    centre = math.log1p(bill.difference)
    margin = (math.log1p(bill.interval[1]) - centre) / copies**0.5
    return change_of(centre - margin), change_of(centre + margin)


def change_of(log_ratio: float) -> float:
    return round(math.expm1(min(log_ratio, 700.0)), _DIGITS) + 0.0
