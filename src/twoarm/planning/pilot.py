"""What planning learns from a study and from earlier results: a suite's, a table's or a Harbor job's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from twoarm.findings import Finding, Refused, counted, listing, suggestion
from twoarm.importers import Layout, read_sources
from twoarm.importers.exploration import arms_named
from twoarm.money import to_usd
from twoarm.results.rows import Row
from twoarm.stats.compare import Task
from twoarm.study.load import Study
from twoarm.study.outcomes import Outcome
from twoarm.study.registration import Registration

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

    rows: Sequence[Row]
    arms: tuple[str, str] | None = None
    notes: Sequence[str] = ()
    caps: Mapping[str, float] = field(default_factory=dict)


def study_at(folder: Path) -> Study | None:
    try:
        return Study(folder)
    except Refused:
        return None


def next_registration(study: Study, pilots: Sequence[str]) -> tuple[str, Registration] | None:
    """The suite that is being planned: the study's one suite with a registration, other than the pilot."""
    suites = {name: study.suite(name).value for name in study.suite_ids if name not in pilots}
    registered = [(name, suite.registration) for name, suite in suites.items() if suite and suite.registration]
    return registered[0] if len(registered) == 1 else None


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
    from twoarm.results.results import suite_results

    found = suite_results(study.location.folder, suite_id)
    caps = {task: to_usd(cap) for task, cap in found.caps.items() if cap}
    notes = [each["message"] for each in found.caveats if each["code"] in ("sessions_unfinished", "arms_changed")]
    if unknown := sum(row.values["spend"] is None and row.task in caps for row in found.rows):
        notes.append(f"{counted(unknown, 'job')} reported no cost. Like the ceiling, this plan counts each at its cap.")
    return Results(found.rows, (found.control, found.treatment), notes, caps)


def pilot_of(results: Results, outcome: Outcome, control: str | None, treatment: str | None) -> Pilot:
    known: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in results.rows:
        if (value := row.values.get(outcome.id)) is not None and abs(value) < _LARGEST_VALUE:
            known[row.arm][row.task].append(value)
    if not known:
        present = sorted({name for row in results.rows for name, value in row.values.items() if value is not None})
        remedy = f"Give --outcome one of: {listing(present)}." if present else "Run it first."
        raise Refused(Finding("pilot_too_small", f"The pilot has no value for {outcome.id}. {remedy}"))
    if results.arms and control is None and treatment is None:
        arms = results.arms
    else:
        means = {arm: fmean(map(fmean, tasks.values())) for arm, tasks in known.items()}
        arms = _chosen_arms(results.rows, means, outcome, control, treatment)
    names = sorted({row.task for row in results.rows if row.arm in arms})
    paired = [(known[arms[0]][name], known[arms[1]][name]) for name in names]
    usable = [task for task in paired if all(task) and (outcome.scale != "ratio" or min(map(fmean, task)) > 0)]
    if len(usable) < 2:
        message = f"The pilot has {counted(len(usable), 'task')} with a usable {outcome.id} in both arms. It needs two"
        raise Refused(Finding("pilot_too_small", f"{message} at the least; ten or more make a useful pilot."))
    return Pilot(*arms, usable, len(names) - len(usable), _job_cost(results, arms))


def _chosen_arms(
    rows: Sequence[Row], means: dict[str, float], outcome: Outcome, control: str | None, treatment: str | None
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
    arms.sort(key=lambda arm: (arm.casefold() not in _CONTROL_NAMES, direction * means.get(arm, 0)))
    return arms[0], arms[1]


def _job_cost(results: Results, arms: tuple[str, str]) -> float | None:
    def charged(row: Row) -> float | None:
        cost = row.values.get("spend")
        return results.caps.get(row.task) if cost is None else cost

    costs = [[cost for row in results.rows if row.arm == arm and (cost := charged(row)) is not None] for arm in arms]
    return fmean(map(fmean, costs)) if all(costs) else None
