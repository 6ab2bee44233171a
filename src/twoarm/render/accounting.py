"""Sentences that account for a suite's money and jobs, and the notes that follow its short result."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from twoarm.analysis.pilot import Pilot
from twoarm.analysis.progress import Account, Spend, concealed_blocks
from twoarm.analysis.registered import EarlierVersion, Results, Trial
from twoarm.core.errors import counted, listing
from twoarm.core.money import dollars
from twoarm.render.outline import Block, notes

A_PAIR = "A pair is one task, run once in each arm; each run is a job."
_MAX_PAIRS = 12
_REASONS = {"ceiling": "cut by the ceiling", "look": "not needed after a look"}
_TRIES = ("earlier_try", "ran_unregistered")


def status_words(status: str) -> str:
    return status.replace("_at_ceiling", " at its ceiling").replace("_at_look", " at a look").replace("_", " ")


def cost_sentence(suite: Trial | Pilot) -> str:
    """What the suite cost, and how many jobs that paid for."""
    progress, spend, plan = suite.progress, suite.account.spend, suite.plan
    cost, planned = dollars(spend.charged_usd), len(plan.order)
    concealed = concealed_blocks(progress) if isinstance(suite, Trial) else ()
    ran = sum(job.id in progress.recorded and job.block not in concealed for job in plan.order)
    jobs = f"{ran:,} of {counted(planned, 'planned job')}"
    ceiling = "its ceiling" + (f" of {dollars(spend.ceiling_usd)}" if spend.ceiling_usd else "")
    subject = "The pilot" if isinstance(suite, Pilot) else "The trial"
    if progress.paused:
        return f"{subject} has cost {cost}, and is paused at {ceiling} after {jobs}."
    if progress.status == "stopped_at_ceiling":
        return f"{subject} cost {cost}, and stopped at {ceiling} after {jobs}."
    if progress.status == "stopped_at_look":
        return f"{subject} cost {cost}, and stopped early, after {jobs}."
    if not progress.finished:
        return f"{subject} has cost {cost} so far, for {jobs}."
    if ran < planned:
        return f"{subject} cost {cost}, for {jobs}."
    repetitions = plan.block_count // len(plan.caps)
    times = {1: "once", 2: "twice"}.get(repetitions, f"{repetitions:,} times")
    return f"{subject} cost {cost}, for {ran:,} jobs: {counted(len(plan.caps), 'task')}, {times} in each arm."


def closing_notes(suite: Trial | Pilot, qualifications: Sequence[str] = ()) -> list[Block]:
    """The caveats, deviations and earlier tries, which no result is shown without."""
    caveats = [each.message for each in suite.caveats if each.code not in _TRIES]
    tries = [each.message for each in suite.caveats if each.code in _TRIES]
    return [
        *notes("Caveats", [*qualifications, *caveats, *_spend_caveats(suite.account.spend)]),
        *notes("Deviations from the plan", [each.message for each in suite.deviations]),
        *notes("Earlier tries", [*tries, *earlier_notes(suite.earlier_versions)]),
    ]


def _spend_caveats(spend: Spend) -> list[str]:
    caveats = []
    if spend.reported_usd != spend.charged_usd:
        caveats.append(f"Only {dollars(spend.reported_usd)} of the cost is known: an unknown cost counts as its cap.")
    if spend.unbounded_attempts:
        attempts = counted(spend.unbounded_attempts, "void attempt")
        caveats.append(f"{attempts} had an unknown cost and no cap, so the true sum may be higher.")
    if spend.in_flight_usd:
        caveats.append(f"Attempts that have not ended may add {dollars(spend.in_flight_usd)}.")
    return caveats


def spend_sentences(account: Account) -> list[str]:
    """The whole charge, and the parts of it that paid for no scored job."""
    spend = account.spend
    ceiling = "" if spend.ceiling_usd is None else f" of a {dollars(spend.ceiling_usd)} ceiling"
    judges = f", {dollars(spend.judges_usd)} of it for judges" if spend.judges_usd else ""
    sentences = [f"Charged {dollars(spend.charged_usd)}{ceiling}{judges}."]
    if spend.self_reported_usd:
        sentences.append(f"No gateway saw {dollars(spend.self_reported_usd)} of it, which is the agent's own figure.")
    if account.void_causes:
        arms = listing(f"{number:,} in {arm}" for arm, number in account.void_attempts.items())
        causes = listing(f"{number:,} {cause}" for cause, number in account.void_causes.items())
        sentences.append(f"Void attempts, charged {dollars(spend.void_usd)} and never scored: {arms} ({causes}).")
    return sentences


def job_sentences(suite: Results | Pilot) -> list[str]:
    """Uptake, the sessions that did not succeed, and the time taken to prepare a task."""
    sentences = [
        f"Uptake: {share.used:,} of {counted(share.jobs, 'job')} in {arm} showed use of the change."
        for arm, share in suite.uptake.items()
    ]
    unfinished = [
        f"{others} in {arm}"
        for arm, endings in (suite.session_endings if isinstance(suite, Results) else {}).items()
        if (others := listing(f"{number:,} {ending}" for ending, number in endings.items() if ending != "success"))
    ]
    if unfinished:
        sentences.append(f"Sessions that did not end in success: {'; '.join(unfinished)}.")
    if took := listing(f"{seconds:.1f} s in {arm}" for arm, seconds in suite.surroundings.prepare_s.items()):
        sentences.append(f"Preparing a task took {took}; no job's time counts it.")
    return sentences


def missing_notes(trial: Trial, *, treatment: str | None = None, reason: str | None = None) -> list[str]:
    """The missing pairs by stratum: all, or those of one treatment or one reason."""
    groups = defaultdict(list)
    for stratum, pairs in trial.missing.items():
        for pair in pairs:
            if reason in (None, pair.reason) and (treatment is None or pair.treatment in (None, treatment)):
                lacks = f" (lacks {pair.lacks[0]})" if len(pair.lacks) == 1 else ""
                groups[stratum, pair.treatment, pair.reason].append(f"{pair.task} r{pair.repetition}{lacks}")
    return [
        f"{listing(filter(None, [stratum, arm]))}: {counted(len(names), 'pair')} {_REASONS.get(why, why)}"
        + ("" if why in ("pending", "look") else f": {listing(names, _MAX_PAIRS)}")
        for (stratum, arm, why), names in groups.items()
    ]


def earlier_notes(versions: Iterable[EarlierVersion]) -> list[str]:
    return [f"version {each.version}: {listing([status_words(each.status), *_conclusions(each)])}" for each in versions]


def _conclusions(version: EarlierVersion) -> list[str]:
    scope = f" on these {counted(version.on_these_tasks, 'task')}" if version.on_these_tasks else ""
    if version.conclusions:
        return [f"{treatment} {' and '.join(words)}{scope}" for treatment, words in version.conclusions.items()]
    return [version.verdict + scope] if version.verdict else []
