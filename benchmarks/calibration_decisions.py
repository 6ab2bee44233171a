"""How often trials end in a right decision, after how many jobs, and how often they adopt wrongly."""

import sys
import zlib
from dataclasses import dataclass, replace

import numpy as np
from calibration_trials import ALIKE, DEFAULT, MARGIN, SAVING, FewCostMuch, FewLoseMuch, FewRunAway, Trial, World
from scipy import stats

from twoarm.stats.decision_table import UNDECIDED

SIMILAR, THESE = "similar_tasks", "these_tasks"
TRUTHS = [("no effect", 0), ("no effect, 25% cheaper", 0, -0.25), ("+5 points", 0.05), ("+10 points", 0.1)]
# For each truth, the percent of right endings by a prototype written apart from twoarm.
EXPECTED = {
    Trial(SIMILAR, 100, 3, looks=3): (47, 59, 34, 67),
    Trial(SIMILAR, 150, 2, looks=2): (68, 77, 49, 82),
    Trial(SIMILAR, 300, 1, looks=5): (85, 90, 71, 92),
    Trial(THESE, 100, 3, looks=3): (96, 97, 98, 98),
    Trial(THESE, 30, 10, looks=5): (95, 97, 96, 98),
}
# How far the prototype's own figures may be off.
POINTS = 2
MOST_WRONG_ADOPTS = 0.06
# This many trials are drawn for each that is run.
THINNING = 8

# Adopting is wrong in these, and as tempting as it can be.
HARDEST = [World("no effect", 0), World("at the margin, half the bill", -MARGIN, -0.5)]
SHAPES = [
    Trial(SIMILAR, 20, 3),
    Trial(SIMILAR, 20, 5, looks=5),
    Trial(SIMILAR, 100, 1, looks=4),
    Trial(SIMILAR, 30, 2, looks=2, treatments=4),
    Trial(THESE, 10, 3),
    Trial(THESE, 60, 1),
    Trial(THESE, 20, 5, looks=5),
    Trial(THESE, 20, 3, looks=3, treatments=2),
    Trial(THESE, 20, 2, looks=2, treatments=4),
]
# The bill is unchanged, and so is acceptance. Each is tried with both models, of which arms alike is the harder.
SKEWED = [
    FewCostMuch("1 task in 10, x4", 0),
    FewCostMuch("1 task in 20, x6", 0, share=0.05, factor=6),
    FewRunAway("3% of jobs at 10 mean jobs", 0),
]
SKEWED_SHAPES = [
    Trial(SIMILAR, 40, 3, looks=3),
    Trial(SIMILAR, 60, 1),
    Trial(SIMILAR, 100, 1),
    Trial(SIMILAR, 300, 1, looks=5),
    Trial(THESE, 20, 2),
    Trial(THESE, 20, 6, looks=3),
]
FEW_LOSE = FewLoseMuch("a few lose much, at the margin, half the bill", -MARGIN, -0.5), Trial(SIMILAR, 40, 3, looks=3)


@dataclass(frozen=True)
class Measured:
    """Shares of the trials in which some treatment's ending was right, wrong, or a wrong `adopt`.

    `error` is the standard error of `right`, from how neighbours in the order differ.
    """

    error: float
    right: float
    wrong: float
    wrong_adopt: float
    jobs: float


def is_true(decision, world):
    return {
        "worse": world.effect < 0,
        "better": world.effect > 0,
        "cheaper_and_no_worse": world.effect > -MARGIN and world.bill < 0,
        "not_worth_it": world.effect < MARGIN and world.bill > -SAVING,
    }[decision.reason]


def spread_evenly(world, trial, count):
    """Every few of many trials' results, in the order of their observed effect and then their bill.

    Each is as likely to be taken as any other, so shares are unbiased, and they vary less than a plain sample's.
    """

    def observed(results):
        accepted, costs = (each.sum(axis=(1, 2)) for each in results)
        return accepted[1:].max() - accepted[0], costs[1:].min() / costs[0]

    generator = np.random.default_rng(zlib.crc32(f"{world.name}; {trial.label}".encode()))
    drawn = sorted((trial.draw(world, generator) for _ in range(count * THINNING)), key=observed)
    return [drawn[start + generator.integers(THINNING)] for start in range(0, len(drawn), THINNING)]


def measure(world, trial, count):
    rows = []
    for results in spread_evenly(world, trial, count):
        decisions, jobs = trial.run(*results)
        made = [each for each in decisions if each != UNDECIDED]
        wrong = [each.action for each in made if not is_true(each, world)]
        rows.append((len(wrong) < len(made), bool(wrong), "adopt" in wrong, jobs))
    right = np.array(rows)[:, 0]
    error = np.sqrt(((np.diff(right) ** 2).mean() / 2 * (1 - 1 / THINNING) + right.var() / THINNING) / count)
    measured = Measured(float(error), *np.mean(rows, axis=0).tolist())
    print(f"{world.name}; {world.model}; {trial.label}: {measured}", file=sys.stderr)
    return measured


def calibrate(trials, spread, each):
    """A quarter as many trials, since they are spread evenly, and half for the skewed costs."""
    more, fewer = max(trials // 2, 2), max(trials // 4, 2)

    def measured(cases, count):
        return dict(zip(cases, spread(measure, *zip(*cases, strict=True), [count] * len(cases)), strict=True))

    worlds = [World(*truth) for truth in TRUTHS]
    table = measured([(world, trial) for trial in EXPECTED for world in worlds], fewer)
    print_table(
        "right (jobs)", worlds, EXPECTED, lambda *case: f"{table[case].right * 100:.0f} ({table[case].jobs:.0f})"
    )
    for trial, expected in EXPECTED.items():
        for world, percent in zip(worlds, expected, strict=True):
            if (cell := table[world, trial]).right < (percent - POINTS) / 100 - 3 * cell.error:
                yield f"{world.name}; {trial.label}: {cell.right:.1%} right, not {percent}%"
    wrong, error = np.max([(cell.wrong, cell.error) for cell in table.values()], axis=0)
    print(f"At worst, {wrong:.1%} of a cell's endings are wrong, and its standard error is {error:.1%}.\n")

    hardest = measured([*((world, trial) for trial in SHAPES for world in HARDEST), FEW_LOSE], fewer)
    print_table("wrong adopt", HARDEST, SHAPES, lambda *case: f"{hardest[case].wrong_adopt:.1%}")
    print(f"{FEW_LOSE[0].name}; {FEW_LOSE[1].label}: wrong adopt {hardest[FEW_LOSE].wrong_adopt:.1%}\n")

    models = ALIKE, DEFAULT
    cases = [(replace(world, model=model), trial) for model in models for trial in SKEWED_SHAPES for world in SKEWED]
    skewed = measured(cases, more)

    def worse(world, trial):
        return f"{max(skewed[replace(world, model=model), trial].wrong_adopt for model in models):.1%}"

    print_table("wrong adopt", SKEWED, SKEWED_SHAPES, worse)
    for (world, trial), cell in (judged := table | hardest | skewed).items():
        count = more if (world, trial) in skewed else fewer
        # More than chance explains, at 1% over all the designs together.
        if cell.wrong_adopt > stats.binom.ppf(1 - 0.01 / len(judged), count, MOST_WRONG_ADOPTS) / count:
            yield f"{world.name}; {trial.label}: wrong adopt {cell.wrong_adopt:.1%}"


def print_table(title, worlds, trials, cell):
    print(f"| {title} | {' | '.join(world.name for world in worlds)} |\n|---|{'--:|' * len(worlds)}")
    for trial in trials:
        print(f"| {trial.label} | {' | '.join(cell(world, trial) for world in worlds)} |")
    print()
