"""Jobs' results where the truth is known: `power`'s model of acceptance, and lognormal costs."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

CONTROL_RATE, REPEATABILITY, ARM_CORRELATION = 0.5, 0.7, 0.8
TASK_SD, ARM_SD, RUN_SD = 0.55, 0.25, 0.40
# For these_tasks, how near the drawn tasks' own effect must be to the stated one.
OWN_EFFECT = 0.002
SCORES = np.linspace(-6, 6, 2401)


@dataclass(frozen=True)
class World:
    """Every treatment changes acceptance by `effect`, and the bill by the share `bill`."""

    name: str
    effect: float
    bill: float = 0.0

    def draw(self, generator, arms, tasks, repetitions, own_effect):
        """Acceptance and costs, each by arm, task and repetition."""
        shape = arms, tasks, repetitions
        accepted = generator.random(shape) < self.rates(generator, arms, tasks, own_effect)[:, :, None]
        return accepted.astype(float), self.costs(generator, shape)

    def rates(self, generator, arms, tasks, own_effect):
        if not own_effect:
            scores = generator.standard_normal(tasks)
            return np.vstack([rates_at(scores, CONTROL_RATE), self.treated(generator, np.tile(scores, (arms - 1, 1)))])
        while True:
            scores = generator.standard_normal((16, tasks))
            control, first = rates_at(scores, CONTROL_RATE), self.treated(generator, scores)
            for near in self.near(first, control)[:1]:
                others = self.treated(generator, np.tile(scores[near], (64 * (arms - 2), 1)))
                if len(kept := self.near(others, control[near])[: arms - 2]) == arms - 2:
                    return np.vstack([control[near], first[near], others[kept]])

    def treated(self, generator, scores):
        own = np.sqrt(1 - ARM_CORRELATION**2) * generator.standard_normal(scores.shape)
        return rates_at(ARM_CORRELATION * scores + own, CONTROL_RATE + self.effect)

    def near(self, treated, control):
        return np.flatnonzero(abs((treated - control).mean(axis=1) - self.effect) <= OWN_EFFECT)

    def costs(self, generator, shape):
        arms, tasks, _ = shape
        parts = [(TASK_SD, (1, tasks, 1)), (ARM_SD, (arms, tasks, 1)), (RUN_SD, shape)]
        costs = np.exp(sum(generator.normal(0, sd, size) for sd, size in parts))
        costs[1:] *= 1 + self.bill
        return costs


class FewCostMuch(World):
    """One task in ten costs four times as much, and the rest a third less."""

    def costs(self, generator, shape):
        costs = super().costs(generator, shape)
        costs[1:] *= np.where(generator.random((shape[0] - 1, shape[1], 1)) < 0.1, 4, 2 / 3)
        return costs


class FewLoseMuch(World):
    """The whole loss comes from tasks that go from always passing to never. The rest do not change."""

    def rates(self, generator, arms, tasks, own_effect):
        control = rates_at(generator.standard_normal(tasks), CONTROL_RATE)
        loses = generator.random(tasks) < -self.effect
        return np.array([np.where(loses, 1, control), *[np.where(loses, 0, control)] * (arms - 1)])


def rates_at(scores, mean):
    return np.interp(scores, SCORES, beta_quantiles(mean))


@cache
def beta_quantiles(mean):
    concentration = 1 / REPEATABILITY - 1
    return special.betaincinv(mean * concentration, (1 - mean) * concentration, special.ndtr(SCORES))
