"""Planning a trial: what a design can detect, how many tasks an effect needs, and what a budget buys."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from twoarm.findings import Finding, Refused, refuse_any, suggestion
from twoarm.importers import Layout
from twoarm.money import dollars, to_micro, to_usd
from twoarm.planning.answer import Advice, PilotFacts, Registered, Sized
from twoarm.planning.pilot import Pilot, next_registration, pilot_of, read_results, study_at
from twoarm.planning.question import ACCEPTANCE_KEYS, Question, outcome_findings, value_findings
from twoarm.stats.fitting import Spread, fit_acceptance, fit_spread, has_repeats, roughness
from twoarm.stats.looks import Boundary
from twoarm.stats.methods import SignFlip
from twoarm.stats.models import AcceptanceModel, MeasuredModel, Model
from twoarm.stats.power import PowerCurve
from twoarm.stats.rounding import three_digits
from twoarm.study.fields import MOST_JOBS, MOST_TASKS
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE, BUILT_IN_OUTCOMES, Outcome
from twoarm.study.registration import Registration

USUAL_ALPHA = 0.05
USUAL_REPETITIONS = 3
BUDGET_REPETITIONS = (1, 2, 3, 5, 10)


@dataclass(frozen=True)
class _Planner:
    """A question with its assumptions settled. They are rounded as printed, so `register` finds the same power."""

    question: Question
    outcome: Outcome
    assumed: AcceptanceModel | Spread
    alpha: float
    job_cost: float | None
    least_repetitions: int

    def model(self, repetitions: int) -> Model:
        if isinstance(self.assumed, AcceptanceModel):
            return self.assumed
        sd = self.question.sd or three_digits(self.assumed.sd(repetitions))
        return MeasuredModel(sd, self.outcome.scale == "ratio", self.outcome.better == "lower")

    def assumptions(self, repetitions: int) -> dict[str, float]:
        model = self.model(repetitions)
        return asdict(model) if isinstance(model, AcceptanceModel) else {"sd": model.sd}

    def curve(self, repetitions: int) -> PowerCurve:
        return PowerCurve(SignFlip(), self.model(repetitions), repetitions, Boundary(self.alpha))

    def needed(self, repetitions: int) -> int | None:
        effect = self.question.effect
        return None if effect is None else self.curve(repetitions).tasks_needed(effect, self.question.power)

    def design(self, tasks: int | None, repetitions: int) -> Sized:
        if tasks is None:
            return Sized(None, repetitions, None, None, None)
        curve, effect = self.curve(repetitions), self.question.effect
        power = None if effect is None else round(curve.power(tasks, effect), 5)
        cost = None if self.job_cost is None else to_usd(2 * tasks * repetitions * to_micro(self.job_cost))
        return Sized(tasks, repetitions, curve.detectable_effect(tasks, self.question.power), power, cost)


def plan(question: Question, folder: Path, layout: Layout | None = None) -> Advice:
    refuse_any(value_findings(question))
    study = study_at(folder)
    results = read_results(question.pilot, study, layout) if question.pilot else None
    suite, registration = None, None
    if study and results and results.arms and (upcoming := next_registration(study, question.pilot)):
        suite, registration = upcoming
        question = _completed(question, registration)
    alpha = question.alpha or (registration.analysis.alpha if registration else _registered_alpha(study))
    outcome = _outcome(question, study)
    refuse_any(outcome_findings(question, outcome))
    pilot = pilot_of(results, outcome, question.control, question.treatment) if results else None
    job_cost = question.job_cost or (pilot.job_cost if pilot else None)
    least = _least_repetitions(study)
    assumed = _assumed(question, outcome, pilot)
    if registration and question.effect is None:
        question = _with_registered_effect(question, registration, outcome, assumed)
    planner = _Planner(question, outcome, assumed, alpha, job_cost, least)

    designs = [] if question.budget is None else _affordable(planner, question.budget)
    repetitions = designs[0].repetitions if designs else question.repetitions or max(USUAL_REPETITIONS, least)
    needed = planner.needed(repetitions)
    tasks = question.tasks or (len(pilot.tasks) + pilot.left_out if pilot and question.effect is None else needed)
    design = designs[0] if designs else planner.design(tasks, repetitions)
    enough = question.effect is not None and (design.power or 0) >= question.power
    effect = question.effect if enough else design.mde
    assumptions = planner.assumptions(repetitions)
    facts = _described(pilot, outcome, results.notes) if pilot and results else None
    if facts and facts.roughness is None and question.sd is None:
        effect = None
    return Advice(
        **vars(design),
        outcome=outcome.id,
        unit=outcome.unit,
        scale=outcome.scale,
        better=outcome.better,
        alpha=planner.alpha,
        wanted_power=question.power,
        effect=question.effect,
        tasks_needed=needed,
        min_repetitions=least,
        assumptions=assumptions,
        job_cost_usd=job_cost,
        budget_usd=question.budget,
        designs=designs,
        pilot=facts,
        suite=suite,
        registered=_registered(registration) if registration else None,
        mde_block=None if effect is None else {"effect": effect, "power": question.power, **assumptions},
    )


def _completed(question: Question, registration: Registration) -> Question:
    """What the question leaves open comes from the registration. A budget chooses the size itself."""
    primary = registration.primary
    if question.outcome in (None, primary.id):
        question = replace(question, outcome=primary.id, scale=question.scale or primary.scale)
    if question.budget is None:
        tasks = question.tasks or _registered(registration).tasks
        question = replace(question, tasks=tasks, repetitions=question.repetitions or registration.stopping.repetitions)
    return question


def _with_registered_effect(
    question: Question, registration: Registration, outcome: Outcome, assumed: AcceptanceModel | Spread
) -> Question:
    primary, effect = registration.primary, registration.mde.effect
    possible = not isinstance(assumed, AcceptanceModel) or assumed.allows(effect)
    same = (primary.id, primary.scale) == (outcome.id, outcome.scale)
    return replace(question, effect=effect) if same and possible else question


def _registered(registration: Registration) -> Registered:
    tasks = sum(len(stratum.tasks) for stratum in registration.strata)
    return Registered(tasks, registration.stopping.repetitions, registration.stopping.budget_ceiling_usd)


def _registered_alpha(study: Study | None) -> float:
    suites = [study.suite(name).value for name in study.suite_ids] if study else []
    alphas = {suite.registration.analysis.alpha for suite in suites if suite and suite.registration}
    return alphas.pop() if len(alphas) == 1 else USUAL_ALPHA


def _least_repetitions(study: Study | None) -> int:
    methodology = study.methodology.value if study else None
    return methodology.publication.min_repetitions if methodology else 1


def _outcome(question: Question, study: Study | None) -> Outcome:
    name, known = question.outcome or ACCEPTANCE.id, dict(BUILT_IN_OUTCOMES)
    if name not in known and study and (methodology := study.methodology.value):
        known |= {each.id: Outcome(each.id, each.unit or each.id, each.better) for each in methodology.outcomes}
    if name not in known:
        raise Refused(Finding("undeclared_outcome", f"There is no outcome '{name}'. {suggestion(name, known)}"))
    return replace(known[name], scale=question.scale or "difference")


def _assumed(question: Question, outcome: Outcome, pilot: Pilot | None) -> AcceptanceModel | Spread:
    """A flag overrides the pilot, and the pilot the defaults."""
    if outcome.binary:
        fitted = fit_acceptance(pilot.tasks) if pilot else AcceptanceModel()
        rounded = {key: min(max(round(value, 3), 0.001), 0.999) for key, value in asdict(fitted).items()}
        given = {key: value for key in ACCEPTANCE_KEYS if (value := getattr(question, key)) is not None}
        model = AcceptanceModel(**rounded | given)
        if question.effect is not None and not model.allows(question.effect):
            message = (
                f"An --effect of {question.effect:g} on a control rate of {model.control_rate:g} passes 100%. "
                f"Give a fraction up to {1 - model.control_rate:g} (0.1 is 10 points), or a lower --control-rate."
            )
            raise Refused(Finding("invalid_value", message))
        return model
    if question.sd is not None or pilot is None:
        return Spread((question.sd or 0) ** 2)
    if roughness(pilot.tasks, outcome.scale == "ratio") is None:
        message = (
            f"The pilot shows no spread: the arms' difference in {outcome.id} is the same on every task. Give --sd."
        )
        raise Refused(Finding("pilot_too_small", message))
    return fit_spread(pilot.tasks, outcome.scale == "ratio")


def _affordable(planner: _Planner, budget: float) -> list[Sized]:
    """The most tasks that the budget buys at each number of repetitions, best first."""
    question = planner.question
    if not planner.job_cost or not to_micro(planner.job_cost):
        cause = "The pilot reports no cost. Give" if question.pilot else "Give --from a pilot, or"
        raise Refused(Finding("missing_option", f"--budget needs the cost of one job. {cause} --job-cost USD."))
    pairs = min(to_micro(budget) // to_micro(planner.job_cost), MOST_JOBS) // 2
    fewest = SignFlip().fewest_tasks(planner.alpha, 1)
    allowed = sorted({max(repetitions, planner.least_repetitions) for repetitions in BUDGET_REPETITIONS})
    choices = [question.repetitions] if question.repetitions else allowed
    sizes = [(min(pairs // repetitions, question.tasks or MOST_TASKS), repetitions) for repetitions in choices]
    if designs := [planner.design(tasks, repetitions) for tasks, repetitions in sizes if tasks >= fewest]:
        return sorted(designs, key=lambda each: (-(each.power or 0), each.mde or math.inf, each.cost_usd))
    message = (
        f"A verdict at alpha {planner.alpha:g} needs {fewest} tasks or more, and --budget and --tasks allow "
        f"{sizes[0][0]}. {fewest} tasks would cost {dollars(2 * fewest * choices[0] * planner.job_cost)}."
    )
    raise Refused(Finding("cannot_reject", message))


def _described(pilot: Pilot, outcome: Outcome, notes: Sequence[str]) -> PilotFacts:
    factors = roughness(pilot.tasks, outcome.scale == "ratio")
    rounded = None if factors is None else [three_digits(factor) for factor in factors]
    repeats = has_repeats(pilot.tasks)
    return PilotFacts(pilot.control, pilot.treatment, len(pilot.tasks), pilot.left_out, repeats, rounded, notes)
