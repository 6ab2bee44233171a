"""The tests' false verdicts, coverage and power: by simulation beside three alternatives, and by exact count."""

import math
import zlib
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass

import calibration_designs as designs
import numpy as np
from scipy import special, stats

from twoarm.stats.compare import compare
from twoarm.stats.methods import method_for
from twoarm.stats.score import SimilarTasks, TheseTasks
from twoarm.stats.settings import Settings

ALPHA = 0.05
MAX_TASKS = 300
RESAMPLES = 999
# Fewer draws than a real analysis makes: the test is valid with any number.
SETTINGS = Settings(draws=999)


@dataclass(frozen=True)
class Measured:
    """Shares of the trials, for each method. The first is twoarm's."""

    design: designs.Design
    trials: int
    verdicts: np.ndarray
    wins: np.ndarray
    coverage: np.ndarray


def score_intervals(design, values, generator):
    tasks, scale = list(zip(*values.tolist(), strict=True)), "difference" if design.binary else "total_ratio"
    method = method_for("score", about=design.about)
    return [method.estimate(tasks, binary=design.binary, scale=scale, alpha=ALPHA).interval]


def sign_flip_intervals(design, values, generator):
    # compare() leaves out the NaNs.
    tasks = list(zip(*values.tolist(), strict=True))
    skewed = not (design.binary or design.ratio)
    result = compare(tasks, binary=design.binary, ratio=design.ratio, alpha=ALPHA, skewed=skewed, settings=SETTINGS)
    holds_zero = result.interval[0] <= 0 <= result.interval[1]
    assert (result.p_value <= ALPHA) != holds_zero or (skewed and holds_zero)
    return [result.interval, *other_intervals(design, values, generator)]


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


def measure(intervals_of, design, trials):
    generator = np.random.default_rng(zlib.crc32(design.label.encode()))
    intervals = []
    for _ in range(trials):
        values = design.draw(generator, design.tasks, design.repetitions)
        intervals.append(intervals_of(design, values, generator))
    low, high = np.moveaxis(np.array(intervals), 2, 0)
    truth = round(design.truth, 12)
    return Measured(
        design,
        trials,
        verdicts=((low > 0) | (high < 0)).mean(axis=0),
        wins=(low > 0 if truth > 0 else high < 0).mean(axis=0),
        coverage=((low <= truth) & (truth <= high)).mean(axis=0),
    )


def misses(results, least_coverage):
    """Targets missed by more than chance explains, at 1% over all the designs together."""
    for each in results:
        share = 1 - 0.01 / len(results)
        if each.design.exchangeable and each.verdicts[0] > stats.binom.ppf(share, each.trials, ALPHA) / each.trials:
            yield f"{each.design.label}: false verdicts {each.verdicts[0]:.1%}"
        least = 1 - stats.binom.ppf(share, each.trials, 1 - least_coverage) / each.trials
        if not each.design.known_limit and each.coverage[0] < least:
            yield f"{each.design.label}: coverage {each.coverage[0]:.1%}"


def has_power(design):
    return design.truth != 0 and not design.known_limit


def print_tables(results, methods, group):
    for title, combine, figures in [
        ("False verdicts, worst design", np.max, lambda each: None if each.design.truth else each.verdicts),
        ("Coverage, worst design", np.min, lambda each: each.coverage),
        ("Power, mean of designs", np.mean, lambda each: each.wins if has_power(each.design) else None),
    ]:
        rows = defaultdict(list)
        for each in results:
            if (shares := figures(each)) is not None:
                rows[group(each.design)].append(shares)
        print(f"| {title} | designs | {' | '.join(methods)} |\n|---|{'--:|' * (len(methods) + 1)}")
        for name, shares in sorted(rows.items(), key=lambda row: row[0].startswith("Limit")):
            print(f"| {name} | {len(shares)} | {' | '.join(f'{share:.1%}' for share in combine(shares, axis=0))} |")
        print()


def simulated(intervals_of, methods, planned, least_coverage, trials, spread, each):
    """Half as many trials from 100 tasks up."""
    counts = [max(trials // (2 if design.tasks >= 100 else 1), 1) for design in planned]
    results = list(spread(measure, [intervals_of] * len(planned), planned, counts))
    print_tables(results, methods, lambda design: design.label if each else design.family)
    return misses(results, least_coverage)


def score(*how):
    planned = [*designs.acceptance_designs(), *designs.score_designs()]
    return simulated(score_intervals, ["score"], planned, 0.93, *how)


def sign_flip(*how):
    kinds = designs.acceptance_designs, designs.cost_designs, designs.unchanged_bill_designs, designs.unequal_designs
    methods = ["sign-flip", "task bootstrap", "paired t", "runs as independent"]
    return simulated(sign_flip_intervals, methods, [design for kind in kinds for design in kind()], 0.94, *how)


def rejects(about, wins, losses, tasks):
    mean, ties = (wins - losses) / tasks, tasks - wins - losses
    if about == "these_tasks":
        return TheseTasks(tasks, mean, wins + losses, 1).p_value < ALPHA
    return SimilarTasks(tasks, mean, [(1, wins), (-1, losses), (0, ties)]).p_value < ALPHA


def worst_rate(about, tasks):
    """Over the chance that the arms differ on a task. Where the tasks' own effect is nil, that is a half at most."""

    def most_losses(differing):
        return (
            bisect_left(range(differing // 2 + 1), True, key=lambda n: not rejects(about, differing - n, n, tasks)) - 1
        )

    differing = np.arange(tasks + 1)
    false = 2 * stats.binom.cdf([most_losses(each) for each in range(tasks + 1)], differing, 0.5)
    chances = np.linspace(0, 0.5 if about == "these_tasks" else 1, 201)[:, None]
    return float((stats.binom.pmf(differing, tasks, chances) @ false).max())


def exact(trials, spread, each):
    """The score test at one repetition."""
    sizes = range(2, MAX_TASKS + 1)
    for about in ("similar_tasks", "these_tasks"):
        rate, tasks = max(zip(spread(worst_rate, [about] * len(sizes), sizes), sizes, strict=True))
        print(f"{about}, 2 to {MAX_TASKS} tasks x 1: at worst {rate:.2%} false verdicts, at {tasks} tasks\n")
        if rate > ALPHA:
            yield f"{about}, {tasks} x 1: false verdicts {rate:.2%}"
