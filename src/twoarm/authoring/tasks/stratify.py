"""Measuring tasks, and writing their strata, and the size that `init` left open, into suites.

A value is open while the comment beside it names it, so one that the user changes stays as it is.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import UNSET, UnsetType

from twoarm.analysis.power.question import DEFAULT_REPETITIONS, Question, registered_suites
from twoarm.analysis.power.sizing import GOOD_CHANCE, Sizing, ranked
from twoarm.authoring.declarations import Replacement, replace_lists
from twoarm.authoring.drafts import Draft, has_begun_trial, live_drafts, texts_in
from twoarm.authoring.tasks import strata
from twoarm.authoring.tasks.flags import awaits_review
from twoarm.core.documents import typed
from twoarm.core.errors import Finding, Refused, listing, refuse_any
from twoarm.core.files import replace_whole, text_of
from twoarm.stats.models import DEFAULT_COSTS, AcceptanceModel
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE
from twoarm.study.patches import total_size
from twoarm.study.resolved import resolved_suite
from twoarm.trial.power_check import Power, registered_power
from twoarm.trial.unsealed import recorded_tasks

_OPEN = rb"(?m)^( +%b: )(\S.*?) +# `stratify` chooses this while it is \2(?=\r?$)"
# A Harbor task has none, as its reference is a script.
Sizes = dict[str, int | None]


def choose_size(folder: Path, suite_id: str) -> None:
    """The fewest repetitions that are likely to decide, or else the likeliest up to the usual number; then looks."""
    study = Study(folder)
    path, methodology = study.location.root / study.suite(suite_id).file, study.methodology.value
    content = path.read_bytes()
    open_repetitions, open_looks = (re.search(_OPEN % key, content) for key in (b"repetitions", b"interim_analysis"))
    if not methodology or not (open_repetitions or open_looks):
        return
    least = methodology.publication.min_repetitions
    most = max(least, DEFAULT_REPETITIONS)
    # An earlier choice may not fit what the user has changed since, and would keep the suite from loading.
    _write(path, most, 1)
    suite = next((each for each in registered_suites(Study(folder)) if each.id == suite_id), None)
    if not suite or suite.terms.test != "score":
        return
    mde, stopping = suite.registration.mde, suite.registration.stopping
    model = AcceptanceModel(mde.control_rate, mde.repeatability, mde.arm_correlation)
    sizing = Sizing(
        Question(looks=None if open_looks else stopping.looks), ACCEPTANCE, suite.terms, model, DEFAULT_COSTS, None
    )

    def has_power(repetitions: int, looks: int) -> bool:
        return sizing.curve(repetitions, looks).power(suite.tasks, mde.effect) >= mde.power

    options = range(least, most + 1) if open_repetitions else [stopping.repetitions]
    designs = [resolved for each in options if (resolved := sizing.with_best_looks(suite.tasks, each))]
    if open_looks:
        # Looks cost a little power, and must not be why `register` refuses the trial.
        designs = [each if has_power(each.repetitions, each.looks) else replace(each, looks=1) for each in designs]
    powered = [each for each in designs if has_power(each.repetitions, each.looks)] or designs
    if powered:
        best = next((each for each in powered if each.right >= GOOD_CHANCE), None) or ranked(powered)[0]
        _write(path, best.repetitions, best.looks)


def _write(path: Path, repetitions: int, looks: int) -> None:
    content = path.read_bytes()
    values = {
        b"repetitions": b"%d" % repetitions,
        b"interim_analysis": b"{looks: %d}" % looks if looks > 1 else b"none",
    }
    for key, value in values.items():
        content = re.sub(_OPEN % key, rb"\g<1>%b # `stratify` chooses this while it is %b" % (value, value), content)
    replace_whole({path.resolve(): content})


@dataclass(frozen=True)
class StratifyRequest:
    """One field a flag."""

    tasks: tuple[str, ...]
    cuts: str | None
    into: tuple[str, ...]
    sample: int
    hold_out: bool


@dataclass(frozen=True)
class Filled:
    """A suite that was written to. With findings, it has no figures."""

    id: str
    file: str
    findings: list[Finding]
    tasks: int | UnsetType = UNSET
    jobs: int | UnsetType = UNSET
    repetitions: int | UnsetType = UNSET
    worst_case_usd: float | UnsetType | None = UNSET
    ceiling_usd: float | UnsetType | None = UNSET
    power: Power | UnsetType | None = UNSET
    looks: int | UnsetType = UNSET


@dataclass(frozen=True)
class Stratified:
    cuts: list[int]
    cuts_from: str
    strata: list[strata.SizeBand]
    lines: Sizes
    suites: list[Filled]
    pilot_tasks: list[str]
    held_out: bool
    to_review: list[str]
    next: str


def stratify(folder: Path, request: StratifyRequest) -> Stratified:
    study = Study(folder)
    given = None if request.cuts is None else strata.parse_cuts(request.cuts)
    named = {name: _live_suite(study, name) for name in request.into}
    trials = [name for name, draft in named.items() if draft.registration]
    sizes = _sizes(study, request.tasks)
    pilots = {name: texts_in(draft.tasks) for name, draft in live_drafts(study).items() if not draft.registration}
    filled = [name for name, tasks in pilots.items() if name in named or (trials and not tasks)]
    tried = {name: sorted(recorded_tasks(study.location, name).intersection(sizes)) for name in pilots}
    pilots |= {name: _sample(sizes, request.sample, tried[name]) for name in filled}
    piloted = sorted({task for tasks in (*pilots.values(), *tried.values()) for task in tasks}.intersection(sizes))
    if request.hold_out:
        sizes = _without(sizes, piloted)
    recorded = None if given else _recorded_cuts(study, {name: named[name] for name in trials})
    cuts = given or recorded or strata.thirds([size for size in sizes.values() if size is not None])
    groups = strata.strata_of(sizes, cuts)

    edits = {name: _for_trial(study, name, named[name], groups, cuts) for name in trials}
    edits |= {name: [Replacement(("tasks",), pilots[name])] for name in filled}
    for name, replacements in edits.items():
        file = study.suite(name).file
        if replacements:
            replace_lists(study.location.root / file, file, replacements)
        if name in trials and not has_begun_trial(study, name, named[name]):
            choose_size(folder, name)
    edited = Study(folder)
    suites = [_described(edited, name) for name in edits]
    origin = "flag" if given else "suite" if recorded else "thirds"
    to_review = [task for task in sizes if awaits_review(study.location.root / study.task(task).file)]
    step = _next_step(edited, suites)
    return Stratified(cuts, origin, groups, sizes, suites, piloted, request.hold_out, to_review, step)


def _sizes(study: Study, task_ids: tuple[str, ...]) -> Sizes:
    tasks = study.chosen_tasks(task_ids)
    if not tasks:
        raise Refused(Finding("no_tasks", "The study has no task. Add some with `twoarm mine REPO --verify COMMAND`."))
    patches = {name: study.patches_of(name) for name in tasks}
    message = "The task has no `reference` to measure. Add one, or name the other tasks: twoarm stratify TASK..."
    unmeasured = (task for name, task in tasks.items() if not (patches[name] or task.sound().harbor))
    refuse_any(Finding("no_reference", message, task.file, 1) for task in unmeasured)
    return {name: total_size(paths) for name, paths in patches.items()}


def _sample(sizes: Sizes, most: int, tried: list[str]) -> list[str]:
    """A pilot keeps the tasks that it has paid for."""
    untried = {task: sizes[task] for task in sizes.keys() - tried}
    return [*tried, *strata.sample_of(untried, max(0, most - len(tried)))]


def _without(sizes: Sizes, piloted: list[str]) -> Sizes:
    if len(piloted) == len(sizes):
        message = "--hold-out leaves no task for the trial. Mine more, or give an unrun pilot a smaller --sample."
        raise Refused(Finding("no_tasks", message))
    return {task: sizes[task] for task in sorted(set(sizes).difference(piloted))}


def _live_suite(study: Study, name: str) -> Draft:
    loaded = study.suite(name)
    if not (draft := typed(loaded.written, Draft)):
        raise Refused(*loaded.findings)
    if draft.kind != "live":
        raise Refused(Finding("not_live", f"'{name}' is not a live suite, so it takes no tasks.", loaded.file))
    return draft


def _cuts_in(study: Study, name: str, draft: Draft) -> tuple[int, ...]:
    """A comment holds them where `cuts` cannot hold them all, and in suites from before that key."""
    file = study.suite(name).file
    found = strata.CUTS_COMMENT.search(text_of((study.location.root / file).read_bytes()) or "")
    noted = strata.parse_cuts(found[1], file) if found else []
    written = ",".join(texts_in(draft.registration and draft.registration.cuts))
    declared = strata.parse_cuts(written, file) if written else []
    return tuple(noted if set(declared) <= set(noted) else declared)


def _recorded_cuts(study: Study, trials: dict[str, Draft]) -> list[int] | None:
    recorded = {cuts for name, draft in trials.items() if (cuts := _cuts_in(study, name, draft))}
    if len(recorded) > 1:
        message = f"The suites {listing(trials)} have different cut-offs. Fill one at a time, or give --cuts."
        raise Refused(Finding("invalid_value", message))
    return list(recorded.pop()) if recorded else None


def _for_trial(
    study: Study, name: str, draft: Draft, groups: list[strata.SizeBand], cuts: list[int]
) -> list[Replacement]:
    changed = not draft.registration or typed(draft.registration.strata, list[strata.SizeBand]) != groups
    if has_begun_trial(study, name, draft):
        if not changed:
            return []
        message = "Jobs have run under this plan, so its strata are fixed. For a new trial, raise its `version`."
        raise Refused(Finding("already_begun", message, study.suite(name).file))
    between = strata.cuts_between(groups, cuts)
    comment = None if between == cuts or groups[0].id == strata.UNSIZED else strata.cuts_comment(cuts)
    replacements = [
        Replacement(("registration", "strata"), groups, comment, strata.CUTS_COMMENT),
        Replacement(("registration", "cuts"), between),
    ]
    if changed and draft.tasks is not UNSET:
        replacements.append(Replacement(("tasks",), [task for group in groups for task in group.tasks]))
    return replacements


def _described(study: Study, name: str) -> Filled:
    try:
        resolved = resolved_suite(study, name)
    except Refused as refused:
        return Filled(name, study.suite(name).file, list(refused.findings))
    registration, cap = resolved.suite.registration, resolved.suite.max_budget_usd_per_session
    repetitions = registration.stopping.repetitions if registration else resolved.suite.repetitions
    sessions = len(resolved.arms) * repetitions * sum(len(task.prompts) for task in resolved.tasks.values())
    jobs = len(resolved.arms) * repetitions * len(resolved.tasks)
    worst = cap and round(cap * sessions, 6)
    ceiling = registration.stopping.budget_ceiling_usd if registration else None
    power = (
        registered_power(resolved, registration) if registration and registration.primary.id == "acceptance" else None
    )
    looks = registration.stopping.looks if registration else 1
    return Filled(name, resolved.suite_file, [], len(resolved.tasks), jobs, repetitions, worst, ceiling, power, looks)


def _next_step(study: Study, edited: list[Filled]) -> str:
    """A command's arguments."""
    trials = {name: draft.registration for name, draft in live_drafts(study).items() if draft.registration}
    if not edited:
        return f"stratify --into {next(iter(trials)) if len(trials) == 1 else 'SUITE'}"
    if any(suite.findings for suite in edited):
        return "check"
    if waiting := [name for name, registration in trials.items() if not registration.strata]:
        return f"stratify --into {waiting[0]}"
    unrun = [suite for suite in edited if suite.id not in trials and not (study.location.runs / suite.id).exists()]
    if (suite := (unrun or edited)[0]).id in trials:
        return f"register {suite.id}"
    return f"run {suite.id} --ceiling {f'{suite.worst_case_usd:.12g}' if suite.worst_case_usd else 'USD'}"
