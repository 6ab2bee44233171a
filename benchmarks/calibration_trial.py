"""A registered trial run in memory, by twoarm's own order, stopping rule and analysis."""

from dataclasses import dataclass
from functools import cached_property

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

ALPHA, MARGIN, SAVING = 0.05, 0.1, 0.2
CEILING_USD = 1_000_000


@dataclass(frozen=True)
class Trial:
    """`about` is None for the sign-flip test, which has a verdict and no decision."""

    about: str | None
    tasks: int
    repetitions: int
    looks: int = 1
    treatments: int = 1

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
            "analysis": {"test": "sign_flip", "alpha": ALPHA},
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
