"""The sign-flip test's false verdicts, coverage and power, beside three common alternatives."""

import math
import zlib
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from calibration_designs import ResolvedSuite, designs
from scipy import special, stats

from twoarm.stats.compare import compare
from twoarm.stats.settings import Settings

ALPHA = 0.05
LEAST_COVERAGE = 0.94
METHODS = ["sign-flip", "task bootstrap", "paired t", "runs as independent"]
RESAMPLES = 999
# Fewer draws than a real analysis makes: the test is valid with any number.
SETTINGS = Settings(draws=999)


@dataclass(frozen=True)
class Measured:
    """Shares of the trials, for each of METHODS."""

    design: ResolvedSuite
    trials: int
    verdicts: np.ndarray
    wins: np.ndarray
    coverage: np.ndarray


def twoarm_interval(design, values):
    # compare() leaves out the NaNs.
    tasks = list(zip(*values.tolist(), strict=True))
    skewed = not (design.binary or design.ratio)
    result = compare(tasks, binary=design.binary, ratio=design.ratio, alpha=ALPHA, skewed=skewed, settings=SETTINGS)
    holds_zero = result.interval[0] <= 0 <= result.interval[1]
    assert (result.p_value <= ALPHA) != holds_zero or (skewed and holds_zero)
    return result.interval


def around(centre, variance, freedom):
    margin = special.stdtrit(freedom, 1 - ALPHA / 2) * math.sqrt(variance)
    return centre - margin, centre + margin


def other_intervals(design, values, generator):
    scaled = np.log if design.ratio else np.asarray
    values = values[:, ~np.isnan(values[0, :, 0])]
    control, treatment = scaled(np.nanmean(values, axis=2))
    differences, count = treatment - control, len(control)
    resampled = np.sort(differences[generator.integers(count, size=(RESAMPLES, count), dtype=np.int16)].mean(axis=1))
    outside = round((RESAMPLES + 1) * ALPHA / 2)
    runs = [scaled(arm[~np.isnan(arm)]) for arm in values]
    intervals = [
        (resampled[outside - 1], resampled[-outside]),
        around(differences.mean(), differences.var(ddof=1) / count, count - 1),
        around(runs[1].mean() - runs[0].mean(), sum(arm.var(ddof=1) / len(arm) for arm in runs), 2 * len(runs[0]) - 2),
    ]
    # Rounded, so that a sum of thirds that should be zero is zero.
    return np.round(np.expm1(intervals) if design.ratio else intervals, 12)


def measure(design, trials):
    generator = np.random.default_rng(zlib.crc32(design.label.encode()))
    intervals = []
    for _ in range(trials):
        values = design.draw(generator, design.tasks, design.repetitions)
        intervals.append([twoarm_interval(design, values), *other_intervals(design, values, generator)])
    low, high = np.moveaxis(np.array(intervals), 2, 0)
    truth = round(design.truth, 12)
    return Measured(
        design,
        trials,
        verdicts=((low > 0) | (high < 0)).mean(axis=0),
        wins=(low > 0 if truth > 0 else high < 0).mean(axis=0),
        coverage=((low <= truth) & (truth <= high)).mean(axis=0),
    )


def misses(results):
    """Targets missed by more than chance explains, at 1% over all the designs together."""
    for each in results:
        share = 1 - 0.01 / len(results)
        if each.design.exchangeable and each.verdicts[0] > stats.binom.ppf(share, each.trials, ALPHA) / each.trials:
            yield f"{each.design.label}: false verdicts {each.verdicts[0]:.1%}"
        least = 1 - stats.binom.ppf(share, each.trials, 1 - LEAST_COVERAGE) / each.trials
        if not each.design.known_limit and each.coverage[0] < least:
            yield f"{each.design.label}: coverage {each.coverage[0]:.1%}"


def has_power(design):
    return design.truth != 0 and not design.known_limit


def print_tables(results, group):
    for title, combine, figures in [
        ("False verdicts, worst design", np.max, lambda each: None if each.design.truth else each.verdicts),
        ("Coverage, worst design", np.min, lambda each: each.coverage),
        ("Power, mean of designs", np.mean, lambda each: each.wins if has_power(each.design) else None),
    ]:
        rows = defaultdict(list)
        for each in results:
            if (shares := figures(each)) is not None:
                rows[group(each.design)].append(shares)
        print(f"| {title} | designs | {' | '.join(METHODS)} |\n|---|{'--:|' * (len(METHODS) + 1)}")
        for name, shares in sorted(rows.items(), key=lambda row: row[0].startswith("Limit")):
            print(f"| {name} | {len(shares)} | {' | '.join(f'{share:.1%}' for share in combine(shares, axis=0))} |")
        print()


def calibrate(trials, spread, each):
    """Half as many trials from 100 tasks up."""
    planned = designs()
    results = list(spread(measure, planned, [max(trials // (2 if one.tasks >= 100 else 1), 1) for one in planned]))
    if each:
        print_tables(results, lambda design: design.label)
    print_tables(results, lambda design: design.family)
    return misses(results)
