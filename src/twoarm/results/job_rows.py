"""A suite's jobs, one row each, from `runs/` alone."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec import structs

from twoarm.ledger.records import Counts, Values
from twoarm.plans.order import Job
from twoarm.plans.stopping import Progress
from twoarm.results.pilot import Pilot
from twoarm.results.trial import Blinded, Results

JobStatus = Literal["recorded", "running", "void", "not_run"]


@dataclass(frozen=True, slots=True)
class JobRow:
    """All after `status` is empty without a record, and while blinded.

    `values` has every outcome and the counts of steps. A pilot's methodology may have `excluded` the job.
    """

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
    excluded: bool = False


def _status(progress: Progress, job_id: str) -> JobStatus:
    if job_id in progress.recorded:
        return "recorded"
    return "running" if job_id in progress.in_flight else "void" if job_id in progress.last_void else "not_run"


def job_rows(summary: Blinded | Results | Pilot, jobs: Iterable[Job]) -> list[JobRow]:
    """By task, then repetition, then arm."""
    arms = summary.plan.arms
    # Which job of such a block was void would tell that it had failed.
    concealed = summary.progress.broken_blocks if isinstance(summary, Blinded) else ()
    return [
        JobRow(job.id, job.task, job.variant, job.repetition, "not_run")
        if job.block in concealed
        else _row(summary, job)
        for job in sorted(jobs, key=lambda job: (job.block, arms.index(job.variant)))
    ]


def _row(summary: Blinded | Results | Pilot, job: Job) -> JobRow:
    assert summary.ledger
    observation = None if isinstance(summary, Blinded) else summary.observations.get(job.id)
    # A pilot counts a record that a crash kept out of its journal.
    status = "recorded" if observation else _status(summary.ledger.progress, job.id)
    row = JobRow(job.id, job.task, job.variant, job.repetition, status)
    if isinstance(summary, Blinded) or status != "recorded" or not (record := summary.ledger.read(job.id)):
        return row
    return replace(
        row,
        accepted=record.outcome.completed,
        uptake=record.uptake,
        failed_gates=tuple(str(gate.id) for gate in record.outcome.checks or () if not gate.passed),
        failed_tests=record.tests.failed if record.tests else (),
        values={**structs.asdict(record.counts or Counts()), **(observation or record).values},
        excluded=observation is None,
    )
