"""The score test, and the bill's interval, on the designs that the sign-flip test is tried on."""

import zlib
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
from calibration_designs import ResolvedSuite, acceptance_designs, accepted, beta_rates, costs, few_cost_much
from scipy import stats

from twoarm.stats.methods import method_for

ALPHA = 0.05
LEAST_COVERAGE = 0.93


def designs():
    yield from acceptance_designs()
    draw = partial(accepted, task_rates=partial(beta_rates, rates=(0.5, 0.5)))
    family = "Limit: these_tasks, read as similar_tasks, 40 x 3"
    yield ResolvedSuite(family, "no effect", 40, 3, draw, 0, known_limit=True, about="these_tasks")
    for tasks in (7, 20, 40, 100):
        bill = ResolvedSuite(
            "The bill, skewed costs", "x 0.7", tasks, 3, partial(costs, factor=0.7), -0.3, binary=False
        )
        yield bill
        family = f"A few cost much, the bill, {tasks} x 3"
        yield replace(bill, family=family, detail="no net change", draw=few_cost_much, truth=0)


def measure(design, trials):
    """The shares of intervals that cover the truth, and that exclude zero on its side."""
    generator = np.random.default_rng(zlib.crc32(design.label.encode()))
    method, intervals = method_for("score", about=design.about), []
    for _ in range(trials):
        tasks = list(zip(*design.draw(generator, design.tasks, design.repetitions).tolist(), strict=True))
        scale = "difference" if design.binary else "total_ratio"
        intervals.append(method.estimate(tasks, binary=design.binary, scale=scale, alpha=ALPHA).interval)
    low, high = np.array(intervals).T
    return ((low <= design.truth) & (design.truth <= high)).mean(), (low > 0 if design.truth > 0 else high < 0).mean()


def calibrate(trials, spread, each):
    planned, rows, missed = list(designs()), defaultdict(list), []
    counts = [max(trials // (2 if design.tasks >= 100 else 1), 1) for design in planned]
    for design, count, (coverage, power) in zip(planned, counts, spread(measure, planned, counts), strict=True):
        rows[design.label if each else design.family].append((design, coverage, power))
        least = 1 - stats.binom.ppf(1 - 0.01 / len(planned), count, 1 - LEAST_COVERAGE) / count
        if coverage < least and not design.known_limit:
            missed.append(f"{design.label}: coverage {coverage:.1%}")
    print("| score test | designs | false verdicts, worst | coverage, worst | power, mean |\n|---|--:|--:|--:|--:|")
    for name, found in sorted(rows.items(), key=lambda row: row[0].startswith("Limit")):
        false = [1 - coverage for design, coverage, _ in found if design.truth == 0]
        powers = [power for design, _, power in found if design.truth]
        worst = min(coverage for _, coverage, _ in found)
        cells = [f"{max(false):.1%}" if false else "", f"{worst:.1%}", f"{np.mean(powers):.1%}" if powers else ""]
        print(f"| {name} | {len(found)} | {' | '.join(cells)} |")
    print()
    return missed
