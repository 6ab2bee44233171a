"""A suite's jobs, one row each, from `runs/` alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from twoarm.ledger.ledger import Ledger
from twoarm.ledger.records import Values
from twoarm.plans.order import Job
from twoarm.plans.stopping import Progress
from twoarm.results.pilot import Pilot
from twoarm.results.trial import Results

JobStatus = Literal["recorded", "running", "void", "not_run"]


@dataclass(frozen=True, slots=True)
class JobRow:
    """All after `status` is empty without a record, and while blinded. `values` has outcomes and counts of steps."""

    id: str
    task: str
    arm: str
    repetition: int
    status: JobStatus
    accepted: bool | None = None
    uptake: bool | None = None
    failed_gates: tuple[str, ...] = ()
    failed_tests: tuple[str, ...] = ()
    values: Values = field(default_factory=dict)


def status_of(progress: Progress, job_id: str) -> JobStatus:
    if job_id in progress.recorded:
        return "recorded"
    return "running" if job_id in progress.in_flight else "void" if job_id in progress.last_void else "not_run"


def job_rows(ledger: Ledger, jobs: Iterable[Job], *, blinded: bool = False) -> list[JobRow]:
    """By task, then repetition, then arm."""
    arms = ledger.progress.plan.arms
    ordered = sorted(jobs, key=lambda job: (job.block, arms.index(job.variant)))
    return [_row(ledger, job, blinded) for job in ordered]


def _row(ledger: Ledger, job: Job, blinded: bool) -> JobRow:
    row = JobRow(job.id, job.task, job.variant, job.repetition, status_of(ledger.progress, job.id))
    if blinded or row.status != "recorded" or not (record := ledger.read(job.id)):
        return row
    counts: Mapping[str, int | None] = {}
    return replace(
        row,
        accepted=record.outcome.completed,
        uptake=record.uptake,
        failed_gates=tuple(str(gate.id) for gate in record.outcome.checks or () if not gate.passed),
        failed_tests=record.tests.failed if record.tests else (),
        values={**counts, **record.values},
    )


def uptake_by_job(results: Results | Pilot) -> list[bool | None]:
    """In the order of the observations."""
    assert results.ledger
    records = (results.ledger.read(job_id) for job_id in results.observations)
    return [record.uptake if record else None for record in records]
