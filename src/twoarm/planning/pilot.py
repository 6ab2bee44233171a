"""What planning learns from a study and from earlier results: a suite's, a table's or a Harbor job's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from twoarm.findings import Finding, Refused, counted, listing, suggestion
from twoarm.importers import Layout, read_sources
from twoarm.importers.exploration import arms_named
from twoarm.money import charge, to_usd
from twoarm.plans.order import Contrast
from twoarm.results.observations import Observation, by_task
from twoarm.stats.compare import Task
from twoarm.study.load import Study
from twoarm.study.outcomes import Outcome

_CONTROL_NAMES = ("control", "baseline")
# Squares of differences must stay finite.
_LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Pilot:
    """`tasks` are those with a usable value in both arms. `job_cost` is the mean over the arms, in dollars."""

    control: str
    treatment: str
    tasks: Sequence[Task]
    left_out: int
    job_cost: float | None


@dataclass(frozen=True)
class Results:
    """Only a suite says which arm is which, and has `caps`: what a job of unknown cost is charged, by task."""

    rows: Sequence[Observation]
    arms: tuple[str, str] | None = None
    notes: Sequence[str] = ()
    caps: Mapping[str, int] = field(default_factory=dict)


def study_at(folder: Path) -> Study | None:
    try:
        return Study(folder)
    except Refused:
        return None


def read_results(sources: Sequence[str], study: Study | None, layout: Layout | None) -> Results:
    """A name that is both a suite and a path means the suite; `./name` means the path."""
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
    return Results([row for source in read for row in source.rows], notes=notes)


def _of_suite(study: Study, suite_id: str) -> Results:
    from twoarm.results.suites import read_suite, unblinded

    found = unblinded(read_suite(study, suite_id))
    rows, caps = list(found.observations.values()), {task: cap for task, cap in found.plan.caps.items() if cap}
    notes = [each.message for each in found.caveats if each.code in ("sessions_unfinished", "arms_changed")]
    if unknown := sum(row.values["spend"] is None and row.task in caps for row in rows):
        notes.append(f"{counted(unknown, 'job')} reported no cost. Like the ceiling, this plan counts each at its cap.")
    return Results(rows, found.plan.contrasts[0], notes, caps)


def pilot_of(results: Results, outcome: Outcome, control: str | None, treatment: str | None) -> Pilot:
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
    return Pilot(*arms, usable, len(paired) - len(usable), _job_cost(results, arms))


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


def _job_cost(results: Results, arms: tuple[str, str]) -> float | None:
    def charged(row: Observation) -> float | None:
        cost = row.values.get("spend")
        return to_usd(charge(None, 0, results.caps[row.task])) if cost is None and row.task in results.caps else cost

    costs = [[cost for row in results.rows if row.arm == arm and (cost := charged(row)) is not None] for arm in arms]
    return fmean(map(fmean, costs)) if all(costs) else None
