"""Whether `power`'s forecasts are how trials end when they are drawn one by one, and really analysed."""

from collections import Counter

import numpy as np
from calibration_trials import MARGIN, SAVING, Trial, World

from twoarm.stats.decision_table import BETTER, Rule
from twoarm.stats.looks import Boundary, Size
from twoarm.stats.methods import method_for
from twoarm.stats.models import AcceptanceModel, MeasuredModel
from twoarm.stats.power import PowerCurve
from twoarm.stats.simulation import Truth, forecast

# Each way in which a forecast is made: few tasks and many, few repetitions and many, and a binding condition.
DECISIONS = [
    (World("a gain", 0.2, -0.3), Trial("similar_tasks", 24, 1, looks=2, alpha=0.1)),
    (World("little solved", 0, -0.4, (0.22, 0.85, 0.98)), Trial("similar_tasks", 120, 1, looks=2)),
    (World("arms alike", 0.02, -0.1, (0.55, 0.85, 0.98)), Trial("similar_tasks", 160, 2, looks=2, alpha=0.05 / 3)),
]
VERDICTS = [
    (World("usual", 0.2), Trial(None, 20, 3)),
    (World("noisy runs", 0.15, model=(0.8, 0.3, 0.2)), Trial(None, 12, 40)),
    (World("little solved", 0.12, model=(0.2, 0.2, 0.9)), Trial(None, 60, 4, alpha=0.005)),
]


def endings(world, trial, count):
    """Each decision's share, and the mean jobs."""
    generator = np.random.default_rng(1)
    decisions, jobs = zip(*(trial.run(*trial.draw(world, generator)) for _ in range(count)), strict=True)
    return Counter({each: times / count for (each,), times in Counter(map(tuple, decisions)).items()}), np.mean(jobs)


def comparisons(spread):
    """What is compared, its forecast, its measured value, and how far apart the two may be."""
    cases = [*DECISIONS, *VERDICTS]
    counts = [500] * len(DECISIONS) + [1000] * len(VERDICTS)
    for (world, trial), (shares, jobs) in zip(cases, spread(endings, *zip(*cases, strict=True), counts), strict=True):
        name, model = f"{world.name}; {trial.label}", AcceptanceModel(*world.model)
        size, boundary = Size(trial.tasks, trial.repetitions), Boundary(trial.alpha, trial.looks)
        if trial.about is None:
            yield name, method_for("sign_flip").power(model, size, world.effect, boundary), shares[BETTER], 0.04
            continue
        ending = forecast(
            Truth(model, world.effect, bill=world.bill), size, trial.about, boundary, Rule(MARGIN, SAVING)
        )
        yield from ((f"{name}; {each.reason}", chance, shares[each], 0.06) for each, chance in ending.chances.items())
        yield f"{name}; jobs", ending.treatment_jobs + ending.control_jobs, jobs, 0.04 * jobs

    method, how = method_for("sign_flip"), {"binary": False, "scale": "difference", "alpha": 0.05, "kind": "amount"}
    trials = np.random.default_rng(1).normal(-0.7, 1, (400, 26))
    wins = [method.estimate([([9], [9 + each]) for each in trial], **how).interval[1] < 0 for trial in trials]
    power = PowerCurve(method, MeasuredModel(1, skewed=True), 1, Boundary(0.05)).power(26, 0.7)
    yield "an amount; 26 x 1", power, np.mean(wins), 0.06


def calibrate(trials, spread, each):
    print("| | forecast | measured |\n|---|--:|--:|")
    for name, expected, measured, most in comparisons(spread):
        print(f"| {name} | {expected:.3f} | {measured:.3f} |")
        if abs(expected - measured) > most:
            yield f"{name}: forecast {expected:.3f}, measured {measured:.3f}"
    print()
