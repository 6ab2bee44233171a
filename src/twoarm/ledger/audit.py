"""`verify`: everything that can be proved of a trial from its `runs/` folder alone."""

from typing import Any

from twoarm.findings import Finding, Json, Refused
from twoarm.ledger import records
from twoarm.ledger.sealed import SEAL, SealedTrial, inspect_trial, version_folder
from twoarm.plans.digest import has_digest
from twoarm.plans.seal import Seal, registered_order
from twoarm.study.location import Location


def audit(location: Location, suite_id: str, version: int, head: str | None) -> Json:
    folder = location.name_of(version_folder(location, suite_id, version))
    claims: dict[str, tuple[object, ...]] = {}

    def note_claims(record: Json, _: records.Values) -> None:
        claims[record["id"]] = record.get("charged_microusd"), records.reported_microusd(record)

    document: Json = {"suite": suite_id, "version": version, "head": None, "entries": 0, "entries_after_head": None}
    try:
        trial = inspect_trial(location, suite_id, version, note_claims)
    except Refused as refused:
        return {"findings": [finding.as_json() for finding in refused.findings]} | document
    journal = trial.ledger.journal
    findings = [
        *(Finding("seal_changed", message, f"{folder}/{SEAL}") for message in _seal_faults(trial.seal)),
        *trial.findings,
        *_cost_faults(trial, claims),
    ]
    if journal.torn:
        message = "The last line is cut short. After a crash, `twoarm run` drops it; otherwise restore the journal."
        findings.append(Finding("journal_torn", message, journal.name, len(journal.entries) + 1))
    chain = [trial.seal.digest, *(entry["digest"] for entry in journal.entries)]
    if head in chain:
        document["entries_after_head"] = len(chain) - 1 - chain.index(head)
    elif head is not None:
        message = (
            f"The journal never had the head {head}: its tail was cut or it was redone. It ends at {journal.head}."
        )
        findings.append(Finding("head_mismatch", message, journal.name))
    document |= {"head": journal.head, "entries": len(journal.entries)}
    return {"findings": [finding.as_json() for finding in findings]} | document


def _seal_faults(seal: Seal) -> list[str]:
    """A seal can be edited and its own digest redone; its parts must then still agree with the registration."""
    document = seal.document
    faults = {
        "The registration does not match the registration digest.": not has_digest(
            document.get("registration"), document.get("registration_digest")
        ),
        "The plan in force is not the registration.": not _within(document.get("registration"), seal.registration),
        "The outcomes in force are not the registered ones.": not _within(
            seal.registration.get("outcomes"), document.get("outcomes")
        ),
        "The inputs do not match their digest.": not has_digest(document.get("inputs"), document.get("inputs_digest")),
        "The order is not the one that the seed gives.": seal.order != registered_order(seal.registration, seal.arms),
    }
    return [message for message, found in faults.items() if found]


def _within(written: Any, in_force: Any) -> bool:
    if isinstance(written, dict) and isinstance(in_force, dict):
        return all(_within(value, in_force.get(key)) for key, value in written.items())
    if isinstance(written, list) and isinstance(in_force, list):
        return len(written) == len(in_force) and all(map(_within, written, in_force))
    # An id typed without quotes, such as 007, is a number as written and text in force.
    return bool(written == in_force) or (isinstance(in_force, str) and isinstance(written, int | float))


def _cost_faults(trial: SealedTrial, claims: dict[str, tuple[object, ...]]) -> list[Finding]:
    journal = trial.ledger.journal
    return [
        Finding("cost_mismatch", f"The cost noted for {entry['job']} is not that of its record.", journal.name, line)
        for line, entry in enumerate(journal.entries, 1)
        if entry["event"] == "record"
        and claims.get(entry["job"]) not in (None, (entry["charged_microusd"], entry["reported_microusd"]))
    ]
