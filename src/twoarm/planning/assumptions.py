"""What planning takes to be true of the tasks. A flag overrides the pilot, and the pilot the defaults."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from twoarm.findings import Finding, Refused, suggestion
from twoarm.planning.answer import PilotFacts
from twoarm.planning.pilot import Pilot, Results, pilot_of
from twoarm.planning.question import ACCEPTANCE_KEYS, Question
from twoarm.stats.fitting import Spread, fit_acceptance, fit_costs, fit_spread, has_repeats, roughness
from twoarm.stats.models import DEFAULT_COSTS, AcceptanceModel, CostModel
from twoarm.stats.rounding import three_digits
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE, BUILT_IN_OUTCOMES, Outcome


def outcome_of(question: Question, study: Study | None) -> Outcome:
    name, known = question.outcome or ACCEPTANCE.id, dict(BUILT_IN_OUTCOMES)
    if name not in known and study and (methodology := study.methodology.value):
        known |= {each.id: each.outcome for each in methodology.outcomes}
    if name not in known:
        raise Refused(Finding("undeclared_outcome", f"There is no outcome '{name}'. {suggestion(name, known)}"))
    return replace(known[name], scale=question.scale or "difference")


def assumed_of(question: Question, outcome: Outcome, pilot: Pilot | None) -> AcceptanceModel | Spread:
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
        if (question.loss or 0) > model.control_rate:
            message = f"A --loss of {question.loss:g} is more than the control rate of {model.control_rate:g}."
            raise Refused(Finding("invalid_value", f"{message} Give a fraction: 0.05 is 5 points."))
        return model
    if question.sd is not None or pilot is None:
        return Spread((question.sd or 0) ** 2)
    if roughness(pilot.tasks, outcome.scale == "ratio") is None:
        message = (
            f"The pilot shows no spread: the arms' difference in {outcome.id} is the same on every task. Give --sd."
        )
        raise Refused(Finding("pilot_too_small", message))
    return fit_spread(pilot.tasks, outcome.scale == "ratio")


def costs_of(results: Results | None, pilot: Pilot | None) -> CostModel:
    if results is None or pilot is None:
        return DEFAULT_COSTS
    try:
        spend = pilot_of(results, replace(BUILT_IN_OUTCOMES["spend"], scale="ratio"), pilot.control, pilot.treatment)
    except Refused:
        return DEFAULT_COSTS
    return fit_costs(spend.tasks)


def facts_of(pilot: Pilot, outcome: Outcome, notes: Sequence[str]) -> PilotFacts:
    factors = roughness(pilot.tasks, outcome.scale == "ratio")
    rounded = None if factors is None else [three_digits(factor) for factor in factors]
    repeats = has_repeats(pilot.tasks)
    return PilotFacts(pilot.control, pilot.treatment, len(pilot.tasks), pilot.left_out, repeats, rounded, notes)
