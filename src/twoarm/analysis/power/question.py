"""What `power` is asked, the checks on it, and what a study's registrations settle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

from twoarm.core.errors import Finding, Refused, refuse_any
from twoarm.core.money import MAX_USD
from twoarm.stats.decision_table import DEFAULT_RULE, Rule
from twoarm.stats.looks import MAX_LOOKS
from twoarm.study.fields import MAX_REPETITIONS, MAX_TASKS, MAX_TREATMENTS
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE, Outcome
from twoarm.study.resolved import ResolvedSuite, resolve
from twoarm.study.suite import Registration, Suite

ACCEPTANCE_KEYS = ("control_rate", "repeatability", "arm_correlation")
DEFAULT_REPETITIONS = 3


@dataclass(frozen=True)
class Question:
    """The flags of `power`. None is not given."""

    suite: str | None = None
    tasks: int | None = None
    repetitions: int | None = None
    effect: float | None = None
    alpha: float | None = None
    power: float = 0.8
    outcome: str | None = None
    scale: str | None = None
    sd: float | None = None
    control_rate: float | None = None
    repeatability: float | None = None
    arm_correlation: float | None = None
    pilot: tuple[str, ...] = ()
    control: str | None = None
    treatment: str | None = None
    budget: float | None = None
    job_cost: float | None = None
    test: str | None = None
    about: str | None = None
    looks: int | None = None
    treatments: int | None = None
    margin: float | None = None
    saving: float | None = None
    cheaper: float | None = None
    loss: float | None = None

    @property
    def is_empty(self) -> bool:
        """It gives nothing to size a trial by."""
        return not self.pilot and self.tasks is None and self.effect is None and self.budget is None

    @property
    def score_flags(self) -> list[str]:
        """Those given that only the score test can honour."""
        given = {
            "--test score": self.test == "score",
            "--about": self.about is not None,
            "--looks": (self.looks or 1) > 1,
            "--margin": self.margin is not None,
            "--saving": self.saving is not None,
            "--cheaper": self.cheaper is not None,
        }
        return [flag for flag, is_given in given.items() if is_given]


# The least and the most, and how to say them. They are those of a registration, which must take what is planned here.
_RANGES = {
    "tasks": (1, MAX_TASKS, f"1 to {MAX_TASKS:,}"),
    "repetitions": (1, MAX_REPETITIONS, f"1 to {MAX_REPETITIONS:,}"),
    "effect": (1e-15, 1e15, "a size above 0, in the better direction: 0.1 is 10 points, or 10% for a ratio"),
    "alpha": (1e-15, 0.5, "a fraction above 0 and up to 0.5, such as 0.05"),
    "power": (1e-15, 1 - 1e-15, "a fraction between 0 and 1, such as 0.8"),
    "sd": (1e-15, 1e15, "a number above 0, in the outcome's unit or, for a ratio, on logs"),
    "control_rate": (1e-15, 1 - 1e-15, "a fraction between 0 and 1, such as 0.5"),
    "repeatability": (0, 1, "0 to 1"),
    "arm_correlation": (0, 1, "0 to 1"),
    "budget": (1e-6, MAX_USD, f"dollars, above 0 and up to {MAX_USD:,}"),
    "job_cost": (1e-6, MAX_USD, f"dollars, above 0 and up to {MAX_USD:,}"),
    "looks": (1, MAX_LOOKS, f"2 to {MAX_LOOKS}, or 1 for no interim analysis"),
    "treatments": (1, MAX_TREATMENTS, f"1 to {MAX_TREATMENTS}"),
    "margin": (1e-15, 1 - 1e-15, "a fraction between 0 and 1: 0.1 is 10 points"),
    "saving": (1e-15, 1 - 1e-15, "a fraction between 0 and 1: 0.2 is 20% of the bill"),
    "cheaper": (1e-15, 1 - 1e-15, "a fraction between 0 and 1: 0.6 is a bill that is 60% lower"),
    "loss": (0, 1 - 1e-15, "a fraction from 0 up to 1: 0.05 is 5 points fewer"),
}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def value_findings(question: Question) -> Iterator[Finding]:
    for name, (least, most, right) in _RANGES.items():
        if (value := getattr(question, name)) is not None and not least <= value <= most:
            yield Finding("invalid_value", f"{_flag(name)} is {value}. Give {right}.")
    if question.test == "sign_flip" and question.score_flags:
        yield Finding("invalid_value", f"{question.score_flags[0]} needs the score test. Remove --test sign_flip.")
    if question.loss is not None and question.cheaper is None:
        yield Finding("missing_option", "--loss is that of a cheaper treatment. Add its saving, as in --cheaper 0.6.")
    if not question.pilot and (question.control is not None or question.treatment is not None):
        yield Finding("missing_option", "--control and --treatment name a pilot's arms. Add --from, or remove them.")


def outcome_findings(question: Question, outcome: Outcome) -> Iterator[Finding]:
    if outcome.binary:
        if question.sd is not None or outcome.scale == "ratio":
            message = "--sd and --scale ratio are not for acceptance. Remove them, or add an outcome: --outcome spend."
            yield Finding("invalid_value", message)
        return
    assumed = [_flag(name) for name in ACCEPTANCE_KEYS if getattr(question, name) is not None]
    for flag in (*assumed, *question.score_flags):
        yield Finding("invalid_value", f"{flag} is for acceptance, not {outcome.id}. Remove it.")
    if question.sd is None and not question.pilot:
        message = f"Planning for {outcome.id} needs the spread of a task's difference. Give --sd, or --from a pilot."
        yield Finding("missing_option", message)
    if (outcome.scale, outcome.better) == ("ratio", "lower") and (question.effect or 0) >= 1:
        message = f"{outcome.id} cannot fall by {question.effect:.0%}. Give --effect a fraction: 0.2 is 20% less."
        yield Finding("invalid_value", message)


@dataclass(frozen=True)
class Terms:
    """How a trial is analysed. With the score test and no `rule`, it stops only for a verdict."""

    test: str = "sign_flip"
    about: str = "similar_tasks"
    alpha: float = 0.05
    looks: int = 1
    treatments: int = 1
    rule: Rule | None = DEFAULT_RULE


@dataclass(frozen=True)
class SuiteTerms:
    """A suite with a registration."""

    id: str
    registration: Registration
    terms: Terms

    @property
    def tasks(self) -> int:
        return sum(len(stratum.tasks) for stratum in self.registration.strata)


def registered_suites(study: Study | None) -> list[SuiteTerms]:
    suites = {name: _suite(study, name) for name in study.suite_ids} if study else {}
    return [
        SuiteTerms(name, suite.registration, _registered_terms(suite, suite.registration))
        for name, suite in suites.items()
        if suite and suite.registration
    ]


def _suite(study: Study, name: str) -> Suite | None:
    """The suite, even if it lacks tasks: it still says how it is to be analysed."""
    loaded = study.suite(name)
    if loaded.value or any(each.code not in ("invalid_strata", "cannot_reject") for each in loaded.findings):
        return loaded.value
    suite = Suite.model_validate(loaded.written)
    has_strata = suite.registration and suite.registration.strata
    return None if has_strata and any(each.code == "invalid_strata" for each in loaded.findings) else suite


def resolved_arms(study: Study, suite_id: str) -> ResolvedSuite | None:
    """A registered suite without its tasks, so that no fault in them or in their number matters."""
    if not (suite := _suite(study, suite_id)) or not suite.registration or not study.methodology.value:
        return None
    bare = suite.model_copy(update={"registration": suite.registration.model_copy(update={"strata": ()})})
    return resolve(study, replace(study.suite(suite_id), value=bare))


def _registered_terms(suite: Suite, registration: Registration) -> Terms:
    analysis, decision = registration.analysis, registration.decision
    # A suite with the sign-flip test is shown what the usual decision would give it.
    rule = Rule(decision.margin, decision.saving) if decision else None if analysis.test == "score" else DEFAULT_RULE
    treatments = len(suite.arm_ids) - 1
    return Terms(analysis.test, analysis.about, analysis.alpha, registration.stopping.looks, treatments, rule)


def registered_suite(study: Study, suite_id: str) -> SuiteTerms:
    if matching := [each for each in registered_suites(study) if each.id == suite_id]:
        return matching[0]
    refuse_any(study.suite(suite_id).findings)
    message = f"The suite {suite_id} has no registration to plan. To plan from its results, give --from {suite_id}."
    raise Refused(Finding("not_registered", message))


def terms_of(question: Question, outcome: Outcome, registered: Sequence[SuiteTerms]) -> Terms:
    """The terms to plan by. A flag overrides whatever the registrations agree on, and that the defaults."""
    values = {field.name: {getattr(each.terms, field.name) for each in registered} for field in fields(Terms)}
    terms = Terms(**{name: matching.pop() for name, matching in values.items() if len(matching) == 1})
    terms = replace(terms, alpha=question.alpha or terms.alpha, treatments=question.treatments or terms.treatments)
    if question.test == "sign_flip" or not outcome.binary:
        return Terms(alpha=terms.alpha, treatments=terms.treatments, rule=None)
    if question.margin or question.saving or question.cheaper:
        usual = terms.rule or DEFAULT_RULE
        terms = replace(terms, rule=Rule(question.margin or usual.margin, question.saving or usual.saving))
    # A budget is for a trial that is yet to be written, and only the score test can give that looks and a decision.
    test = "score" if question.score_flags or (question.budget and not registered) else terms.test
    return replace(terms, test=test, about=question.about or terms.about, looks=question.looks or terms.looks)


def completed(question: Question, suite: SuiteTerms) -> Question:
    """The question, with what it leaves open taken from the registration. A budget chooses the size itself."""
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
