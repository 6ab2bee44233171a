"""What `show` gives: a list of jobs, or one with its record, its void attempts and what was kept of their output."""

from dataclasses import dataclass
from pathlib import Path

from twoarm.findings import Finding, Refused
from twoarm.ledger.disk import read_json
from twoarm.ledger.ledger import Ledger
from twoarm.ledger.local import LocalFiles
from twoarm.ledger.records import Values
from twoarm.money import to_usd
from twoarm.results.attempt_files import AttemptFiles, SessionSteps
from twoarm.results.job_names import jobs_named
from twoarm.results.job_rows import JobRow, JobStatus, job_rows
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
    """`record` is as stored, with any keys that another tool gave it. `values` has its judges' too."""

    suite: str
    version: int
    job: str
    status: JobStatus
    record: object
    values: Values
    model_judged: tuple[str, ...]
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
    found = read_suite(study, suite_id, version)
    summary = found if isinstance(found, Blinded) and found.ledger else unblinded(found)
    plan, blinded = summary.plan, isinstance(summary, Blinded)
    rows = job_rows(summary, plan.order if name is None else jobs_named(name, plan.order))
    if len(rows) > 1:
        return JobList(plan.suite, plan.version, blinded, rows)
    if blinded and rows[0].status == "running":
        remedy = f"If its runner died, the next `twoarm run {plan.suite}` voids it and goes on."
        raise Refused(Finding("blinded", f"{rows[0].id} has not ended. {remedy}"))
    if rows[0].status != "void":
        unblinded(summary)
    assert summary.ledger
    return view_of(study.location, summary.ledger, rows[0])


def view_of(location: Location, ledger: Ledger, job: JobRow) -> JobView:
    progress, plan = ledger.progress, ledger.progress.plan
    record = read_json(ledger.record_path(job.id)) if job.status == "recorded" else None
    folder = Path(LocalFiles(location, plan.suite, plan.version).attempt_folder(job.id, progress.attempts[job.id]))
    files = AttemptFiles(folder, recorded=bool(record))
    voids = (each for each in progress.voids_by_job if each.job == job.id)
    return JobView(
        suite=plan.suite,
        version=plan.version,
        job=job.id,
        status=job.status,
        record=record,
        values=job.values,
        model_judged=tuple(plan.judges),
        void_attempts=[VoidAttempt(v.attempt, v.cause, v.message, to_usd(v.charged_microusd)) for v in voids],
        folder=location.name_of(folder) if files.names else None,
        diff=files.diff(),
        transcripts=files.transcripts(),
        sessions=files.sessions(),
    )
