"""Planning a trial: what a design can detect, how many tasks an effect needs, and what a budget buys."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from twoarm.analysis.importers import Layout
from twoarm.analysis.power.answer import Design, PowerAnswer, Registered
from twoarm.analysis.power.assumptions import (
    EarlierResults,
    PilotData,
    facts_of,
    fitted_costs,
    fitted_model,
    outcome_of,
    own_pilot,
    pilot_of,
    pilots_set_aside,
    read_results,
    study_at,
)
from twoarm.analysis.power.question import (
    DEFAULT_REPETITIONS,
    Question,
    SuiteTerms,
    completed,
    outcome_findings,
    registered_suite,
    registered_suites,
    resolved_arms,
    terms_of,
    value_findings,
)
from twoarm.analysis.power.sizing import Budget, Sizing, recommendation
from twoarm.core.errors import Finding, Refused, counted, refuse_any
from twoarm.stats.fitting import Spread
from twoarm.stats.models import AcceptanceModel
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE, Outcome


def plan(question: Question, folder: Path, layout: Layout | None = None) -> PowerAnswer:
    """Answer `power`'s question, in the study at that folder if there is one."""
    refuse_any(value_findings(question))
    unchanged = replace(question, suite=None, job_cost=None) == Question()
    study = Study(folder) if question.suite else study_at(folder)
    results = read_results(question.pilot, study, layout) if question.pilot else None
    suite = _planned_suite(question, study, results)
    set_aside: list[str] = []
    if study and suite and not results and question.outcome in (None, ACCEPTANCE.id):
        question, set_aside = _with_own_pilot(question, study, suite.id)
        results = read_results(question.pilot, study, layout) if question.pilot else None
    question = completed(question, suite) if suite else question
    outcome = outcome_of(question, study)
    refuse_any(outcome_findings(question, outcome))
    pilot = pilot_of(results, outcome, question.control, question.treatment) if results else None
    assumed = fitted_model(question, outcome, pilot)
    if suite and question.effect is None:
        question = replace(question, effect=_registered_effect(suite, outcome, assumed))
    registered = [suite] if suite else registered_suites(study)
    terms = terms_of(question, outcome, registered)
    decides = bool(terms.rule) and (terms.test == "score" or not registered)
    job_cost = question.job_cost or (pilot.job_cost if pilot else None)
    sizing = Sizing(question, outcome, terms, assumed, fitted_costs(results, pilot), job_cost)
    _check_looks(sizing)
    methodology = study.methodology.value if study else None
    least = methodology.publication.min_repetitions if methodology else 1

    designs, available, more = [], None, None
    if question.budget is None:
        design, needed = _asked_design(sizing, pilot, least)
    else:
        available = question.tasks or (len(study.task_ids) if study and terms.test == "score" else 0) or None
        budget = Budget(sizing, question.budget, least)
        designs = budget.designs(available)
        best, designs = designs[0], [each for each in designs if each.mde is not None]
        design = designs[0] if designs else best
        more = budget.with_more_tasks(design)
        needed = _needed(sizing, design.repetitions, design.looks)
    enough = question.effect is not None and (design.power or 0) >= question.power
    effect = question.effect if enough else design.mde
    assumptions = sizing.assumptions(design.repetitions)
    facts = facts_of(pilot, outcome, results.notes) if pilot and results else None
    if rough := bool(facts and facts.roughness is None and question.sd is None):
        effect = None
    ceiling = suite.registration.stopping.budget_ceiling_usd if suite else None
    return PowerAnswer(
        **vars(design),
        advice=recommendation(sizing, design, least, ceiling, rough, decides),
        outcome=outcome.id,
        unit=outcome.unit,
        scale=outcome.scale,
        better=outcome.better,
        alpha=terms.alpha,
        test=terms.test,
        about=terms.about,
        treatments=terms.treatments,
        decision=terms.rule,
        fewest_tasks=sizing.fewest_tasks(design.repetitions, design.looks),
        wanted_power=question.power,
        effect=question.effect,
        tasks_needed=needed,
        min_repetitions=least,
        assumptions=assumptions,
        cost_spread=sizing.costs if terms.rule else None,
        job_cost_usd=job_cost,
        budget_usd=question.budget,
        designs=designs,
        tasks_available=available,
        with_more_tasks=more,
        pilot=facts,
        pilots_set_aside=set_aside,
        tasks_in_study=len(study.task_ids) if study else None,
        suite=suite.id if suite else None,
        registered=_registered(suite, unchanged) if suite else None,
        faulty_suites=_faulty(study) if study and not suite else [],
        mde_block=None if effect is None else {"effect": effect, "power": question.power, **assumptions},
    )


def _planned_suite(question: Question, study: Study | None, results: EarlierResults | None) -> SuiteTerms | None:
    """The suite named or, after a pilot suite or with no size given, the study's one other with a registration."""
    if study and question.suite:
        return registered_suite(study, question.suite)
    others = [each for each in registered_suites(study) if each.id not in question.pilot]
    if len(others) == 1 and (question.is_empty or (results and results.arms)):
        return others[0]
    if question.is_empty:
        message = "Say what to plan: a SUITE, --tasks N, --effect E, --budget USD or --from PILOT, as in --tasks 50."
        raise Refused(Finding("missing_option", message))
    return None


def _with_own_pilot(question: Question, study: Study, suite_id: str) -> tuple[Question, list[str]]:
    """The question with the pilot that `register` would go by, so that both state the same power; or why none."""
    with suppress(Refused):
        if resolved := resolved_arms(study, suite_id):
            if own := own_pilot(study, resolved):
                return replace(question, pilot=(own[0],), control=own[1].control, treatment=own[1].treatment), []
            return question, pilots_set_aside(study, resolved)
    return question, []


def _faulty(study: Study) -> list[str]:
    read = {each.id for each in registered_suites(study)}
    return [name for name in study.suite_ids if study.suite(name).findings and name not in read]


def _registered_effect(suite: SuiteTerms, outcome: Outcome, assumed: AcceptanceModel | Spread) -> float | None:
    primary, effect = suite.registration.primary, suite.registration.mde.effect
    possible = not isinstance(assumed, AcceptanceModel) or assumed.allows(effect)
    return effect if possible and (primary.id, primary.scale) == (outcome.id, outcome.scale) else None


def _asked_design(sizing: Sizing, pilot: PilotData | None, least: int) -> tuple[Design, int | None]:
    """The design, and the tasks that the effect needs. Looks that only a registration asks for give way to flags."""
    question, looks = sizing.question, sizing.terms.looks
    usual = max(DEFAULT_REPETITIONS, least)
    repetitions = question.repetitions or usual + -usual % looks
    tasks = question.tasks or (len(pilot.tasks) + pilot.left_out if pilot and question.effect is None else None)
    if not sizing.can_look(tasks, repetitions, looks):
        looks = 1
    needed = _needed(sizing, repetitions, looks)
    return sizing.with_power(sizing.sized(tasks or needed, repetitions, looks)), needed


def _check_looks(sizing: Sizing) -> None:
    looks, repetitions = sizing.question.looks, sizing.question.repetitions
    if looks and repetitions and not sizing.can_look(sizing.question.tasks, repetitions, looks):
        message = (
            f"{looks} looks do not fit {counted(repetitions, 'repetition')}. Give --repetitions a multiple of {looks} "
            f"or, for similar_tasks with {looks} tasks or more, 1."
        )
        raise Refused(Finding("invalid_looks", message))


def _needed(sizing: Sizing, repetitions: int, looks: int) -> int | None:
    effect = sizing.question.effect
    return None if effect is None else sizing.curve(repetitions, looks).tasks_needed(effect, sizing.question.power)


def _registered(suite: SuiteTerms, unchanged: bool) -> Registered:
    stopping = suite.registration.stopping
    return Registered(suite.tasks, stopping.repetitions, stopping.budget_ceiling_usd, unchanged)
