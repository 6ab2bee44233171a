"""What `show` gives: a list of jobs, or one with its record, its void attempts and what was kept of their output."""

from dataclasses import dataclass
from pathlib import Path

from twoarm.findings import Finding, Refused
from twoarm.ledger.disk import read_json
from twoarm.ledger.ledger import Ledger
from twoarm.ledger.local import LocalFiles
from twoarm.money import to_usd
from twoarm.results.attempt_files import AttemptFiles, SessionSteps
from twoarm.results.job_names import jobs_named
from twoarm.results.job_rows import JobRow, JobStatus, job_rows, status_of
from twoarm.results.suites import read_suite, unblinded
from twoarm.results.trial import Blinded
from twoarm.study.load import Study
from twoarm.study.location import Location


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
    status: JobStatus
    record: object
    void_attempts: list[VoidAttempt]
    folder: str | None
    diff: str | None
    transcripts: dict[str, str]
    sessions: list[SessionSteps]


@dataclass(frozen=True)
class JobList:
    suite: str
    version: int
    blinded: bool
    jobs: list[JobRow]


def job_view(study: Study, suite_id: str, name: str | None, version: int | None) -> JobView | JobList:
    """While a trial is blinded, only a void job may be seen, and a list tells only what has run."""
    summary = read_suite(study, suite_id, version)
    ledger = (summary.ledger if isinstance(summary, Blinded) else None) or unblinded(summary).ledger
    assert ledger
    progress, plan, blinded = ledger.progress, ledger.progress.plan, isinstance(summary, Blinded)
    jobs = plan.order if name is None else jobs_named(name, plan.order)
    if len(jobs) > 1:
        return JobList(plan.suite, plan.version, blinded, job_rows(ledger, jobs, blinded=blinded))
    job_id = jobs[0].id
    if blinded and job_id in progress.in_flight:
        message = (
            f"{job_id} has not ended. If its runner died, the next `twoarm run {plan.suite}` voids it and goes on."
        )
        raise Refused(Finding("blinded", message))
    if job_id not in progress.last_void:
        unblinded(summary)
    return view_of(study.location, ledger, job_id)


def view_of(location: Location, ledger: Ledger, job_id: str) -> JobView:
    progress, plan = ledger.progress, ledger.progress.plan
    record = read_json(ledger.record_path(job_id)) if job_id in progress.recorded else None
    folder = Path(LocalFiles(location, plan.suite, plan.version).attempt_folder(job_id, progress.attempts[job_id]))
    files, voids = AttemptFiles(folder, recorded=bool(record)), (each for each in progress.voids if each.job == job_id)
    return JobView(
        suite=plan.suite,
        version=plan.version,
        job=job_id,
        status=status_of(progress, job_id),
        record=record,
        void_attempts=[VoidAttempt(v.attempt, v.cause, v.message, to_usd(v.charged_microusd)) for v in voids],
        folder=location.name_of(folder) if files.names else None,
        diff=files.diff(),
        transcripts=files.transcripts(),
        sessions=files.sessions(),
    )
