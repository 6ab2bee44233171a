"""Designs by size: what each can detect, what a budget buys, and which is worth its money."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from twoarm.analysis.power.answer import Design, OperatingCharacteristics, Recommendation
from twoarm.analysis.power.question import Question, Terms
from twoarm.core.errors import Finding, Refused, counted
from twoarm.core.money import dollars, to_micro, to_usd
from twoarm.stats.decision_table import DEFAULT_RULE
from twoarm.stats.fitting import Spread
from twoarm.stats.looks import MAX_LOOKS, Boundary, Size, look_sizes
from twoarm.stats.methods import Method, method_for
from twoarm.stats.models import MAX_TASKS, AcceptanceModel, CostModel, Model
from twoarm.stats.power import PowerCurve, three_digits
from twoarm.study.fields import MAX_JOBS
from twoarm.study.outcomes import Outcome
from twoarm.trial.power_check import measured_model

# Looks may cost this much of the chance of a right decision, where they save a larger share of the jobs.
_PRICE_OF_LOOKS = 0.05
_REPETITIONS = {"sign_flip": (1, 2, 3, 5, 10), "score": (1, 2, 3, 4, 5, 6, 10)}
# Designs whose chances of a right decision are this close count as equally good.
_AS_GOOD = 0.02
# Chances of a right decision: from the first a design is good, and under the second it is likely to stay undecided.
GOOD_CHANCE, MIN_CHANCE = 0.8, 0.5
# Few changes gain more than this in acceptance.
RARE_EFFECT = 0.2
_TASKS = (
    *range(10, 100, 10),
    *range(100, 500, 25),
    *(each * 10**digits for digits in (2, 3, 4) for each in (5, 7, 10)),
)
_MORE_REPETITIONS = (2, 3, 4, 5, 10, 15, 20)


@dataclass(frozen=True)
class Sizing:
    """A question with its assumptions settled. They are rounded as printed, so `register` finds the same power."""

    question: Question
    outcome: Outcome
    terms: Terms
    assumed: AcceptanceModel | Spread
    costs: CostModel
    job_cost: float | None
    truths: Sequence[tuple[float, float]] = ()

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
        return look_sizes(tasks or MAX_TASKS, repetitions, looks, self.terms.about) is not None

    def cost(self, tasks: int, repetitions: int) -> float | None:
        jobs = (1 + self.terms.treatments) * tasks * repetitions
        return None if self.job_cost is None else to_usd(jobs * to_micro(self.job_cost))

    def sized(self, tasks: int | None, repetitions: int, looks: int) -> Design:
        if tasks is None:
            return Design(None, repetitions, looks)
        endings = [self._under(*truth, Size(tasks, repetitions), looks) for truth in self._truths()]
        return Design(tasks, repetitions, looks, cost_usd=self.cost(tasks, repetitions), prospects=endings)

    def with_best_looks(self, tasks: int, repetitions: int) -> Design | None:
        """The design with the looks asked for, or else those that decide most for a job. None if no verdict can be."""
        asked = self.question.looks or (None if self.terms.test == "score" else 1)
        designs = [
            self.sized(tasks, repetitions, looks)
            for looks in ([asked] if asked else range(1, MAX_LOOKS + 1))
            if self.can_look(tasks, repetitions, looks) and tasks >= self.fewest_tasks(repetitions, looks)
        ]
        if len(designs) < 2:
            return next(iter(designs), None)
        good = max(design.right for design in designs) - _PRICE_OF_LOOKS
        return max((design for design in designs if design.right >= good), key=lambda each: each.right / each.jobs)

    def with_power(self, design: Design) -> Design:
        """The design with its power and detectable effect. Apart from `sized`, since that search is slow."""
        if design.tasks is None:
            return design
        curve, effect = self.curve(design.repetitions, design.looks), self.question.effect
        power = None if effect is None else round(curve.power(design.tasks, effect), 5)
        return replace(design, mde=curve.detectable_effect(design.tasks, self.question.power), power=power)

    def _truths(self) -> Sequence[tuple[float, float]]:
        """Changes in acceptance and in the bill: none, the saving alone and the gain alone, or those asked about."""
        model, rule, question = self.assumed, self.terms.rule, self.question
        if not isinstance(model, AcceptanceModel) or question.test == "sign_flip":
            return []
        if question.cheaper:
            return [(0.0 - (question.loss or 0), -question.cheaper)]
        gain = question.effect or min((rule or DEFAULT_RULE).margin, round(1 - model.control_rate, 12))
        return self.truths or [(0.0, 0.0), *([(0.0, -rule.saving)] if rule else []), (gain, 0.0)]

    def _under(self, effect: float, bill: float, size: Size, looks: int) -> OperatingCharacteristics:
        """How the design ends under one truth, always by the score test."""
        from twoarm.stats.simulation import Truth, forecast

        assert isinstance(self.assumed, AcceptanceModel)
        truth, rule = Truth(self.assumed, effect, self.costs, bill), self.terms.rule
        ending = forecast(truth, size, self.terms.about, self.boundary(looks), rule)
        chances = {str(decision.reason): chance for decision, chance in ending.chances.items()}
        chances["undecided"] = round(1 - sum(chances.values()), 5) + 0.0
        right = sum(
            chance for each, chance in ending.chances.items() if (rule or DEFAULT_RULE).is_right(each, effect, bill)
        )
        treated = self.terms.treatments * ending.treatment_jobs
        cost = self.job_cost and round(self.job_cost * (ending.control_jobs + treated * (1 + bill)), 6)
        jobs = round(ending.control_jobs + treated, 1)
        return OperatingCharacteristics(effect, bill, chances, round(right, 5), jobs, cost)


@dataclass(frozen=True)
class Budget:
    """The designs that some dollars buy."""

    sizing: Sizing
    usd: float
    least_repetitions: int

    def designs(self, most_tasks: int | None) -> list[Design]:
        """The most tasks that it buys at each number of repetitions, best first, each with what it can detect."""
        if not (options := list(self.options(most_tasks))):
            raise Refused(self._too_little(most_tasks))
        designs = [self.sizing.with_power(design) for design in options]
        if self.sizing.terms.test == "score":
            return ranked(designs)
        return sorted(designs, key=lambda each: (-(each.power or 0), each.mde or math.inf, each.cost_usd))

    def with_more_tasks(self, best: Design) -> Design | None:
        """The best that it would buy from any number of tasks; or, if that is no gain, `best` with twice as many."""
        if self.sizing.terms.test != "score" or best.tasks is None or best.right > 1 - _AS_GOOD:
            return None
        fewest_repetitions = next(self.options(None))
        if (fewest_repetitions.tasks or 0) > best.tasks and fewest_repetitions.right > best.right + _AS_GOOD:
            return self.sizing.with_power(fewest_repetitions)
        if 2 * best.tasks > MAX_TASKS:
            return None
        return self.sizing.with_power(self.sizing.sized(2 * best.tasks, best.repetitions, best.looks))

    def options(self, most_tasks: int | None) -> Iterator[Design]:
        """A design for each number of repetitions that could give a verdict, the fewest first."""
        for repetitions in self._repetitions():
            if (tasks := self._tasks(repetitions, most_tasks)) and (
                design := self.sizing.with_best_looks(tasks, repetitions)
            ):
                yield design

    def _repetitions(self) -> list[int]:
        question, least = self.sizing.question, self.least_repetitions
        if question.repetitions:
            return [question.repetitions]
        usual = [max(repetitions, least) for repetitions in _REPETITIONS[self.sizing.terms.test]]
        looks = question.looks or 1
        return sorted({each if self.sizing.can_look(None, each, looks) else each + -each % looks for each in usual})

    def _tasks(self, repetitions: int, most_tasks: int | None) -> int:
        job_cost = to_micro(self.sizing.job_cost or 0)
        if not job_cost:
            cause = "The pilot reports no cost. Give" if self.sizing.question.pilot else "Give --from a pilot, or"
            raise Refused(Finding("missing_option", f"--budget needs the cost of one job. {cause} --job-cost USD."))
        blocks = min(to_micro(self.usd) // job_cost, MAX_JOBS) // (1 + self.sizing.terms.treatments)
        return min(blocks // repetitions, most_tasks or MAX_TASKS)

    def _too_little(self, most_tasks: int | None) -> Finding:
        sizing, repetitions, looks = self.sizing, self._repetitions()[0], self.sizing.question.looks or 1
        fewest = max(sizing.fewest_tasks(repetitions, looks), looks if repetitions == 1 else 1)
        allowed = self._tasks(repetitions, most_tasks)
        bound = "--tasks allows" if sizing.question.tasks else "the study has"
        bound = bound if allowed == most_tasks else "--budget allows"
        message = (
            f"A verdict at alpha {sizing.terms.alpha:g} needs {counted(fewest, 'task')} or more, and {bound} "
            f"{allowed}. {counted(fewest, 'task')} would cost {dollars(sizing.cost(fewest, repetitions) or 0)}."
        )
        return Finding("cannot_reject", message)


def ranked(designs: Sequence[Design]) -> list[Design]:
    """The likeliest to decide rightly first. Of those nearly as likely, the one with most tasks, then fewest jobs."""
    good = max(design.right for design in designs) - _AS_GOOD
    return sorted(designs, key=lambda design: (-min(design.right, good), -(design.tasks or 0), design.jobs))


def recommendation(
    sizing: Sizing, design: Design, least_repetitions: int, ceiling: float | None, rough_pilot: bool, decides: bool
) -> Recommendation:
    """Whether to run the design. A trial that `decides` has a decision block, or is unwritten and so can have one."""
    chance, effect = (design.right, None) if decides and design.prospects else _power(sizing, design)
    wanted = sizing.question.power
    good = GOOD_CHANCE if effect is None else wanted
    if chance < good:
        instead = _instead(sizing, design, least_repetitions, effect)
        return Recommendation(
            "change_this" if chance >= MIN_CHANCE else "do_not_run", "chance", chance, effect, instead
        )
    if design.power is not None and design.power < wanted:
        instead = _instead(sizing, design, least_repetitions, sizing.question.effect)
        return Recommendation("change_this", "power", chance, effect, instead)
    if rough_pilot:
        return Recommendation("change_this", "pilot", chance, effect, None)
    if design.repetitions < least_repetitions:
        return Recommendation("change_this", "min_repetitions", chance, effect, None)
    if ceiling is not None and ceiling < (design.cost_usd or 0):
        return Recommendation("change_this", "ceiling", chance, effect, None)
    return Recommendation("go_on", "chance", chance, effect, None)


def _power(sizing: Sizing, design: Design) -> tuple[float, float]:
    """The power at an effect that is worth planning for, and that effect."""
    effect, model = sizing.question.effect, sizing.assumed
    if isinstance(model, AcceptanceModel):
        effect = min(effect or DEFAULT_RULE.margin, RARE_EFFECT, round(1 - model.control_rate, 12))
    effect = effect or design.mde
    if design.tasks is None or effect is None:
        return 0.0, effect or 0.0
    return sizing.curve(design.repetitions, design.looks).power(design.tasks, effect), effect


def _instead(sizing: Sizing, design: Design, least_repetitions: int, effect: float | None) -> Design | None:
    """A design that would do. Tasks come before repetitions, except for a result about these tasks alone."""
    if effect is not None:
        tasks = effect and sizing.curve(design.repetitions, design.looks).tasks_needed(effect, sizing.question.power)
        return sizing.sized(int(tasks), design.repetitions, design.looks) if tasks else None
    sizing = replace(sizing, terms=replace(sizing.terms, test="score"))
    tasks, fewest = design.tasks or 1, least_repetitions
    if sizing.terms.about == "these_tasks":
        sizes = [(tasks, each) for each in _MORE_REPETITIONS if each >= fewest]
        sizes += [(each, max(_MORE_REPETITIONS[-1], fewest)) for each in _TASKS if each > tasks]
    else:
        sizes = [(each, fewest) for each in sorted({tasks, *_TASKS}) if each >= tasks]
    first = bisect_left(sizes, True, key=lambda size: sizing.sized(size[0], size[1], 1).right >= GOOD_CHANCE)
    larger = (sizing.with_best_looks(*size) for size in sizes[first:])
    return next((each for each in larger if each and each.right >= GOOD_CHANCE), None)
