"""What a reader of a result must also know: where the trial left its plan, and the plan's own weak points."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations

from twoarm.findings import Json, Refused, counted, listing
from twoarm.harnesses.protocol import Ending
from twoarm.plans.inputs import changes, inputs_of
from twoarm.plans.power_check import effect_size, shortfall
from twoarm.plans.seal import Seal
from twoarm.results.trial_data import TrialData
from twoarm.study.design import design_of
from twoarm.study.load import Study

_MOST_EDITS = 20
_USUAL_SHARE_UNFINISHED = 0.2


def _noted(code: str, message: str) -> Json:
    return {"code": code, "message": message}


def deviations(study: Study, data: TrialData) -> list[Json]:
    found = []
    for arm, tally in data.tallies.items():
        pinned = next(
            data.seal.document[role] for role in ("control", "treatment") if data.seal.document[role]["id"] == arm
        )
        if len({*tally.harness_versions, *filter(None, [pinned["harness_version"]])}) > 1:
            found.append(_noted("harness_changed", f"The agent of {arm} ran as {_shares(tally.harness_versions)}."))
        if len(tally.answered_by) > 1:
            found.append(_noted("model_changed", f"The agent of {arm} was answered by {_shares(tally.answered_by)}."))
        # A helper model that only some jobs call on is no change of model.
        sets = [set(models) for models, _ in tally.models.most_common(50)]
        if any(not (one <= other or other <= one) for one, other in combinations(sets, 2)):
            named = Counter({" + ".join(models): jobs for models, jobs in tally.models.items()})
            found.append(_noted("model_changed", f"The agent of {arm} reported {_shares(named)}."))
    for (task, repetition), skip in data.progress.skipped.items():
        found.append(_noted("pair_skipped", f"Repetition {repetition} of {task} was given up: {skip['why']}"))
    return found + _edits(study, data.seal)


def _shares(jobs: Counter[str]) -> str:
    return listing(f"{name} ({counted(number, 'job')})" for name, number in sorted(jobs.items()))


def _edits(study: Study, seal: Seal) -> list[Json]:
    suite_id = seal.document["suite"]
    if suite_id not in study.suite_ids:
        return [_noted("inputs_changed", "The suite's file is gone, so its inputs cannot be compared with the seal.")]
    try:
        design = design_of(study, suite_id)
        edits = changes(seal.document["inputs"], inputs_of(design), design)
        found = [_noted("inputs_changed", f"{file}: {how} after sealing.") for file, how in edits]
    except Refused as refused:
        found = [_noted("load_finding", f"The study no longer loads: {finding}") for finding in refused.findings]
    except OSError as error:
        found = [_noted("inputs_changed", f"An input can no longer be read: {error.strerror}.")]
    if len(found) > _MOST_EDITS:
        found[_MOST_EDITS:] = [_noted(found[0]["code"], f"And {len(found) - _MOST_EDITS:,} more like these.")]
    return found


def caveats(data: TrialData) -> list[Json]:
    found, document = [], data.seal.document
    power, primary = document["power"], data.seal.outcomes("primary")[0]
    if power["underpowered"]:
        effect = effect_size(power["effect"], primary.id, primary.scale, primary.unit)
        message = f"The trial was sealed underpowered: its chance of detecting {effect} was {shortfall(power)}."
        found.append(_noted("underpowered", message))
    if document["identical_arms"]:
        found.append(_noted("identical_arms", "This is an A/A trial: its arms are meant to be alike."))
    if seen := len(list(data.journal.path.parent.parent.glob("*--*.json"))):
        message = f"The suite also ran {counted(seen, 'job')} with no registration, whose outcomes were open to see."
        found.append(_noted("ran_unregistered", message))
    if unwalled := sum(tally.sandboxes["none"] for tally in data.tallies.values()):
        message = f"{counted(unwalled, 'job')} ran with no sandbox, where an agent could read the hidden tests."
        found.append(_noted("no_sandbox", message))
    if data.progress.finished:
        found += unfinished_sessions({arm: tally.endings for arm, tally in data.tallies.items()})
        found += [
            _noted("agent_warning", f"In {counted(jobs, 'job')} of {arm}, {warning}.")
            for arm, tally in data.tallies.items()
            for warning, jobs in sorted(tally.warnings.items())
        ]
    return found


def unfinished_sessions(endings: Mapping[str, Counter[str]]) -> list[Json]:
    """These are outcomes, but so many of them may be a broken set-up, which must not pass for a worse agent."""
    found = []
    for arm, ended in endings.items():
        others = {ending: number for ending, number in sorted(ended.items()) if ending != Ending.FINISHED.value}
        if sum(others.values()) > _USUAL_SHARE_UNFINISHED * ended.total():
            told = listing(f"{number:,} {ending}" for ending, number in others.items())
            message = (
                f"In {arm}, {sum(others.values()):,} of {counted(ended.total(), 'session')} did not finish ({told}). "
                "They count as the agent's own failures; `twoarm show` tells whether its set-up was at fault."
            )
            found.append(_noted("sessions_unfinished", message))
    return found
