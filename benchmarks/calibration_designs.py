"""The designs on which the tests are calibrated. Most follow other models than the one that power assumes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import optimize, special

SAME_RATES = [(0.05, 0.05), (0.5, 0.5), (0.95, 0.95)]
OTHER_RATES = [(0.05, 0.25), (0.5, 0.7), (0.75, 0.95), (0.85, 0.95)]


@dataclass(frozen=True)
class Design:
    """`draw(generator, tasks, repetitions)` gives values by arm, task and repetition; NaN is a job that never ran."""

    family: str
    detail: str
    tasks: int
    repetitions: int
    draw: Callable
    truth: float
    binary: bool = True
    ratio: bool = False
    exchangeable: bool = False
    known_limit: bool = False
    about: str = "similar_tasks"

    @property
    def label(self):
        return f"{self.family}; {self.detail}; {self.tasks} x {self.repetitions}"


def correlated_normals(generator, tasks):
    first, other = generator.standard_normal((2, tasks))
    return first, 0.8 * first + 0.6 * other


def beta_rates(generator, tasks, rates, repeatability=0.7):
    """The power model."""
    concentration = 1 / repeatability - 1
    return [
        special.betaincinv(rate * concentration, (1 - rate) * concentration, special.ndtr(scores))
        for rate, scores in zip(rates, correlated_normals(generator, tasks), strict=True)
    ]


@cache
def logit_centre(rate):
    scores = special.ndtri((np.arange(100_000) + 0.5) / 100_000)
    return optimize.brentq(lambda centre: special.expit(centre + 2 * scores).mean() - rate, -20, 20)


def logistic_rates(generator, tasks, rates):
    """Each task has one difficulty, and the treatment shifts every task's log odds alike."""
    ease = 2 * generator.standard_normal(tasks)
    return [special.expit(logit_centre(rate) + ease) for rate in rates]


def equal_rates(generator, tasks, rates):
    return [np.full(tasks, rate) for rate in rates]


def few_lose_much(generator, tasks):
    """One task in ten goes from always passing to never, and the rest gain a ninth: no change on average."""
    loses = generator.random(tasks) < 0.1
    return [np.where(loses, 1, 8 / 9), np.where(loses, 0, 1)]


def accepted(generator, tasks, repetitions, task_rates):
    rates = np.array(task_rates(generator, tasks))
    return (generator.random((2, tasks, repetitions)) < rates[:, :, None]).astype(float)


def cut_by_ceiling(generator, values, job_costs, ceiling):
    """Pairs run round by round, the leading arm alternating. One is complete if its second job could still launch."""
    _, tasks, repetitions = values.shape
    in_order = job_costs.transpose(0, 2, 1).reshape(2, -1)
    pairs = np.arange(tasks * repetitions)
    second = in_order[(pairs + generator.integers(2)) % 2, pairs]
    complete = np.cumsum(in_order.sum(axis=0)) - second < ceiling
    # With fewer than two tasks there is no interval to judge.
    complete[:2] = True
    return np.where(complete.reshape(repetitions, tasks).T, values, np.nan)


def accepted_until_ceiling(generator, tasks, repetitions, task_rates):
    """Failures cost twice as much as passes, so where the money ends depends on the results."""
    values = accepted(generator, tasks, repetitions, task_rates)
    job_costs = (2 - values) * generator.lognormal(0, 0.7, (1, tasks, 1))
    return cut_by_ceiling(generator, values, job_costs, ceiling=2.2 * tasks * repetitions)


def costs(generator, tasks, repetitions, factor):
    """Lognormal: the dearest of 20 tasks costs some 40 times the cheapest, and runs of one task vary by half."""
    usual = generator.lognormal(0, 1, (1, tasks, 1))
    return usual * generator.lognormal(0, 0.5, (2, tasks, repetitions)) * np.array([1, factor])[:, None, None]


def costs_until_ceiling(generator, tasks, repetitions, factor):
    values = costs(generator, tasks, repetitions, factor)
    return cut_by_ceiling(generator, values, values, ceiling=2.2 * tasks * repetitions)


def few_cost_much(generator, tasks, repetitions):
    """One task in ten costs four times as much, and the rest a third less: the same bill on average."""
    values = costs(generator, tasks, repetitions, factor=1)
    values[1] *= np.where(generator.random((tasks, 1)) < 0.1, 4, 2 / 3)
    return values


def one_control_run(generator, tasks, repetitions, draw):
    """Only a table made elsewhere can have this: a registered trial counts complete pairs."""
    values = draw(generator, tasks, repetitions)
    values[0, :, 1:] = np.nan
    return values


def acceptance_designs() -> Iterator[Design]:
    for family, model, outcome, sizes in [
        ("Beta rates (the power model)", beta_rates, accepted, [(7, 3), (10, 5), (20, 3), (20, 5), (100, 3), (500, 1)]),
        ("Logistic difficulty", logistic_rates, accepted, [(7, 3), (10, 4), (20, 1), (20, 3), (50, 2), (100, 3)]),
        ("One rate for all tasks", equal_rates, accepted, [(7, 3), (20, 1), (20, 3), (20, 5)]),
        ("Cut by the ceiling", logistic_rates, accepted_until_ceiling, [(7, 5), (20, 3), (50, 1)]),
    ]:
        for rates in SAME_RATES + OTHER_RATES:
            draw = partial(outcome, task_rates=partial(model, rates=rates))
            truth = rates[1] - rates[0]
            for size in sizes:
                yield Design(family, f"{rates[0]} to {rates[1]}", *size, draw, truth, exchangeable=truth == 0)
    for tasks in (10, 20, 100):
        draw = partial(accepted, task_rates=few_lose_much)
        yield Design(f"Limit: a few lose much, {tasks} x 5", "no net change", tasks, 5, draw, 0, known_limit=True)
    for tasks in (7, 10, 20):
        # Nearly every task is always or never solved, so about one in five carries the whole gain.
        draw = partial(accepted, task_rates=partial(beta_rates, rates=(0.75, 0.95), repeatability=0.9))
        yield Design(f"Limit: a few gain much, {tasks} x 5", "0.75 to 0.95", tasks, 5, draw, 0.2, known_limit=True)


def cost_designs() -> Iterator[Design]:
    mean_cost = math.exp((1 + 0.5**2) / 2)
    for factor in (1, 0.7):
        draw, detail = partial(costs, factor=factor), f"x {factor}"
        design = partial(Design, draw=draw, binary=False, exchangeable=factor == 1)
        for size in [(7, 3), (20, 1), (20, 5), (100, 3), (500, 1)]:
            yield design("Skewed cost, ratio", detail, *size, truth=factor - 1, ratio=True)
            family = "Skewed cost, dollars, " + ("no effect" if factor == 1 else "30% saved")
            yield design(family, detail, *size, truth=(factor - 1) * mean_cost)
        draw = partial(costs_until_ceiling, factor=factor)
        for size in [(7, 5), (20, 3), (50, 1)]:
            yield design(
                "Skewed cost, ratio, cut by the ceiling", detail, *size, draw=draw, truth=factor - 1, ratio=True
            )


def unchanged_bill_designs() -> Iterator[Design]:
    design = partial(Design, truth=0, binary=False)
    draw = partial(costs_until_ceiling, factor=1)
    for size in [(7, 5), (20, 3), (50, 1)]:
        yield design("Skewed cost, dollars, no effect", "cut by the ceiling", *size, draw, exchangeable=True)
    for tasks in (20, 100):
        family = f"A few cost much, in dollars, {tasks} x 3"
        yield design(family, "no net change", tasks, 3, few_cost_much)


def unequal_designs() -> Iterator[Design]:
    for name, draw, ratio in [
        ("acceptance", partial(accepted, task_rates=partial(logistic_rates, rates=(0.9, 0.9))), False),
        ("cost ratio", partial(costs, factor=1), True),
    ]:
        family, uneven = (
            f"{'' if ratio else 'Limit: '}1 run against 5, {name}, 50 tasks",
            partial(one_control_run, draw=draw),
        )
        yield Design(family, "no effect", 50, 5, uneven, 0, binary=not ratio, ratio=ratio, known_limit=not ratio)


def score_designs() -> Iterator[Design]:
    """Those for the score test and the bill alone."""
    draw = partial(accepted, task_rates=partial(beta_rates, rates=(0.5, 0.5)))
    family = "Limit: these_tasks, read as similar_tasks, 40 x 3"
    yield Design(family, "no effect", 40, 3, draw, 0, known_limit=True, about="these_tasks")
    for tasks in (7, 20, 40, 100):
        yield Design("The bill, skewed costs", "x 0.7", tasks, 3, partial(costs, factor=0.7), -0.3, binary=False)
        yield Design(
            f"A few cost much, the bill, {tasks} x 3", "no net change", tasks, 3, few_cost_much, 0, binary=False
        )
