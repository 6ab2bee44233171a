"""How often trials end in a right decision, after how many jobs, and how often they adopt wrongly."""

import sys
import zlib
from dataclasses import dataclass

import numpy as np
from calibration_trial import ALPHA, MARGIN, SAVING, Trial
from calibration_world import FewCostMuch, FewLoseMuch, World
from scipy import stats

from twoarm.stats.decision import UNDECIDED

SIMILAR, THESE = "similar_tasks", "these_tasks"
COLUMNS = [Trial(about, tasks, 3, 3 if about else 1) for tasks in (40, 100) for about in (None, SIMILAR, THESE)]
# For each column, the percent of right endings and the mean jobs, by a prototype written apart from twoarm.
EXPECTED = {
    World("no effect", 0): [(0, 240), (15, 233), (42, 225), (0, 600), (64, 494), (90, 438)],
    World("no effect, 25% cheaper", 0, -0.25): [(0, 240), (23, 230), (58, 216), (0, 600), (66, 475), (96, 403)],
    World("+5 points", 0.05): [(9, 240), (15, 233), (38, 227), (23, 600), (42, 543), (96, 490)],
    World("+10 points", 0.1): [(32, 240), (32, 220), (77, 199), (71, 600), (70, 449), (98, 391)],
    World("+20 points", 0.2): [(88, 240), (86, 156), (100, 148), (100, 600), (100, 223), (100, 213)],
    World("-10 points, 25% cheaper", -0.1, -0.25): [(30, 240), (31, 221), (75, 201), (73, 600), (72, 445), (99, 394)],
}
POINTS, JOBS = 4, 0.05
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
LIMITS = [
    (FewCostMuch("a few cost much, the same bill", 0), Trial(THESE, 20, 6, looks=3)),
    (FewLoseMuch("a few lose much, at the margin, half the bill", -MARGIN, -0.5), Trial(SIMILAR, 40, 3, looks=3)),
]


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
    found = Measured(float(error), *np.mean(rows, axis=0).tolist())
    print(f"{world.name}; {trial.label}: {found}", file=sys.stderr)
    return found


def calibrate(trials, spread, each):
    """Half as many trials, since they are spread evenly, and a quarter for the rare wrong `adopt`."""
    more, fewer = max(trials // 2, 2), max(trials // 4, 2)

    def measured(cases, count):
        return dict(zip(cases, spread(measure, *zip(*cases, strict=True), [count] * len(cases)), strict=True))

    table = measured([(world, trial) for world in EXPECTED for trial in COLUMNS], more)
    print(f"| truth | {' | '.join(trial.label for trial in COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for world, expected in EXPECTED.items():
        cells = [table[world, trial] for trial in COLUMNS]
        print(f"| {world.name} | {' | '.join(f'{cell.right * 100:.0f} ({cell.jobs:.0f})' for cell in cells)} |")
        for trial, cell, (percent, jobs) in zip(COLUMNS, cells, expected, strict=True):
            if abs(cell.right * 100 - percent) > POINTS or abs(cell.jobs / jobs - 1) > JOBS:
                yield f"{world.name}; {trial.label}: {cell.right:.1%} in {cell.jobs:.0f} jobs, not {percent}% in {jobs}"
    wrong, error = np.max([(cell.wrong, cell.error) for cell in table.values()], axis=0)
    print(f"\nAt worst, {wrong:.1%} of a cell's endings are wrong, and its standard error is {error:.1%}.\n")

    hardest = measured([(world, trial) for trial in SHAPES for world in HARDEST], fewer)
    print(f"| wrong adopt | {' | '.join(world.name for world in HARDEST)} |\n|---|{'--:|' * len(HARDEST)}")
    for trial in SHAPES:
        print(f"| {trial.label} | {' | '.join(f'{hardest[world, trial].wrong_adopt:.1%}' for world in HARDEST)} |")
    print()
    for (world, trial), cell in measured(LIMITS, fewer).items():
        print(f"Limit: {world.name}; {trial.label}: wrong adopt {cell.wrong_adopt:.1%}")
    print()
    for (world, trial), cell in (judged := table | hardest).items():
        count = more if (world, trial) in table else fewer
        # More than chance explains, at 1% over all the designs together.
        if cell.wrong_adopt > stats.binom.ppf(1 - 0.01 / len(judged), count, ALPHA) / count:
            yield f"{world.name}; {trial.label}: wrong adopt {cell.wrong_adopt:.1%}"
