"""Measuring tasks, and writing their strata, and the size that `init` left open, into suites.

A value is open while the comment beside it names it, so one that the user changes stays as it is.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import UNSET, UnsetType

from twoarm.analysis.power.answer import Design
from twoarm.analysis.power.assumptions import fitted_to_pilot
from twoarm.analysis.power.proposal import Proposal
from twoarm.analysis.power.question import DEFAULT_REPETITIONS, Question, registered_suite, registered_suites
from twoarm.analysis.power.sizing import GOOD_CHANCE, MIN_CHANCE, Sizing, ranked
from twoarm.authoring.declarations import KeyComment, edit_declaration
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
from twoarm.study.resolved import ResolvedSuite, resolved_suite
from twoarm.trial.power_check import Fitted, Power, registered_power
from twoarm.trial.unsealed import recorded_tasks

_OPEN = rb"(?m)^( +%b: )(\S.*?) +# `stratify` chooses this while it is \2(?=\r?$)"
# A Harbor task has none, as its reference is a script.
Sizes = dict[str, int | None]


@dataclass(frozen=True)
class StratifyRequest:
    """The flags of `stratify`."""

    tasks: tuple[str, ...] = ()
    cuts: str | None = None
    into: tuple[str, ...] = ()
    sample: int = 10
    hold_out: bool = False


@dataclass(frozen=True)
class Filled:
    """A suite that was written to. With findings, it has no figures. `chance` is that of a right decision."""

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
    chance: float | UnsetType | None = UNSET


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

    begun = [name for name in trials if has_begun_trial(study, name, named[name])]
    message = "Jobs have run under this plan, so its strata are fixed. For a new trial, raise its `version`."
    refuse_any(
        Finding("already_begun", message, study.suite(name).file) for name in begun if _differ(named[name], groups)
    )
    for name in trials:
        if name not in begun:
            _write_strata(study, name, named[name], groups, cuts)
            _choose_size(folder, name)
    for name in filled:
        edit_declaration(
            study.location.root / study.suite(name).file, study.suite(name).file, {("tasks",): pilots[name]}
        )
    edited = Study(folder)
    suites = [_described(edited, name) for name in (*trials, *filled)]
    origin = "flag" if given else "suite" if recorded else "thirds"
    to_review = [task for task in sizes if awaits_review(study.location.root / study.task(task).file)]
    step = _next_step(edited, suites)
    return Stratified(cuts, origin, groups, sizes, suites, piloted, request.hold_out, to_review, step)


def write_design(folder: Path, suite_id: str, tasks: Sequence[str], design: Proposal, ceiling_usd: float) -> None:
    """Give a suite that has not begun these tasks, in strata, and all else that a proposal chooses."""
    study = Study(folder)
    sizes = _sizes(study, tuple(tasks))
    cuts = strata.thirds([size for size in sizes.values() if size is not None])
    _write_strata(study, suite_id, _live_suite(study, suite_id), strata.strata_of(sizes, cuts), cuts)
    values = {
        ("analysis", "about"): design.about,
        ("decision", "margin"): design.margin,
        ("mde", "effect"): design.effect or 1 - AcceptanceModel().control_rate,
        ("stopping", "repetitions"): design.repetitions,
        ("stopping", "budget_ceiling_usd"): ceiling_usd,
        ("stopping", "interim_analysis"): {"looks": design.looks} if design.looks > 1 else "none",
    }
    file = study.suite(suite_id).file
    edit_declaration(study.location.root / file, file, {("registration", *keys): each for keys, each in values.items()})


def _sizes(study: Study, task_ids: tuple[str, ...]) -> Sizes:
    tasks = study.chosen_tasks(task_ids)
    if not tasks:
        raise Refused(Finding("no_tasks", "The study has no task. Add some with `twoarm mine REPO`."))
    patches = {name: study.patches_of(name) for name in tasks}
    message = "The task has no `reference` to measure. Add one, or name the other tasks: twoarm stratify TASK..."
    unmeasured = (task for name, task in tasks.items() if not (patches[name] or task.sound().harbor))
    refuse_any(Finding("no_reference", message, task.file, 1) for task in unmeasured)
    return {name: total_size(paths) for name, paths in patches.items()}


def _sample(sizes: Sizes, most: int, tried: list[str]) -> list[str]:
    """A pilot's tasks. It keeps those that it has paid for."""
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
    """A suite's cut-offs. A comment holds them where `cuts` cannot, and in suites from before that key."""
    file = study.suite(name).file
    comment = strata.CUTS_COMMENT.search(text_of((study.location.root / file).read_bytes()) or "")
    noted = strata.parse_cuts(comment[1], file) if comment else []
    written = ",".join(texts_in(draft.registration and draft.registration.cuts))
    declared = strata.parse_cuts(written, file) if written else []
    return tuple(noted if set(declared) <= set(noted) else declared)


def _recorded_cuts(study: Study, trials: dict[str, Draft]) -> list[int] | None:
    recorded = {cuts for name, draft in trials.items() if (cuts := _cuts_in(study, name, draft))}
    if len(recorded) > 1:
        message = f"The suites {listing(trials)} have different cut-offs. Fill one at a time, or give --cuts."
        raise Refused(Finding("invalid_value", message))
    return list(recorded.pop()) if recorded else None


def _differ(draft: Draft, groups: list[strata.SizeBand]) -> bool:
    return not draft.registration or typed(draft.registration.strata, list[strata.SizeBand]) != groups


def _write_strata(study: Study, name: str, draft: Draft, groups: list[strata.SizeBand], cuts: list[int]) -> None:
    between, file = strata.cuts_between(groups, cuts), study.suite(name).file
    values: dict[tuple[str, ...], object] = {("registration", "strata"): groups, ("registration", "cuts"): between}
    if _differ(draft, groups) and draft.tasks is not UNSET:
        values["tasks",] = [task for group in groups for task in group.tasks]
    text = None if between == cuts or groups[0].id == strata.UNSIZED else strata.cuts_comment(cuts)
    comment = KeyComment(("registration", "cuts"), text, strata.CUTS_COMMENT)
    edit_declaration(study.location.root / file, file, values, comment)


def _choose_size(folder: Path, suite_id: str) -> None:
    """Write the fewest repetitions that are likely to decide, or else the likeliest up to three; then the looks."""
    study = Study(folder)
    path, methodology = study.location.root / study.suite(suite_id).file, study.methodology.value
    content = path.read_bytes()
    open_repetitions, open_looks = (re.search(_OPEN % key, content) for key in (b"repetitions", b"interim_analysis"))
    if not methodology or not (open_repetitions or open_looks):
        return
    least = methodology.publication.min_repetitions
    most = max(least, DEFAULT_REPETITIONS)
    # An earlier choice may not fit what the user has changed since, and would keep the suite from loading.
    _write_size(path, most, 1)
    with suppress(Refused):
        resolved = resolved_suite(study := Study(folder), suite_id)
        if not (sizing := _sizing(study, resolved, fitted_to_pilot(study, resolved))):
            return
        registration = registered_suite(study, suite_id).registration
        mde, stopping, tasks = registration.mde, registration.stopping, len(resolved.tasks)
        sizing = replace(sizing, question=Question(looks=None if open_looks else stopping.looks))

        def has_power(design: Design) -> bool:
            curve = sizing.curve(design.repetitions, design.looks)
            return curve.model.allows(mde.effect) and curve.power(tasks, mde.effect) >= mde.power

        options = range(least, most + 1) if open_repetitions else [stopping.repetitions]
        designs = [design for each in options if (design := sizing.with_best_looks(tasks, each))]
        if open_looks:
            # Looks cost a little power, and must not be why `register` refuses the trial.
            designs = [each if has_power(each) else replace(each, looks=1) for each in designs]
        if powered := list(filter(has_power, designs)) or designs:
            best = next((each for each in powered if each.right >= GOOD_CHANCE), None) or ranked(powered)[0]
            _write_size(path, best.repetitions, best.looks)


def _write_size(path: Path, repetitions: int, looks: int) -> None:
    content = path.read_bytes()
    values = {
        b"repetitions": b"%d" % repetitions,
        b"interim_analysis": b"{looks: %d}" % looks if looks > 1 else b"none",
    }
    for key, value in values.items():
        content = re.sub(_OPEN % key, rb"\g<1>%b # `stratify` chooses this while it is %b" % (value, value), content)
    replace_whole({path.resolve(): content})


def _sizing(study: Study, resolved: ResolvedSuite, fitted: Fitted | None) -> Sizing | None:
    """How a trial with the score test is planned, under the assumptions that `register` takes."""
    suite = next((each for each in registered_suites(study) if each.id == resolved.suite.id), None)
    if not suite or suite.terms.test != "score":
        return None
    mde = suite.registration.mde
    model = fitted.model if fitted else AcceptanceModel(mde.control_rate, mde.repeatability, mde.arm_correlation)
    return Sizing(Question(), ACCEPTANCE, suite.terms, model, DEFAULT_COSTS, None)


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
    filled = Filled(name, resolved.suite_file, [], len(resolved.tasks), jobs, repetitions, worst, None, None, 1, None)
    if not registration:
        return filled
    stopping, fitted = registration.stopping, fitted_to_pilot(study, resolved)
    sizing = _sizing(study, resolved, fitted) if registration.decision else None
    return replace(
        filled,
        ceiling_usd=stopping.budget_ceiling_usd,
        power=registered_power(resolved, registration, fitted) if registration.primary.id == ACCEPTANCE.id else None,
        looks=stopping.looks,
        chance=round(sizing.sized(len(resolved.tasks), repetitions, stopping.looks).right, 5) if sizing else None,
    )


def _next_step(study: Study, edited: list[Filled]) -> str:
    """The arguments of the command to run next."""
    trials = {name: draft.registration for name, draft in live_drafts(study).items() if draft.registration}
    if not edited:
        return f"stratify --into {next(iter(trials)) if len(trials) == 1 else 'SUITE'}"
    if any(suite.findings for suite in edited):
        return "check"
    if waiting := [name for name, registration in trials.items() if not registration.strata]:
        return f"stratify --into {waiting[0]}"
    unrun = [suite for suite in edited if suite.id not in trials and not (study.location.runs / suite.id).exists()]
    if (suite := (unrun or edited)[0]).id in trials:
        is_doubtful = isinstance(suite.chance, float) and suite.chance < MIN_CHANCE
        return f"{'power' if is_doubtful else 'register'} {suite.id}"
    return f"run {suite.id} --ceiling {f'{suite.worst_case_usd:.12g}' if suite.worst_case_usd else 'USD'}"
