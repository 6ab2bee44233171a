"""Registered trials run in memory, by twoarm's own order, stopping rule and analysis, where the truth is known."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from twoarm.analysis.decision import decision_of, going_on
from twoarm.analysis.observations import Observation
from twoarm.analysis.verdict import Evidence, primary_of
from twoarm.core.money import to_micro
from twoarm.stats.decision_table import BETTER, UNDECIDED, WORSE
from twoarm.stats.methods import method_for
from twoarm.study.outcomes import ACCEPTANCE
from twoarm.study.suite import Registration
from twoarm.trial.events import Launch, Look, Recorded
from twoarm.trial.plan import RegisteredPlan, registered_order
from twoarm.trial.stopping import Progress

MARGIN, SAVING = 0.1, 0.2
CEILING_USD = 1_000_000
# The control's rate, the repeatability and the arms' correlation.
DEFAULT, ALIKE = (0.5, 0.7, 0.8), (0.55, 0.85, 0.98)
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
    model: tuple[float, float, float] = DEFAULT

    def draw(self, generator, arms, tasks, repetitions, own_effect):
        """Acceptance and costs, each by arm, task and repetition. With `own_effect`, these tasks have the truth."""
        shape = arms, tasks, repetitions
        accepted = generator.random(shape) < self.rates(generator, arms, tasks, own_effect)[:, :, None]
        usual = self.usual_costs(generator, arms, tasks)
        if own_effect:
            usual /= usual.mean(axis=1, keepdims=True)
        usual[1:] *= 1 + self.bill
        return accepted.astype(float), usual * self.luck(generator, shape)

    def rates(self, generator, arms, tasks, own_effect):
        if not own_effect:
            scores = generator.standard_normal(tasks)
            return np.vstack([self.rates_at(scores), self.treated(generator, np.tile(scores, (arms - 1, 1)))])
        while True:
            scores = generator.standard_normal((16, tasks))
            control, first = self.rates_at(scores), self.treated(generator, scores)
            for near in self.near(first, control)[:1]:
                others = self.treated(generator, np.tile(scores[near], (64 * (arms - 2), 1)))
                if len(kept := self.near(others, control[near])[: arms - 2]) == arms - 2:
                    return np.vstack([control[near], first[near], others[kept]])

    def treated(self, generator, scores):
        correlation = self.model[2]
        own = np.sqrt(1 - correlation**2) * generator.standard_normal(scores.shape)
        return self.rates_at(correlation * scores + own, self.effect)

    def rates_at(self, scores, effect=0):
        return np.interp(scores, SCORES, beta_quantiles(self.model[0] + effect, self.model[1]))

    def near(self, treated, control):
        return np.flatnonzero(abs((treated - control).mean(axis=1) - self.effect) <= OWN_EFFECT)

    def usual_costs(self, generator, arms, tasks):
        return generator.lognormal(0, TASK_SD, (1, tasks, 1)) * generator.lognormal(0, ARM_SD, (arms, tasks, 1))

    def luck(self, generator, shape):
        return generator.lognormal(-(RUN_SD**2) / 2, RUN_SD, shape)


@dataclass(frozen=True)
class FewCostMuch(World):
    """In a treatment, a `share` of the tasks cost `factor` times as much, and the rest less: the bill is the same."""

    share: float = 0.1
    factor: float = 4

    def usual_costs(self, generator, arms, tasks):
        usual, rest = super().usual_costs(generator, arms, tasks), (1 - self.share * self.factor) / (1 - self.share)
        usual[1:] *= np.where(generator.random((arms - 1, tasks, 1)) < self.share, self.factor, rest)
        return usual


class FewRunAway(World):
    """In a treatment, 3% of the jobs cost ten mean jobs, and the rest less: the bill is the same."""

    def draw(self, generator, arms, tasks, repetitions, own_effect):
        accepted, costs = super().draw(generator, arms, tasks, repetitions, own_effect)
        mean = (1 + self.bill) * (1 if own_effect else np.exp((TASK_SD**2 + ARM_SD**2) / 2))
        costs[1:] = np.where(generator.random(costs[1:].shape) < 0.03, 10 * mean, costs[1:] * 0.7 / 0.97)
        return accepted, costs


class FewLoseMuch(World):
    """The whole loss comes from tasks that go from always passing to never. The rest do not change."""

    def rates(self, generator, arms, tasks, own_effect):
        control = self.rates_at(generator.standard_normal(tasks))
        loses = generator.random(tasks) < -self.effect
        return np.array([np.where(loses, 1, control), *[np.where(loses, 0, control)] * (arms - 1)])


@cache
def beta_quantiles(mean, repeatability):
    concentration = 1 / repeatability - 1
    return special.betaincinv(mean * concentration, (1 - mean) * concentration, special.ndtr(SCORES))


@dataclass(frozen=True)
class Trial:
    """`about` is None for the sign-flip test, which has a verdict and no decision."""

    about: str | None
    tasks: int
    repetitions: int
    looks: int = 1
    treatments: int = 1
    alpha: float = 0.05

    @property
    def label(self):
        looks = f", {self.looks} looks" if self.looks > 1 else ""
        treatments = f", {self.treatments} treatments" if self.treatments > 1 else ""
        return f"{self.about or 'sign_flip'}, {self.tasks} x {self.repetitions}{looks}{treatments}"

    @cached_property
    def plan(self):
        tasks, arms = [str(task) for task in range(self.tasks)], tuple(map(str, range(1 + self.treatments)))
        written = {
            "strata": [{"id": "all", "tasks": tasks}],
            "outcomes": [{"id": "acceptance", "role": "primary"}],
            "acceptance": {"gates": ["acceptance_tests"]},
            "analysis": {"test": "sign_flip", "alpha": self.alpha},
            "mde": {"effect": MARGIN},
            "run_order": {"seed": 1},
            "stopping": {
                "repetitions": self.repetitions,
                "budget_ceiling_usd": CEILING_USD,
                "interim_analysis": {"looks": self.looks} if self.looks > 1 else "none",
            },
        }
        if self.about:
            written["analysis"] |= {"test": "score", "about": self.about}
            written["decision"] = {"margin": MARGIN, "saving": SAVING}
        registration = Registration.model_validate(written)
        return RegisteredPlan(
            suite="calibration",
            version=1,
            arms=arms,
            order=registered_order(registration, arms),
            caps=dict.fromkeys(tasks, 0),
            ceiling=to_micro(CEILING_USD),
            registration=registration,
            written=written,
            registration_digest="",
            outcomes=(ACCEPTANCE,),
            judges={},
            method=method_for(registration.analysis.test, about=registration.analysis.about),
        )

    def draw(self, world, generator):
        return world.draw(generator, 1 + self.treatments, self.tasks, self.repetitions, self.about == "these_tasks")

    def run(self, accepted, costs):
        """Each treatment's decision, and the number of jobs that ran."""
        plan, accepted, costs = self.plan, accepted.tolist(), costs.tolist()
        progress, seen = Progress(plan), {}
        while True:
            while job := progress.next_job():
                name, arm, task, run = job.id, int(job.variant), int(job.task), job.repetition - 1
                values = {"acceptance": accepted[arm][task][run], "spend": costs[arm][task][run]}
                seen[name] = Observation(job.task, job.variant, job.repetition, job.stratum, values)
                # The ceiling is out of reach, so what it is charged plays no part.
                progress.apply(Launch(name, 1, 0))
                progress.apply(Recorded(name, 1, "", 0, 0))
            if progress.finished:
                return [ending_of(Evidence(plan, progress, seen, arm)) for arm in plan.treatments], len(seen)
            progress.apply(Look(progress.look, going_on(plan, progress, seen, progress.look)))


def ending_of(evidence):
    if rule := evidence.plan.rule:
        return decision_of(evidence, rule)
    return {"favourable": BETTER, "unfavourable": WORSE, "inconclusive": UNDECIDED}[primary_of(evidence).verdict]
