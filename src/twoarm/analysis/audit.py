"""`verify`: everything that can be proved of a trial from its `runs/` folder alone."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import to_builtins

from twoarm.analysis.decision import going_on
from twoarm.analysis.registered import observed
from twoarm.core.digests import has_digest
from twoarm.core.errors import Finding, Refused
from twoarm.study.location import Location
from twoarm.trial.events import Look, Recorded
from twoarm.trial.plan import registered_order
from twoarm.trial.records import Record
from twoarm.trial.sealed import SEAL, SealedTrial, inspect_trial, version_folder

_Claim = tuple[int | None, int]


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    suite: str
    version: int
    head: str | None = None
    entries: int = 0
    entries_after_head: int | None = None
    # For whoever reviews a gated pull request: the trial's deviations and caveats, its earlier tries among them.
    notes: tuple[str, ...] = ()


def audit(location: Location, suite_id: str, version: int, head: str | None) -> Audit:
    folder = location.name_of(version_folder(location, suite_id, version))
    claims: dict[str, _Claim] = {}

    def note_claims(record: Record) -> None:
        claims[record.id] = record.charged_microusd, record.reported_microusd

    try:
        trial = inspect_trial(location, suite_id, version, note_claims)
    except Refused as refused:
        return Audit(list(refused.findings), suite_id, version)
    journal = trial.ledger.journal
    findings = [
        *(Finding("seal_changed", message, f"{folder}/{SEAL}") for message in _seal_faults(trial)),
        *trial.findings,
        *_cost_faults(trial, claims),
    ]
    findings = findings or _look_faults(location, trial)
    if journal.torn:
        message = "The last line is cut short. After a crash, `twoarm run` drops it; otherwise restore the journal."
        findings.append(Finding("journal_torn", message, journal.name, len(journal.entries) + 1))
    chain = [journal.anchor, *(entry.digest for entry in journal.entries)]
    if head is not None and head not in chain:
        message = (
            f"The journal never had the head {head}: its tail was cut or it was redone. It ends at {journal.head}."
        )
        findings.append(Finding("head_mismatch", message, journal.name))
    later = len(chain) - 1 - chain.index(head) if head in chain else None
    return Audit(findings, suite_id, version, journal.head, len(journal.entries), later)


def _seal_faults(trial: SealedTrial) -> list[str]:
    """Where a seal's parts disagree with its registration, as they do if it was edited and its digest redone."""
    seal, plan = trial.seal, trial.plan
    registered = [(each.id, each.role, each.scale) for each in plan.registration.outcomes]
    scales = {each.id: each.scale for each in plan.registration.outcomes}
    sealed = [(each.id, each.role, scales.get(each.id) if each.per_accepted else each.scale) for each in seal.outcomes]
    sound = {
        "The registration does not match the registration digest.": has_digest(plan.written, plan.registration_digest),
        "The plan in force is not the registration.": _within(plan.written, seal.in_force),
        "The outcomes in force are not the registered ones.": sealed == registered,
        "The inputs do not match their digest.": has_digest(to_builtins(seal.inputs), seal.inputs_digest),
        "The order is not the one that the seed gives.": plan.order == registered_order(plan.registration, plan.arms),
    }
    return [message for message, holds in sound.items() if not holds]


def _within(written: object, in_force: object) -> bool:
    if isinstance(written, dict) and isinstance(in_force, dict):
        return all(_within(value, in_force.get(key)) for key, value in written.items())
    if isinstance(written, list) and isinstance(in_force, list):
        return len(written) == len(in_force) and all(map(_within, written, in_force))
    # An id typed without quotes, such as 007, is a number as written and text in force.
    return written == in_force or (isinstance(in_force, str) and isinstance(written, int | float))


def _look_faults(location: Location, trial: SealedTrial) -> list[Finding]:
    plan, journal = trial.plan, trial.ledger.journal
    looks = [(line, entry) for line, entry in enumerate(journal.entries, 1) if isinstance(entry, Look)]
    observations = observed(location, plan.suite, plan.version)[1] if looks else {}
    return [
        Finding("look_mismatch", f"Look {look.look} did not go on or stop as its records require.", journal.name, line)
        for line, look in looks
        if look.go_on != going_on(plan, trial.ledger.progress, observations, look.look)
    ]


def _cost_faults(trial: SealedTrial, claims: Mapping[str, _Claim]) -> list[Finding]:
    journal = trial.ledger.journal
    return [
        Finding("cost_mismatch", f"The cost noted for {entry.job} is not that of its record.", journal.name, line)
        for line, entry in enumerate(journal.entries, 1)
        if isinstance(entry, Recorded)
        and claims.get(entry.job) not in (None, (entry.charged_microusd, entry.reported_microusd))
    ]
