"""How a trial with the score test is likely to end under a supposed truth, and how much of it runs."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from twoarm.stats.decision import Basis, Decision, Rule, table
from twoarm.stats.looks import Boundary, Size, look_sizes
from twoarm.stats.models import DEFAULT_COSTS, AcceptanceModel, CostModel
from twoarm.stats.simulated_acceptance import acceptance_looks, control_rates
from twoarm.stats.simulated_bill import bill_looks
from twoarm.stats.simulation import TRIALS


@dataclass(frozen=True)
class Truth:
    """`effect` is the change in acceptance, and `bill` the relative change in the bill."""

    model: AcceptanceModel
    effect: float
    costs: CostModel = DEFAULT_COSTS
    bill: float = 0.0


@dataclass(frozen=True)
class Forecast:
    """For one treatment: each decision's chance, and the expected jobs of its arm and of the control.

    The control runs until every treatment has stopped. They are taken to do so independently, which counts a few too
    many of its jobs.
    """

    chances: dict[Decision, float]
    treatment_jobs: float
    control_jobs: float


def forecast(truth: Truth, size: Size, about: str, boundary: Boundary, rule: Rule | None) -> Forecast:
    """The looks must fit the size."""
    sizes = tuple(look_sizes(*size, boundary.looks, about) or ())
    alphas = tuple(boundary.alpha_at(look + 1) for look in range(boundary.looks))
    acceptance = list(acceptance_looks(truth.model, truth.effect, about, sizes, alphas))
    # With no rule, no row reads the bill.
    bills = bill_looks(truth.costs, truth.bill, about, sizes, alphas) if rule else acceptance
    going, ended = np.ones(TRIALS, dtype=np.bool_), Counter[Decision]()
    treatment_jobs, control_jobs, done = 0.0, 0.0, 0
    rates = control_rates(truth.model, sizes)
    for (tasks, repetitions), accepted, bill, rate in zip(sizes, acceptance, bills, rates, strict=True):
        share, added = float(going.mean()), tasks * repetitions - done
        treatment_jobs += share * added
        control_jobs += (1 - (1 - share) ** boundary.treatments) * added
        done += added
        for decision, fits in table(rule, accepted, bill, bill, Basis(rate, done)):
            ended[decision] += int(np.count_nonzero(going & fits))
            going &= ~fits
    return Forecast({decision: count / TRIALS for decision, count in ended.items()}, treatment_jobs, control_jobs)
