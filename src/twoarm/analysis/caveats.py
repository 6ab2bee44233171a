"""What a reader of a result must also know: its weak points, and where the trial left its plan."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

from twoarm.analysis.progress import Note
from twoarm.analysis.tallies import ArmTally, Tallies, refusal_sentence
from twoarm.core.errors import Refused, counted, listing
from twoarm.core.network import Isolation
from twoarm.harnesses.protocol import Ending
from twoarm.harnesses.registry import HARNESSES
from twoarm.study.load import Study
from twoarm.study.location import Location
from twoarm.study.resolved import resolved_suite
from twoarm.trial.events import CAP_NOT_HELD, TASK_BROKEN, WRONG_MODEL, Try
from twoarm.trial.inputs import changes, inputs_of
from twoarm.trial.model_check import Answering
from twoarm.trial.power_check import effect_size
from twoarm.trial.seal import Seal
from twoarm.trial.sealed import SealedTrial, sealed_versions
from twoarm.trial.stopping import Progress
from twoarm.trial.unsealed import recorded_jobs

_EXPOSURES = {
    "no_sandbox": "no sandbox, where an agent could read the hidden tests",
    "open_network": "an open network, where an agent could fetch a published fix",
}
_MAX_SHARE_UNFINISHED = 0.2
_MAX_EDITS = 20


def design_caveats(location: Location, trial: SealedTrial) -> list[Note]:
    """The weak points of a trial's plan, and the other tries of its arms."""
    notes, power, primary = [], trial.seal.power, trial.plan.primary
    if power.underpowered:
        effect = effect_size(power.effect, primary.id, primary.scale, primary.unit)
        message = f"The trial was sealed underpowered: its chance of detecting {effect} was {power.shortfall}."
        notes.append(Note("underpowered", message))
    if judged := trial.plan.judges:
        message = f"Model-judged: {listing(judged)}. A model scored each diff without being told its arm, and may err."
        notes.append(Note("model_judged", message))
    if trial.seal.identical_arms:
        notes.append(Note("identical_arms", "This is an A/A trial: its arms are meant to be alike."))
    plan = trial.plan
    # Its earlier versions are listed as such while they are there.
    listed = {each for each in sealed_versions(location, plan.suite) if each < plan.version}
    tries = [
        t
        for t in (*trial.seal.earlier_tries, *trial.ledger.progress.later_tries)
        if (t.suite, t.found_in) != (plan.suite, "runs") or t.version not in listed
    ]
    notes += try_notes(plan.suite, tries, len(recorded_jobs(location, plan.suite)))
    return notes


def try_notes(suite_id: str, tries: Sequence[Try], unregistered_now: int = 0) -> list[Note]:
    own = [each for each in tries if (each.suite, each.status) == (suite_id, "unregistered")]
    notes = [Note("earlier_try", _try_sentence(each)) for each in tries if each not in own]
    if seen := max([unregistered_now, *(each.jobs for each in own)]):
        message = f"The suite also ran {counted(seen, 'job')} with no registration, whose outcomes were open to see."
        notes.append(Note("ran_unregistered", message))
    return notes


def _try_sentence(tried: Try) -> str:
    name = f"the suite {tried.suite}" + (f", version {tried.version}" if tried.version else "")
    known_from = {
        "runs": "",
        ".twoarm": " Only .twoarm/ still showed it.",
        "git": " Only git's history still showed it.",
    }
    if not tried.jobs:
        return f"These arms were sealed for some of these tasks before, as {name}; its runs, if any, are gone."
    conclusions = [f"{treatment} {' and '.join(words)}" for treatment, words in tried.conclusions.items()]
    endings = {"unregistered": "no registration", "unknown": "its result is gone", "running": "left unfinished"}
    summary = listing([counted(tried.jobs, "job"), *(conclusions or [endings.get(tried.status, "no result")])])
    before = f"These arms, or other drafts of them, were tried on some of these tasks before, as {name}"
    return f"{before}: {summary}.{known_from[tried.found_in]}"


def run_caveats(progress: Progress, isolation: Isolation, tallies: Mapping[str, ArmTally]) -> list[Note]:
    """The weak points of how a pilot's or a trial's jobs ran. None tells of an outcome."""
    notes, jobs = _loose_gates(tallies), sum(tally.sandboxes.total() for tally in tallies.values())
    exposures = {
        "no_sandbox": (sum(tally.sandboxes["none"] for tally in tallies.values()), isolation.sandbox == "none"),
        "open_network": (sum(tally.open_network for tally in tallies.values()), isolation.network == "open"),
    }
    for code, (exposed, is_planned) in exposures.items():
        if exposed or (is_planned and not jobs):
            some = counted(jobs, "job") if exposed == jobs else f"{exposed:,} of {jobs:,} jobs"
            notes.append(Note(code, f"{f'{some} ran' if jobs else 'Jobs will run'} with {_EXPOSURES[code]}."))
    if broken := [void.job.partition("--")[0] for void in progress.voids if void.cause == TASK_BROKEN]:
        message = f"A task stopped working during the run, which made {counted(len(broken), 'attempt')} void"
        notes.append(Note(TASK_BROKEN, f"{message}: {listing(sorted(set(broken)))}."))
    if CAP_NOT_HELD in progress.halts:
        notes.append(Note(CAP_NOT_HELD, "A session cost over twice its cap, so the agent did not keep to it."))
    return notes


def _loose_gates(tallies: Mapping[str, ArmTally]) -> list[Note]:
    if not (loose := sum(tally.exit_code_only for tally in tallies.values())):
        return []
    message = (
        f"In {counted(loose, 'job')} the exit code alone judged the hidden tests, since the task has no reference or "
        "its run showed no results. A runner that skips tests or leaves early also exits with 0."
    )
    return [Note("exit_code_only", message)]


def blinded_caveats(tallies: Mapping[str, ArmTally]) -> list[Note]:
    """What is worth knowing before more is spent, with no word of the arm."""
    refused = sum((tally.refused_requests for tally in tallies.values()), Counter[str]())
    return [Note("refused_requests", refusal_sentence(refused))] if refused else []


def outcome_caveats(tallies: Mapping[str, ArmTally]) -> list[Note]:
    """The caveats that tell how jobs went, which a blinded trial therefore lacks."""
    notes = _unfinished_sessions(tallies)
    for arm, tally in tallies.items():
        for warning, jobs in sorted(tally.warnings.items()):
            notes.append(Note("agent_warning", f"In {counted(jobs, 'job')} of {arm}, {warning}."))
        if hosts := tally.blocked_hosts:
            named = listing(host for host, _ in hosts.most_common())
            notes.append(Note("blocked_hosts", f"{arm} was refused {counted(hosts.total(), 'connection')}: {named}."))
        if refused := tally.refused_requests:
            notes.append(Note("refused_requests", f"{refusal_sentence(refused, arm)} Jobs may have failed for that."))
        if jobs := tally.rewards_missing:
            notes.append(Note("reward_missing", f"In {arm}, {counted(jobs, 'job')} gave no reward, and so failed."))
    return notes


def _unfinished_sessions(tallies: Mapping[str, ArmTally]) -> list[Note]:
    """A note for each arm with so many unfinished sessions that its set-up, and not its agent, may be at fault."""
    notes = []
    for arm, tally in tallies.items():
        ended = tally.endings
        others = {ending: number for ending, number in sorted(ended.items()) if ending != Ending.FINISHED.value}
        if sum(others.values()) > _MAX_SHARE_UNFINISHED * ended.total():
            counts = listing(f"{number:,} {ending}" for ending, number in others.items())
            message = (
                f"In {arm}, {sum(others.values()):,} of {counted(ended.total(), 'session')} did not finish ({counts}). "
                "They count as the agent's own failures; `twoarm show` tells whether its set-up was at fault."
            )
            notes.append(Note("sessions_unfinished", message))
    return notes


def deviations(study: Study, trial: SealedTrial, tallies: Tallies) -> list[Note]:
    notes, progress = job_deviations({arm.id: arm.model for arm in trial.seal.arms}, tallies), trial.ledger.progress
    for sealed in trial.seal.arms:
        arm, tally = sealed.id, tallies[sealed.id]
        if len({*tally.harness_versions, *filter(None, [sealed.harness_version])}) > 1:
            notes.append(Note("harness_changed", f"The agent of {arm} ran as {_shares(tally.harness_versions)}."))
        if later := {number: jobs for number, jobs in tally.revisions.items() if number > sealed.harness_revision}:
            revisions = HARNESSES[sealed.harness].revisions if sealed.harness in HARNESSES else ()
            fixes = revisions[sealed.harness_revision : max(later)]
            ran = f"{counted(sum(later.values()), 'job')} of {arm} ran after a fix to twoarm's {sealed.harness} harness"
            notes.append(Note("harness_fixed", f"{ran}: {'; '.join(fixes) or 'see its release'}."))
        if len(tally.answered_by) > 1:
            notes.append(Note("model_changed", f"The agent of {arm} was answered by {_shares(tally.answered_by)}."))
        # A helper model that only some jobs call on is no change of model.
        sets = [set(models) for models, _ in tally.models.most_common(50)]
        if any(not (one <= other or other <= one) for one, other in combinations(sets, 2)):
            named = Counter({" + ".join(models): jobs for models, jobs in tally.models.items()})
            notes.append(Note("model_changed", f"The agent of {arm} reported {_shares(named)}."))
    for skip in progress.skips:
        job = progress.job(skip.job)
        whose = f" in {job.variant}" if trial.plan.treatments[1:] and job.variant != trial.plan.control else ""
        message = f"Repetition {job.repetition} of {job.task} was given up{whose}: {skip.why}"
        notes.append(Note("pair_skipped", message))
    notes += [Note("judge_skipped", f"Judging {each.job} was given up: {each.why}") for each in progress.judge_skips]
    for amendment in progress.amendments:
        notes.append(Note("amended", f"{amendment.change}, while the trial was blinded: {amendment.why}"))
    return notes + _edits(study, trial.seal)


def job_deviations(asked: Mapping[str, str | None], tallies: Tallies) -> list[Note]:
    """The deviations that a pilot can have too. `asked` has each arm's model."""
    answering = Answering(asked)
    for arm, models in tallies.answers:
        answering.add(arm, models)
    wrong = [
        f"The arm {each.arm} asked for {each.asked}, but {each.answered} answered {counted(each.jobs, 'job')}, so its "
        "figures are not those of the model that it names."
        for each in answering.mismatches()
    ]
    notes = [Note(WRONG_MODEL, message) for message in wrong or filter(None, [answering.shared()])]
    rules = sum((tally.job_rules for tally in tallies.values()), Counter[int | None]())
    if len(rules) > 1:
        earlier = rules.total() - rules[max(rules, key=lambda number: number or 0)]
        message = (
            f"{earlier:,} of {counted(rules.total(), 'job')} ran under an earlier release of twoarm, whose rules for "
            "running and grading a job differ from those of the rest."
        )
        notes.append(Note("rules_changed", message))
    return notes


def _shares(jobs: Counter[str]) -> str:
    return listing(f"{name} ({counted(number, 'job')})" for name, number in sorted(jobs.items()))


def _edits(study: Study, seal: Seal) -> list[Note]:
    suite_id = seal.suite
    if suite_id not in study.suite_ids:
        return [Note("inputs_changed", "The suite's file is gone, so its inputs cannot be compared with the seal.")]
    try:
        resolved = resolved_suite(study, suite_id)
        edits = changes(seal.inputs, inputs_of(resolved), resolved)
        notes = [Note("inputs_changed", f"{file}: {how} after sealing.") for file, how in edits]
    except Refused as refused:
        notes = [Note("load_finding", f"The study no longer loads: {finding}") for finding in refused.findings]
    except OSError as error:
        notes = [Note("inputs_changed", f"An input can no longer be read: {error.strerror}.")]
    if len(notes) > _MAX_EDITS:
        notes[_MAX_EDITS:] = [Note(notes[0].code, f"And {len(notes) - _MAX_EDITS:,} more like these.")]
    return notes
