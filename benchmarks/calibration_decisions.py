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
# A cell of that table stops once its share's standard error is this small.
ERROR, BATCH = 0.011, 250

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
    """Shares of the trials in which some treatment's ending was right, wrong, or a wrong `adopt`."""

    trials: int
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


def measure(world, trial, most, error):
    generator, rows = np.random.default_rng(zlib.crc32(f"{world.name}; {trial.label}".encode())), []
    while len(rows) < most:
        decisions, jobs = trial.run(world, generator)
        made = [each for each in decisions if each != UNDECIDED]
        wrong = [each.action for each in made if not is_true(each, world)]
        rows.append((len(wrong) < len(made), bool(wrong), "adopt" in wrong, jobs))
        if len(rows) % BATCH == 0 and stats.sem(np.array(rows)[:, 0]) < error:
            break
    found = Measured(len(rows), *np.mean(rows, axis=0).tolist())
    print(f"{world.name}; {trial.label}: {found}", file=sys.stderr)
    return found


def measured(spread, cases, most, error):
    found = spread(measure, *zip(*cases, strict=True), [most] * len(cases), [error] * len(cases))
    return dict(zip(cases, found, strict=True))


def calibrate(trials, spread, each):
    table = measured(spread, [(world, trial) for world in EXPECTED for trial in COLUMNS], trials, ERROR)
    print(f"| truth | {' | '.join(trial.label for trial in COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for world, expected in EXPECTED.items():
        cells = [table[world, trial] for trial in COLUMNS]
        print(f"| {world.name} | {' | '.join(f'{cell.right * 100:.0f} ({cell.jobs:.0f})' for cell in cells)} |")
        for trial, cell, (percent, jobs) in zip(COLUMNS, cells, expected, strict=True):
            if abs(cell.right * 100 - percent) > POINTS or abs(cell.jobs / jobs - 1) > JOBS:
                yield f"{world.name}; {trial.label}: {cell.right:.1%} in {cell.jobs:.0f} jobs, not {percent}% in {jobs}"
    print(f"\nWrong endings, worst cell: {max(cell.wrong for cell in table.values()):.1%}\n")

    hardest = measured(spread, [(world, trial) for trial in SHAPES for world in HARDEST], max(trials // 2, 1), 0)
    print(f"| wrong adopt | {' | '.join(world.name for world in HARDEST)} |\n|---|{'--:|' * len(HARDEST)}")
    for trial in SHAPES:
        print(f"| {trial.label} | {' | '.join(f'{hardest[world, trial].wrong_adopt:.1%}' for world in HARDEST)} |")
    print()
    for (world, trial), cell in measured(spread, LIMITS, max(trials // 2, 1), 0).items():
        print(f"Limit: {world.name}; {trial.label}: wrong adopt {cell.wrong_adopt:.1%}")
    print()
    for (world, trial), cell in (judged := table | hardest).items():
        # More than chance explains, at 1% over all the designs together.
        if cell.wrong_adopt > stats.binom.ppf(1 - 0.01 / len(judged), cell.trials, ALPHA) / cell.trials:
            yield f"{world.name}; {trial.label}: wrong adopt {cell.wrong_adopt:.1%}"
