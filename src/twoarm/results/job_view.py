"""One job, for `show`: its record, its void attempts, and what was kept of their output."""

import os
from dataclasses import dataclass
from pathlib import Path

from twoarm.findings import Finding, Refused, suggestion
from twoarm.job.attempt import DIFF
from twoarm.ledger.disk import read_json
from twoarm.ledger.local import LocalFiles
from twoarm.money import to_usd
from twoarm.results.suites import read_suite, unblinded
from twoarm.results.trial import Blinded
from twoarm.study.load import Study

_SHOWN_BYTES = 200_000
_PHASES = ("prepare", "setup", "session", "gate", "outcome")


@dataclass(frozen=True)
class VoidAttempt:
    attempt: int
    cause: str
    message: str
    charged_usd: float


@dataclass(frozen=True)
class JobView:
    """`record` is as stored, with any keys that another tool gave it."""

    suite: str
    version: int
    job: str
    status: str
    record: object
    void_attempts: list[VoidAttempt]
    folder: str | None
    diff: str | None
    transcripts: dict[str, str]


def job_view(study: Study, suite_id: str, job_id: str, version: int | None) -> JobView:
    summary = read_suite(study, suite_id, version)
    ledger = (summary.ledger if isinstance(summary, Blinded) else None) or unblinded(summary).ledger
    assert ledger
    progress, version = ledger.progress, ledger.progress.plan.version
    if job_id not in progress.position:
        raise Refused(Finding("unknown_job", f"There is no job '{job_id}'. {suggestion(job_id, progress.position)}"))
    if isinstance(summary, Blinded) and job_id in progress.in_flight:
        message = f"{job_id} has not ended. If its runner died, the next `twoarm run {suite_id}` voids it and goes on."
        raise Refused(Finding("blinded", message))
    if job_id not in progress.last_void:
        unblinded(summary)
    record = read_json(ledger.record_path(job_id)) if job_id in progress.recorded else None
    folder = Path(LocalFiles(study.location, suite_id, version).attempt_folder(job_id, progress.attempts[job_id]))
    # An attempt can be voided during its gates, whose output would then be an outcome.
    phases = _PHASES if record else _PHASES[:3]
    names = sorted(os.listdir(folder), key=lambda name: (len(name), name)) if folder.is_dir() else []
    logs = [name for phase in phases for name in names if name.startswith(f"{phase}-")]
    voids = (void for void in progress.voids if void.job == job_id)
    return JobView(
        suite=suite_id,
        version=version,
        job=job_id,
        status="recorded" if record else "void" if job_id in progress.last_void else "not_run",
        record=record,
        void_attempts=[VoidAttempt(v.attempt, v.cause, v.message, to_usd(v.charged_microusd)) for v in voids],
        folder=study.location.name_of(folder) if names else None,
        diff=_text(folder / DIFF) if record and DIFF in names else None,
        transcripts={name: _text(folder / name) for name in logs},
    )


def _text(path: Path) -> str:
    content, half = path.read_bytes(), _SHOWN_BYTES // 2
    if len(content) > _SHOWN_BYTES:
        content = b"%b\n[the middle is only in %b]\n%b" % (content[:half], os.fsencode(path.name), content[-half:])
    return content.decode(errors="replace")
