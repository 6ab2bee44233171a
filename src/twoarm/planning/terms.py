"""How the planned trial is to be analysed, and what else a study's registrations settle."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from twoarm.findings import Finding, Refused, refuse_any
from twoarm.planning.question import ACCEPTANCE_KEYS, Question
from twoarm.stats.decision import USUAL_RULE, Rule
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE, Outcome
from twoarm.study.registration import Registration
from twoarm.study.suite import Suite


@dataclass(frozen=True)
class Terms:
    """A trial with the score test and no `rule` stops only for a verdict."""

    test: str = "sign_flip"
    about: str = "similar_tasks"
    alpha: float = 0.05
    looks: int = 1
    treatments: int = 1
    rule: Rule | None = USUAL_RULE


@dataclass(frozen=True)
class Candidate:
    """A suite with a registration."""

    id: str
    registration: Registration
    terms: Terms

    @property
    def tasks(self) -> int:
        return sum(len(stratum.tasks) for stratum in self.registration.strata)


def candidates(study: Study | None) -> list[Candidate]:
    suites = {name: _suite(study, name) for name in study.suite_ids} if study else {}
    return [
        Candidate(name, suite.registration, _registered_terms(suite, suite.registration))
        for name, suite in suites.items()
        if suite and suite.registration
    ]


def _suite(study: Study, name: str) -> Suite | None:
    """One that only lacks tasks still says how it is to be analysed."""
    loaded = study.suite(name)
    if loaded.value or any(each.code not in ("invalid_strata", "cannot_reject") for each in loaded.findings):
        return loaded.value
    suite = Suite.model_validate(loaded.written)
    has_strata = suite.registration and suite.registration.strata
    return None if has_strata and any(each.code == "invalid_strata" for each in loaded.findings) else suite


def _registered_terms(suite: Suite, registration: Registration) -> Terms:
    analysis, decision = registration.analysis, registration.decision
    # A suite with the sign-flip test is shown what the usual decision would give it.
    rule = Rule(decision.margin, decision.saving) if decision else None if analysis.test == "score" else USUAL_RULE
    treatments = len(suite.arm_ids) - 1
    return Terms(analysis.test, analysis.about, analysis.alpha, registration.stopping.looks, treatments, rule)


def named(study: Study, suite_id: str) -> Candidate:
    if found := [each for each in candidates(study) if each.id == suite_id]:
        return found[0]
    refuse_any(study.suite(suite_id).findings)
    message = f"The suite {suite_id} has no registration to plan. To plan from its results, give --from {suite_id}."
    raise Refused(Finding("not_registered", message))


def terms_of(question: Question, outcome: Outcome, registered: Sequence[Candidate]) -> Terms:
    """A flag overrides whatever the registrations agree on, and that the defaults."""
    values = {field.name: {getattr(each.terms, field.name) for each in registered} for field in fields(Terms)}
    terms = Terms(**{name: found.pop() for name, found in values.items() if len(found) == 1})
    terms = replace(terms, alpha=question.alpha or terms.alpha, treatments=question.treatments or terms.treatments)
    if question.test == "sign_flip" or not outcome.binary:
        return Terms(alpha=terms.alpha, treatments=terms.treatments, rule=None)
    if question.margin or question.saving or question.cheaper:
        usual = terms.rule or USUAL_RULE
        terms = replace(terms, rule=Rule(question.margin or usual.margin, question.saving or usual.saving))
    test = "score" if question.score_flags else terms.test
    return replace(terms, test=test, about=question.about or terms.about, looks=question.looks or terms.looks)


def completed(question: Question, suite: Candidate) -> Question:
    """What the question leaves open comes from the registration. A budget chooses the size itself."""
    primary, mde = suite.registration.primary, suite.registration.mde
    if question.outcome in (None, primary.id):
        question = replace(question, outcome=primary.id, scale=question.scale or primary.scale)
    if question.budget is None:
        repetitions = question.repetitions or suite.registration.stopping.repetitions
        question = replace(question, tasks=question.tasks or suite.tasks or None, repetitions=repetitions)
    if question.pilot or (question.outcome, question.scale) != (primary.id, primary.scale):
        return question
    keys = ACCEPTANCE_KEYS if primary.id == ACCEPTANCE.id else ("sd",)
    return replace(question, **{key: getattr(mde, key) for key in keys if getattr(question, key) is None})
