"""`runs/<suite>/v<version>/`, read and checked. Whatever reads a trial reads it through here."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import to_builtins

from twoarm.core.digests import has_digest, is_stamped
from twoarm.core.documents import typed
from twoarm.core.errors import Finding, Refused, refuse_any
from twoarm.core.files import make_folder
from twoarm.study.location import Location
from twoarm.trial.ledger import Journal, Ledger
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.records import Record
from twoarm.trial.seal import SEAL_FORMATS, Seal, sealed_plan
from twoarm.trial.stopping import Progress
from twoarm.trial.storage import RESTORE, json_names, parsed, read_json, write_json

SEAL = "seal.json"
JOURNAL = "journal.jsonl"

EachRecord = Callable[[Record], None]


@dataclass(frozen=True)
class SealedTrial:
    seal: Seal
    plan: RegisteredPlan
    ledger: Ledger
    findings: list[Finding]


def version_folder(location: Location, suite_id: str, version: int) -> Path:
    return location.runs / suite_id / f"v{version}"


def has_begun(folder: Path) -> bool:
    """A journal that holds only amendments has launched nothing."""
    if any(name != SEAL for name in json_names(folder)):
        return True
    lines = (folder / JOURNAL).read_bytes().splitlines() if (folder / JOURNAL).exists() else []
    return any(
        (parsed(line) or {}).get("event") not in ("amend", "pause_at_ceiling", "earlier_tries") for line in lines
    )


def sealed_versions(location: Location, suite_id: str) -> list[int]:
    """Also those whose seal is gone, so that their absence is noticed."""
    parent = location.runs / suite_id
    names = os.listdir(parent) if suite_id.strip(".") and "/" not in suite_id and os.path.isdir(parent) else []
    folders = [parent / name for name in names if re.fullmatch(r"v[1-9][0-9]*", name)]
    return sorted(int(folder.name[1:]) for folder in folders if (folder / SEAL).exists() or has_begun(folder))


def remedy_for_change(location: Location, suite_id: str, version: int) -> str:
    if not has_begun(version_folder(location, suite_id, version)):
        return f"Nothing has run, so you may seal it again: twoarm register {suite_id}"
    newest = max(sealed_versions(location, suite_id))
    return f"Undo the change, or set the suite's `version: {newest + 1}` and register that as a new trial."


def write_seal(location: Location, seal: Seal) -> bool:
    """Write a seal under which nothing has begun. Returns whether an earlier one's journal went with it."""
    folder = version_folder(location, seal.suite, seal.version)
    make_folder(folder)
    if journalled := (folder / JOURNAL).exists():
        (folder / JOURNAL).unlink()
    write_json(folder / SEAL, to_builtins(seal))
    return journalled


def read_seal(location: Location, suite_id: str, version: int) -> tuple[Seal, RegisteredPlan]:
    path = version_folder(location, suite_id, version) / SEAL

    def refused(code: str, message: str) -> Refused:
        return Refused(Finding(code, message, location.name_of(path)))

    if (document := read_json(path)) is None:
        raise refused("seal_damaged", f"The seal is missing or is not JSON. {RESTORE}")
    if not is_stamped(document):
        raise refused("seal_changed", f"The seal was edited: it does not match its own digest. {RESTORE}")
    newer = refused("unknown_format", "A newer twoarm made this seal. Upgrade to read it.")
    if str(document.get("schema")) not in SEAL_FORMATS:
        raise newer
    if seal := typed(document, Seal):
        if (seal.suite, seal.version) != (suite_id, version):
            message = f"This is the seal of {seal.suite} version {seal.version}. Move its folder back."
            raise refused("seal_changed", message)
        with suppress(LookupError, ValueError):
            if (plan := sealed_plan(seal)) is None:
                raise newer
            if plan.barriers[-1] == len(plan.order):
                return seal, plan
    raise refused("seal_changed", f"This is not a seal as twoarm writes it. {RESTORE}")


def inspect_trial(
    location: Location, suite_id: str, version: int, each_record: EachRecord | None = None
) -> SealedTrial:
    """Records are handed to `each_record` and not kept, since a large trial's would not fit in memory."""
    (seal, plan), folder = read_seal(location, suite_id, version), version_folder(location, suite_id, version)
    # Listed before the journal is read: beside a live runner, every listed record then has its launch there.
    present = [name.removesuffix(".json") for name in json_names(folder) if name != SEAL]
    ledger = Ledger(
        folder, Journal.read(folder / JOURNAL, location.name_of(folder / JOURNAL), seal.digest), Progress(plan)
    )
    findings = _replay(ledger)
    journal_is_whole = not findings

    def fault(code: str, job_id: str, message: str) -> None:
        findings.append(Finding(code, message, location.name_of(Path(ledger.record_path(job_id)))))

    for job_id, expected in ledger.progress.recorded.items():
        document = read_json(ledger.record_path(job_id))
        if document is None and not os.path.lexists(ledger.record_path(job_id)):
            fault("record_missing", job_id, f"The journal notes this record, but it is gone. {RESTORE}")
        elif document is None:
            fault("record_changed", job_id, f"The record is damaged: it is not a JSON object. {RESTORE}")
        elif document.get("id") != job_id:
            fault("record_changed", job_id, f"The record was swapped: it is that of {document.get('id')!r}. {RESTORE}")
        elif not has_digest(document, expected):
            message = "The record was edited: it does not match its digest in the journal."
            fault("record_changed", job_id, f"{message} {RESTORE}")
        elif (record := typed(document, Record)) is None:
            fault("record_changed", job_id, f"This is not the job's record as twoarm writes it. {RESTORE}")
        elif each_record:
            each_record(record)
    for job_id in present if journal_is_whole else ():
        if job_id not in ledger.progress.recorded and not ledger.unnoted_record(job_id):
            message = (
                "The journal accounts for no such record: it was added or damaged, or the journal was cut. "
                f"Restore {JOURNAL} from git or a backup, or move a stray file away."
            )
            fault("record_added", job_id, message)
    return SealedTrial(seal, plan, ledger, findings)


def open_trial(location: Location, suite_id: str, version: int, each_record: EachRecord | None = None) -> SealedTrial:
    trial = inspect_trial(location, suite_id, version, each_record)
    refuse_any(trial.findings)
    return trial


def _replay(ledger: Ledger) -> list[Finding]:
    journal = ledger.journal
    for line, entry in enumerate(journal.entries, 1):
        if breach := ledger.progress.breach(entry):
            return [Finding(breach[0], f"{breach[1]}. This is not the trial that was sealed.", journal.name, line)]
        ledger.progress.apply(entry)
    return [journal.damage] if journal.damage else []
