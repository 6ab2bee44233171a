"""Where a trial left its plan."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations

from twoarm.findings import Refused, counted, listing
from twoarm.harnesses.registry import HARNESSES
from twoarm.ledger.sealed import SealedTrial
from twoarm.money import dollars, to_usd
from twoarm.plans.answering import Answering
from twoarm.plans.events import WRONG_MODEL
from twoarm.plans.inputs import changes, inputs_of
from twoarm.plans.seal import Seal
from twoarm.results.standing import Note
from twoarm.results.tallies import Tallies
from twoarm.study.design import design_of
from twoarm.study.load import Study

_MOST_EDITS = 20


def deviations(study: Study, trial: SealedTrial, tallies: Tallies) -> list[Note]:
    found, progress = job_deviations({arm.id: arm.model for arm in trial.seal.arms}, tallies), trial.ledger.progress
    for sealed in trial.seal.arms:
        arm, tally = sealed.id, tallies[sealed.id]
        if len({*tally.harness_versions, *filter(None, [sealed.harness_version])}) > 1:
            found.append(Note("harness_changed", f"The agent of {arm} ran as {_shares(tally.harness_versions)}."))
        if later := {
            revision: jobs for revision, jobs in tally.revisions.items() if revision > sealed.harness_revision
        }:
            fixes = (
                HARNESSES[sealed.harness].revisions[sealed.harness_revision : max(later)]
                if sealed.harness in HARNESSES
                else ()
            )
            ran = f"{counted(sum(later.values()), 'job')} of {arm} ran after a fix to twoarm's {sealed.harness} harness"
            found.append(Note("harness_fixed", f"{ran}: {'; '.join(fixes) or 'see its release'}."))
        if len(tally.answered_by) > 1:
            found.append(Note("model_changed", f"The agent of {arm} was answered by {_shares(tally.answered_by)}."))
        # A helper model that only some jobs call on is no change of model.
        sets = [set(models) for models, _ in tally.models.most_common(50)]
        if any(not (one <= other or other <= one) for one, other in combinations(sets, 2)):
            named = Counter({" + ".join(models): jobs for models, jobs in tally.models.items()})
            found.append(Note("model_changed", f"The agent of {arm} reported {_shares(named)}."))
    for skip in progress.skips:
        job = progress.job(skip.job)
        whose = f" in {job.variant}" if trial.plan.treatments[1:] and job.variant != trial.plan.control else ""
        message = f"Repetition {job.repetition} of {job.task} was given up{whose}: {skip.why}"
        found.append(Note("pair_skipped", message))
    found += [Note("judge_skipped", f"Judging {each.job} was given up: {each.why}") for each in progress.judge_skips]
    for amendment in progress.amendments:
        raised = f"The ceiling was raised to {dollars(to_usd(amendment.ceiling_microusd or 0))}"
        what = f"The task {amendment.withdraw} was withdrawn" if amendment.withdraw else raised
        found.append(Note("amended", f"{what}, while the trial was blinded: {amendment.why}"))
    return found + _edits(study, trial.seal)


def job_deviations(asked: Mapping[str, str | None], tallies: Tallies) -> list[Note]:
    """Those that a pilot can have too. `asked` has each arm's model."""
    answering = Answering(asked)
    for arm, models in tallies.answers:
        answering.add(arm, models)
    wrong = [
        f"The arm {each.arm} asked for {each.asked}, but {each.answered} answered {counted(each.jobs, 'job')}."
        for each in answering.mismatches()
    ]
    found = [Note(WRONG_MODEL, message) for message in wrong or filter(None, [answering.shared()])]
    rules = sum((tally.job_rules for tally in tallies.values()), Counter[int | None]())
    if len(rules) > 1:
        earlier = rules.total() - rules[max(rules, key=lambda number: number or 0)]
        message = (
            f"{earlier:,} of {counted(rules.total(), 'job')} ran under an earlier release of twoarm, whose rules for "
            "running and grading a job differ from those of the rest."
        )
        found.append(Note("rules_changed", message))
    return found


def _shares(jobs: Counter[str]) -> str:
    return listing(f"{name} ({counted(number, 'job')})" for name, number in sorted(jobs.items()))


def _edits(study: Study, seal: Seal) -> list[Note]:
    suite_id = seal.suite
    if suite_id not in study.suite_ids:
        return [Note("inputs_changed", "The suite's file is gone, so its inputs cannot be compared with the seal.")]
    try:
        design = design_of(study, suite_id)
        edits = changes(seal.inputs, inputs_of(design), design)
        found = [Note("inputs_changed", f"{file}: {how} after sealing.") for file, how in edits]
    except Refused as refused:
        found = [Note("load_finding", f"The study no longer loads: {finding}") for finding in refused.findings]
    except OSError as error:
        found = [Note("inputs_changed", f"An input can no longer be read: {error.strerror}.")]
    if len(found) > _MOST_EDITS:
        found[_MOST_EDITS:] = [Note(found[0].code, f"And {len(found) - _MOST_EDITS:,} more like these.")]
    return found
