"""What planning takes to be true of the tasks. A flag overrides a pilot, and a pilot the defaults."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean

from twoarm.analysis.exploration import arms_named
from twoarm.analysis.importers import Layout, read_sources
from twoarm.analysis.observations import Observation, by_task
from twoarm.analysis.pilot import Pilot as PilotResults
from twoarm.analysis.power.answer import PilotFacts
from twoarm.analysis.power.question import ACCEPTANCE_KEYS, Question
from twoarm.core.errors import Finding, Refused, counted, listing, suggestion
from twoarm.core.money import charge, to_usd
from twoarm.stats.compare import Task
from twoarm.stats.fitting import Spread, fit_acceptance, fit_costs, fit_spread, has_repeats, roughness
from twoarm.stats.models import DEFAULT_COSTS, AcceptanceModel, CostModel
from twoarm.stats.power import three_digits
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE, BUILT_IN_OUTCOMES, Outcome
from twoarm.study.resolved import ResolvedSuite, resolved_suite
from twoarm.trial.inputs import Inputs, file_digests
from twoarm.trial.order import Contrast
from twoarm.trial.power_check import Fitted
from twoarm.trial.seal import sealed_arms

_CONTROL_NAMES = ("control", "baseline")
# Squares of differences must stay finite.
_LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class PilotData:
    """A pilot's tasks that have a usable value in both arms. `job_cost` is the mean over the arms, in dollars."""

    control: str
    treatment: str
    tasks: Sequence[Task]
    left_out: int
    job_cost: float | None


@dataclass(frozen=True)
class EarlierResults:
    """What `--from` names. Only a suite says which arm is which, and has `caps`: the charge for an unknown cost."""

    rows: Sequence[Observation]
    arms: tuple[str, str] | None = None
    notes: Sequence[str] = ()
    caps: Mapping[str, int] = field(default_factory=dict)


def study_at(folder: Path) -> Study | None:
    try:
        return Study(folder)
    except Refused:
        return None


def read_results(sources: Sequence[str], study: Study | None, layout: Layout | None) -> EarlierResults:
    """Read a suite or tables. A name that is both a suite and a path means the suite; `./name` means the path."""
    suites = {*study.suite_ids, *(path.name for path in study.location.runs.glob("*/"))} if study else set()
    if study and len(sources) == 1 and sources[0] in suites:
        return _of_suite(study, sources[0])
    for source in sources:
        if source in suites and not Path(source).exists():
            raise Refused(Finding("invalid_pilot", f"'{source}' is a suite, so it must be the only --from."))
        if not source or not Path(source).exists():
            remedy = suggestion(source, suites) if suites else "Name a table, a Harbor job folder, or with -C a suite."
            raise Refused(Finding("unknown_pilot", f"--from '{source}' is no suite, file or folder. {remedy}"))
    read = read_sources(sources, layout)
    notes = [f"{source.name}: {note}" for source in read for note in source.notes]
    return EarlierResults([row for source in read for row in source.rows], notes=notes)


def _of_suite(study: Study, suite_id: str) -> EarlierResults:
    from twoarm.analysis.suites import read_suite, unblinded

    suite_results = unblinded(read_suite(study, suite_id))
    rows, caps = (
        list(suite_results.observations.values()),
        {task: cap for task, cap in suite_results.plan.caps.items() if cap},
    )
    notes = [each.message for each in suite_results.caveats if each.code in ("sessions_unfinished", "arms_changed")]
    if unknown := sum(row.values["spend"] is None and row.task in caps for row in rows):
        notes.append(f"{counted(unknown, 'job')} reported no cost. Like the ceiling, this plan counts each at its cap.")
    return EarlierResults(rows, suite_results.plan.contrasts[0], notes, caps)


def pilot_of(results: EarlierResults, outcome: Outcome, control: str | None, treatment: str | None) -> PilotData:
    rows = [row for row in results.rows if abs(row.values.get(outcome.id) or 0) < _LARGEST_VALUE]
    if all(row.values.get(outcome.id) is None for row in rows):
        present = sorted({name for row in results.rows for name, value in row.values.items() if value is not None})
        remedy = f"Give --outcome one of: {listing(present)}." if present else "Run it first."
        raise Refused(Finding("pilot_too_small", f"The pilot has no value for {outcome.id}. {remedy}"))
    if results.arms and control is None and treatment is None:
        arms = results.arms
    else:
        arms = _chosen_arms(rows, outcome, control, treatment)
    paired = [task.values(outcome.id) for task in by_task(rows, Contrast(*arms), matched=False)]
    usable = [task for task in paired if all(task) and (outcome.scale != "ratio" or min(map(fmean, task)) > 0)]
    if len(usable) < 2:
        message = f"The pilot has {counted(len(usable), 'task')} with a usable {outcome.id} in both arms. It needs two"
        raise Refused(Finding("pilot_too_small", f"{message} at the least; ten or more make a useful pilot."))
    return PilotData(*arms, usable, len(paired) - len(usable), _job_cost(results, arms))


def _chosen_arms(
    rows: Sequence[Observation], outcome: Outcome, control: str | None, treatment: str | None
) -> tuple[str, str]:
    """Of two arms, the control is the one named so, or else the worse: a trial is planned to see an improvement."""
    if control is not None and treatment is not None:
        return arms_named(rows, control, treatment)
    arms = sorted({row.arm for row in rows})
    if len(arms) != 2:
        remedy = "Name two with --control and --treatment." if arms[2:] else "Add a second with another --from."
        raise Refused(Finding("invalid_pilot", f"The pilot has {counted(len(arms), 'arm')}: {listing(arms)}. {remedy}"))
    if (named := treatment if control is None else control) is not None:
        other = arms[0] if named.strip().casefold() == arms[1].casefold() else arms[1]
        return arms_named(rows, *((other, named) if control is None else (named, other)))
    direction = 1 if outcome.better == "higher" else -1
    values = [task.values(outcome.id) for task in by_task(rows, Contrast(*arms), matched=False)]
    means = {arm: fmean([fmean(task[side]) for task in values if task[side]] or [0]) for side, arm in enumerate(arms)}
    arms.sort(key=lambda arm: (arm.casefold() not in _CONTROL_NAMES, direction * means[arm]))
    return arms[0], arms[1]


def _job_cost(results: EarlierResults, arms: tuple[str, str]) -> float | None:
    def charged(row: Observation) -> float | None:
        cost = row.values.get("spend")
        return to_usd(charge(None, 0, results.caps[row.task])) if cost is None and row.task in results.caps else cost

    costs = [[cost for row in results.rows if row.arm == arm and (cost := charged(row)) is not None] for arm in arms]
    return fmean(map(fmean, costs)) if all(costs) else None


def outcome_of(question: Question, study: Study | None) -> Outcome:
    name, known = question.outcome or ACCEPTANCE.id, dict(BUILT_IN_OUTCOMES)
    if name not in known and study and (methodology := study.methodology.value):
        known |= {each.id: each.outcome for each in methodology.outcomes}
    if name not in known:
        raise Refused(Finding("undeclared_outcome", f"There is no outcome '{name}'. {suggestion(name, known)}"))
    return replace(known[name], scale=question.scale or "difference")


def fitted_model(question: Question, outcome: Outcome, pilot: PilotData | None) -> AcceptanceModel | Spread:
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


def fitted_costs(results: EarlierResults | None, pilot: PilotData | None) -> CostModel:
    if results is None or pilot is None:
        return DEFAULT_COSTS
    try:
        spend = pilot_of(results, replace(BUILT_IN_OUTCOMES["spend"], scale="ratio"), pilot.control, pilot.treatment)
    except Refused:
        return DEFAULT_COSTS
    return fit_costs(spend.tasks)


def facts_of(pilot: PilotData, outcome: Outcome, notes: Sequence[str]) -> PilotFacts:
    factors = roughness(pilot.tasks, outcome.scale == "ratio")
    rounded = None if factors is None else [three_digits(factor) for factor in factors]
    repeats = has_repeats(pilot.tasks)
    return PilotFacts(pilot.control, pilot.treatment, len(pilot.tasks), pilot.left_out, repeats, rounded, notes)


def fitted_to_pilot(study: Study, resolved: ResolvedSuite) -> Fitted | None:
    """The assumptions that `own_pilot` gives, if there is one."""
    if not (pilot := own_pilot(study, resolved)):
        return None
    model = fitted_model(Question(), ACCEPTANCE, pilot[1])
    assert isinstance(model, AcceptanceModel)
    return Fitted(pilot[0], model)


def own_pilot(study: Study, resolved: ResolvedSuite) -> tuple[str, PilotData] | None:
    """The study's largest pilot of this suite's arms, by name. None if the registration gives its own assumptions."""
    usable = [(name, pilot) for name, pilot in _pilots(study, resolved) if isinstance(pilot, PilotData)]
    return max(usable, key=lambda pilot: len(pilot[1].tasks), default=None)


def pilots_set_aside(study: Study, resolved: ResolvedSuite) -> list[str]:
    """Where the default assumptions stand in for a pilot of arms with these names, a sentence on why."""
    pilots = dict(_pilots(study, resolved))
    if any(isinstance(each, PilotData) for each in pilots.values()):
        return []
    return [f"The pilot '{name}' was set aside for the default assumptions: {why}." for name, why in pilots.items()]


def _pilots(study: Study, resolved: ResolvedSuite) -> Iterator[tuple[str, PilotData | str]]:
    """Each pilot that might give this suite's assumptions, with its data or why it cannot."""
    registration = resolved.suite.registration
    if not registration or registration.primary.id != ACCEPTANCE.id:
        return
    if registration.mde.model_fields_set.intersection(ACCEPTANCE_KEYS):
        return
    control, *treatments = resolved.suite.arm_ids
    for name in study.suite_ids:
        suite = study.suite(name).value
        if not suite or suite.kind != "live" or suite.registration or not (study.location.runs / name).is_dir():
            continue
        try:
            pilot = _pilot(resolved, resolved_suite(study, name))
        except Refused as refused:
            pilot = refused.findings[0].message.rstrip(".")
        if isinstance(pilot, PilotData) or (control in suite.arm_ids and set(treatments) & set(suite.arm_ids)):
            yield name, pilot


def _pilot(resolved: ResolvedSuite, other: ResolvedSuite) -> PilotData | str:
    ours, theirs = _contents(resolved), _contents(other)
    control, *treatments = (next((arm for arm in theirs if theirs[arm] == each), "") for each in ours.values())
    # Arms that are meant to be alike are told apart by their names.
    if resolved.suite.identical_arms and ours == theirs:
        control, *treatments = ours
    if not (control and any(treatments)):
        return "it sets up its arms differently"
    ran = PilotResults(other)
    if any(note.code == "arms_changed" for note in ran.caveats):
        return f"its arms or settings have changed since it ran. To go by it still, see `power --from {ran.plan.suite}`"
    results = EarlierResults(list(ran.observations.values()), (control, next(filter(None, treatments))))
    return pilot_of(results, ACCEPTANCE, None, None)


def _contents(resolved: ResolvedSuite) -> dict[str, str | None]:
    inputs = Inputs({}, dict(sorted(file_digests(resolved.location, set(resolved.configuration_inputs)).items())))
    return {arm.id: arm.content for arm in sealed_arms(resolved, inputs)}
