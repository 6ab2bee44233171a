"""What a design of a given size can detect, how it is likely to end, and what it costs."""

from dataclasses import asdict, dataclass, replace

from twoarm.findings import Finding, Refused
from twoarm.money import to_micro, to_usd
from twoarm.planning.answer import Prospect, Sized
from twoarm.planning.question import Question
from twoarm.planning.terms import Terms
from twoarm.plans.power_check import measured_model
from twoarm.stats.decision import USUAL_RULE
from twoarm.stats.fitting import Spread
from twoarm.stats.looks import MOST_LOOKS, Boundary, Size, look_sizes
from twoarm.stats.methods import Method, method_for
from twoarm.stats.models import MOST_TASKS, AcceptanceModel, CostModel, Model
from twoarm.stats.power import PowerCurve
from twoarm.stats.rounding import three_digits
from twoarm.study.outcomes import Outcome

# Looks may cost this much of the chance of a right decision, where they save a larger share of the jobs.
_PRICE_OF_LOOKS = 0.05


@dataclass(frozen=True)
class Sizing:
    """A question with its assumptions settled. They are rounded as printed, so `register` finds the same power."""

    question: Question
    outcome: Outcome
    terms: Terms
    assumed: AcceptanceModel | Spread
    costs: CostModel
    job_cost: float | None

    @property
    def method(self) -> Method:
        if method := method_for(self.terms.test, about=self.terms.about):
            return method
        raise Refused(Finding("invalid_value", f"The test {self.terms.test} cannot speak of {self.terms.about}."))

    def model(self, repetitions: int) -> Model:
        if isinstance(self.assumed, AcceptanceModel):
            return self.assumed
        sd = self.question.sd or three_digits(self.assumed.sd(repetitions))
        return measured_model(self.outcome, sd)

    def assumptions(self, repetitions: int) -> dict[str, float]:
        model = self.model(repetitions)
        return asdict(model) if isinstance(model, AcceptanceModel) else {"sd": model.sd}

    def boundary(self, looks: int) -> Boundary:
        return Boundary(self.terms.alpha, looks, self.terms.treatments)

    def curve(self, repetitions: int, looks: int) -> PowerCurve:
        return PowerCurve(self.method, self.model(repetitions), repetitions, self.boundary(looks))

    def fewest_tasks(self, repetitions: int, looks: int) -> int:
        return self.method.fewest_tasks(self.boundary(looks).last_alpha, repetitions)

    def can_look(self, tasks: int | None, repetitions: int, looks: int) -> bool:
        return look_sizes(tasks or MOST_TASKS, repetitions, looks, self.terms.about) is not None

    def cost(self, tasks: int, repetitions: int) -> float | None:
        jobs = (1 + self.terms.treatments) * tasks * repetitions
        return None if self.job_cost is None else to_usd(jobs * to_micro(self.job_cost))

    def sized(self, tasks: int | None, repetitions: int, looks: int) -> Sized:
        if tasks is None:
            return Sized(None, repetitions, looks)
        endings = self._prospects(Size(tasks, repetitions), looks)
        return Sized(tasks, repetitions, looks, cost_usd=self.cost(tasks, repetitions), prospects=endings)

    def with_best_looks(self, tasks: int, repetitions: int) -> Sized | None:
        """With the looks asked for, or else those that decide most for a job. None if it can give no verdict."""
        asked = self.question.looks or (None if self.terms.test == "score" else 1)
        designs = [
            self.sized(tasks, repetitions, looks)
            for looks in ([asked] if asked else range(1, MOST_LOOKS + 1))
            if self.can_look(tasks, repetitions, looks) and tasks >= self.fewest_tasks(repetitions, looks)
        ]
        if len(designs) < 2:
            return next(iter(designs), None)
        good = max(design.right for design in designs) - _PRICE_OF_LOOKS
        return max((design for design in designs if design.right >= good), key=lambda each: each.right / each.jobs)

    def with_power(self, design: Sized) -> Sized:
        """Apart from `sized`, since the search for the detectable effect is slow."""
        if design.tasks is None:
            return design
        curve, effect = self.curve(design.repetitions, design.looks), self.question.effect
        power = None if effect is None else round(curve.power(design.tasks, effect), 5)
        return replace(design, mde=curve.detectable_effect(design.tasks, self.question.power), power=power)

    def _prospects(self, size: Size, looks: int) -> list[Prospect]:
        """Under no effect, the saving alone and the effect alone, or the one truth that was asked about.

        They are always those of the score test.
        """
        model, rule = self.assumed, self.terms.rule
        if not isinstance(model, AcceptanceModel) or self.question.test == "sign_flip":
            return []
        from twoarm.stats.forecast import Truth, forecast

        stated = rule or USUAL_RULE
        gain = self.question.effect or min(stated.margin, round(1 - model.control_rate, 12))
        truths, prospects = [(0.0, 0.0), *([(0.0, -rule.saving)] if rule else []), (gain, 0.0)], []
        if cheaper := self.question.cheaper:
            truths = [(0.0 - (self.question.loss or 0), -cheaper)]
        for effect, bill in truths:
            found = forecast(Truth(model, effect, self.costs, bill), size, self.terms.about, self.boundary(looks), rule)
            chances = {str(decision.reason): chance for decision, chance in found.chances.items()}
            right = sum(chance for each, chance in found.chances.items() if stated.is_right(each, effect, bill))
            treated = self.terms.treatments * found.treatment_jobs
            cost = self.job_cost and round(self.job_cost * (found.control_jobs + treated * (1 + bill)), 6)
            chances["undecided"] = round(1 - sum(chances.values()), 5) + 0.0
            jobs = round(found.control_jobs + treated, 1)
            prospects.append(Prospect(effect, bill, chances, round(right, 5), jobs, cost))
        return prospects
