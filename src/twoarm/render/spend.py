"""Sentences on how far a suite has come and what it cost, the same in the terminal and in reports."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from twoarm.analysis.comparison import Comparison
from twoarm.analysis.progress import Account
from twoarm.analysis.registered import EarlierVersion, Results, Trial
from twoarm.analysis.tallies import Surroundings, Uptake
from twoarm.core.errors import counted, listing
from twoarm.core.money import dollars

_MAX_PAIRS = 12
_REASONS = {"ceiling": "cut by the ceiling", "look": "not needed after a look"}


def status_words(status: str) -> str:
    return status.replace("_at_ceiling", " at its ceiling").replace("_at_look", " at a look").replace("_", " ")


def left_out_notes(comparisons: Iterable[Comparison]) -> list[str]:
    return [
        f"{each.outcome}: {counted(each.pairs_left_out, 'pair')}, {counted(each.tasks_left_out, 'whole task')}."
        for each in comparisons
        if each.pairs_left_out or each.tasks_left_out
    ]


def spend_sentence(account: Account) -> str:
    spend = account.spend
    text = f"Charged {dollars(spend.charged_usd)}"
    if spend.ceiling_usd is not None:
        text += f" of a {dollars(spend.ceiling_usd)} ceiling"
    if spend.judges_usd:
        text += f", {dollars(spend.judges_usd)} of it for judges"
    if spend.reported_usd != spend.charged_usd:
        text += f"; agents reported {dollars(spend.reported_usd)}, and an unknown cost counts as its cap"
    if spend.unbounded_attempts:
        attempts = counted(spend.unbounded_attempts, "void attempt")
        text += f"; {attempts} had an unknown cost and no cap, so the true sum may be higher"
    if spend.in_flight_usd:
        text += f"; attempts that have not ended may add {dollars(spend.in_flight_usd)}"
    return f"{text}."


def void_sentences(account: Account) -> list[str]:
    if not account.void_causes:
        return []
    arms = listing(f"{number:,} in {arm}" for arm, number in account.void_attempts.items())
    causes = listing(f"{number:,} {cause}" for cause, number in account.void_causes.items())
    return [f"Void attempts, charged {dollars(account.spend.void_usd)} and never scored: {arms} ({causes})."]


def uptake_sentences(uptake: Mapping[str, Uptake]) -> list[str]:
    return [
        f"Uptake: {share.used:,} of {counted(share.jobs, 'job')} in {arm} showed use of it."
        for arm, share in uptake.items()
    ]


def prepare_sentences(surroundings: Surroundings) -> list[str]:
    took = listing(f"{seconds:.1f} s in {arm}" for arm, seconds in surroundings.prepare_s.items())
    return [f"Preparing a task took {took}; no job's time counts it."] if took else []


def flow_sentences(trial: Trial) -> list[str]:
    if not isinstance(trial, Results):
        return void_sentences(trial.account)
    told = [
        f"{listing(f'{number:,} {ending}' for ending, number in unfinished)} in {arm}"
        for arm, endings in trial.session_endings.items()
        if (unfinished := [(ending, number) for ending, number in endings.items() if ending != "success"])
    ]
    endings = [f"Sessions that ended otherwise than in success: {'; '.join(told)}."] if told else []
    return [
        *void_sentences(trial.account),
        *uptake_sentences(trial.uptake),
        *endings,
        *prepare_sentences(trial.surroundings),
    ]


def missing_notes(trial: Trial, only: str | None = None) -> list[str]:
    lines = []
    for stratum, pairs in trial.missing.items():
        groups = defaultdict(list)
        for pair in (each for each in pairs if only is None or each.treatment in (None, only)):
            lacks = f" (lacks {pair.lacks[0]})" if len(pair.lacks) == 1 else ""
            groups[pair.treatment, pair.reason].append(f"{pair.task} r{pair.repetition}{lacks}")
        for (treatment, reason), names in groups.items():
            told = f"{listing(filter(None, [stratum, treatment]))}: {len(names):,} {_REASONS.get(reason, reason)}"
            lines.append(told + ("" if reason in ("pending", "look") else f": {listing(names, _MAX_PAIRS)}"))
    return lines


def earlier_notes(versions: Iterable[EarlierVersion]) -> list[str]:
    return [
        f"version {each.version}: {listing([each.status.replace('_', ' '), *_concluded(each)])}" for each in versions
    ]


def _concluded(version: EarlierVersion) -> list[str]:
    scope = f" on these {counted(version.on_these_tasks, 'task')}" if version.on_these_tasks else ""
    if version.conclusions:
        return [f"{treatment} {' and '.join(words)}{scope}" for treatment, words in version.conclusions.items()]
    return [version.verdict + scope] if version.verdict else []
