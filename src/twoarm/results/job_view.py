"""One job, for `show`: its record, its void attempts, and what was kept of their output."""

import os
from pathlib import Path

from twoarm.findings import Finding, Json, Refused, suggestion
from twoarm.job.attempt import DIFF
from twoarm.ledger.disk import read_json
from twoarm.ledger.ledger import Ledger
from twoarm.ledger.local import LocalFiles
from twoarm.ledger.sealed import open_trial
from twoarm.ledger.unsealed import open_unsealed, run_records
from twoarm.money import to_usd
from twoarm.results.choice import version_to_read
from twoarm.results.results import blinded, not_sealed
from twoarm.study.design import design_of
from twoarm.study.load import Study

_SHOWN_BYTES = 200_000
_PHASES = ("prepare", "setup", "session", "gate", "outcome")


def job_view(study: Study, suite_id: str, job_id: str, version: int | None) -> Json:
    ledger, version, blind = _ledger(study, suite_id, version)
    progress = ledger.progress
    if job_id not in progress.position:
        raise Refused(Finding("unknown_job", f"There is no job '{job_id}'. {suggestion(job_id, progress.position)}"))
    if blind and job_id in progress.in_flight:
        message = f"{job_id} has not ended. If its runner died, the next `twoarm run {suite_id}` voids it and goes on."
        raise Refused(Finding("blinded", message))
    if blind and job_id not in progress.last_void:
        raise blinded(suite_id)
    record = read_json(ledger.record_path(job_id)) if job_id in progress.recorded else None
    folder = Path(LocalFiles(study.location, suite_id, version).attempt_folder(job_id, progress.attempts[job_id]))
    # An attempt can be voided during its gates, whose output would then be an outcome.
    phases = _PHASES if record else _PHASES[:3]
    names = sorted(os.listdir(folder), key=lambda name: (len(name), name)) if folder.is_dir() else []
    logs = [name for phase in phases for name in names if name.startswith(f"{phase}-")]
    return {
        "suite": suite_id,
        "version": version,
        "job": job_id,
        "status": "recorded" if record else "void" if job_id in progress.last_void else "not_run",
        "record": record,
        "void_attempts": [
            {key: void[key] for key in ("attempt", "cause", "message")}
            | {"charged_usd": to_usd(void["charged_microusd"])}
            for void in progress.voids
            if void["job"] == job_id
        ],
        "folder": study.location.name_of(folder) if names else None,
        "diff": _text(folder / DIFF) if record and DIFF in names else None,
        "transcripts": {name: _text(folder / name) for name in logs},
    }


def _ledger(study: Study, suite_id: str, version: int | None) -> tuple[Ledger, int, bool]:
    if (sealed := version_to_read(study, suite_id, version)) is not None:
        ledger = open_trial(study.location, suite_id, sealed).ledger
        return ledger, sealed, not ledger.progress.finished
    design = design_of(study, suite_id)
    if design.suite.registration:
        raise not_sealed(suite_id)
    return open_unsealed(design, run_records(design)), design.suite.version, False


def _text(path: Path) -> str:
    content, half = path.read_bytes(), _SHOWN_BYTES // 2
    if len(content) > _SHOWN_BYTES:
        content = b"%b\n[the middle is only in %b]\n%b" % (content[:half], os.fsencode(path.name), content[-half:])
    return content.decode(errors="replace")
