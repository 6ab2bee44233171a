"""A suite's jobs: finding them by name, a row for each, and all that is kept of one."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import structs

from twoarm.analysis.pilot import Pilot
from twoarm.analysis.registered import Blinded, Results
from twoarm.analysis.suites import read_suite, unblinded, version_to_read
from twoarm.core.errors import Finding, Refused, listing, suggestion
from twoarm.core.money import to_usd
from twoarm.harnesses.protocol import Step
from twoarm.study.load import Study
from twoarm.study.location import Location
from twoarm.study.resolved import resolved_suite
from twoarm.trial.ledger import Ledger, LocalFiles
from twoarm.trial.order import Job
from twoarm.trial.plan import plan_of
from twoarm.trial.records import DIFF, Counts, Values, prompt_name, steps_name
from twoarm.trial.sealed import read_seal
from twoarm.trial.stopping import Progress
from twoarm.trial.storage import read_json

JobStatus = Literal["recorded", "running", "void", "not_run"]
_SHOWN_BYTES = 200_000
_UNJUDGED_PHASES = ("image.", "prepare-", "setup-", "session-")
_PHASES = (*_UNJUDGED_PHASES, "gate-", "outcome-")
_OF_A_SESSION = re.compile(r"(?:session|steps|prompt)-([0-9]{1,9})\.")
_STEP = msgspec.json.Decoder(Step)


def jobs_named(name: str, order: Sequence[Job]) -> list[Job]:
    """One task's jobs, or some of them. Each part of `task--arm--r1` may be cut short, and later ones left out."""
    jobs = list(order)
    for place, begun in enumerate(name.split("--", 2)):
        parts = [job.id.split("--")[place] for job in jobs]
        meant = _begun_by(begun, parts)
        jobs = [job for job, part in zip(jobs, parts, strict=True) if part in meant]
    tasks = sorted({job.task for job in jobs})
    if len(tasks) > 1:
        raise Refused(Finding("ambiguous_name", f"'{name}' could be {listing(tasks)}. Type more of it."))
    if not tasks:
        known = {each for job in order for each in (job.id, job.task)}
        raise Refused(Finding("unknown_job", f"There is no job or task '{name}'. {suggestion(name, known)}"))
    return jobs


def _begun_by(begun: str, names: Iterable[str]) -> set[str]:
    """The names that start so. A whole name wins over those that it begins, so that `r1` is not also `r10`."""
    fitting = {name for name in names if f"{name}-".casefold().startswith(begun.casefold())}
    return {begun} & fitting or {name for name in fitting if name.casefold() == begun.casefold()} or fitting


def planned_order(study: Study, suite_id: str, version: int | None) -> Sequence[Job]:
    sealed = version_to_read(study, suite_id, version)
    return (
        read_seal(study.location, suite_id, sealed)[1] if sealed else plan_of(resolved_suite(study, suite_id))
    ).order


def completions(begun: str, order: Sequence[Job], *, jobs: bool) -> list[str]:
    """The shell's completions: tasks and, with `jobs`, a task's jobs once no other task fits."""
    tasks = sorted({job.task for job in order if job.task.startswith(begun)})
    if not jobs or len(tasks) > 1:
        return tasks
    return tasks + sorted(job.id for job in order if job.id.startswith(begun))


@dataclass(frozen=True, slots=True)
class JobRow:
    """A job's line in a list. All after `status` is empty without a record, and while blinded.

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
    """The jobs' rows, by task, then repetition, then arm."""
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


@dataclass(frozen=True)
class SessionSteps:
    """A session's prompt and steps: None where the harness could not tell them, and only some unless `whole`."""

    index: int
    prompt: str | None
    steps: list[Step] | None
    whole: bool = True


class AttemptFiles:
    """An attempt's folder. Unless it was `recorded`, all that tells of an outcome is hidden: a void can come late."""

    def __init__(self, folder: Path, *, recorded: bool) -> None:
        self.folder, self._recorded = folder, recorded
        names = [each.name for each in os.scandir(folder) if each.is_file()] if folder.is_dir() else []
        self.names = sorted(names, key=lambda name: (len(name), name))

    def diff(self) -> str | None:
        return _text(self.folder / DIFF) if self._recorded and DIFF in self.names else None

    def transcripts(self) -> dict[str, str]:
        phases = _PHASES if self._recorded else _UNJUDGED_PHASES
        names = [name for phase in phases for name in self.names if name.startswith(phase)]
        logs = {name: _text(self.folder / name) for name in names}
        for path in sorted(self.folder.parent.glob("judge-*/*.log")) if self._recorded else ():
            logs[f"{path.parent.name}/{path.name}"] = _text(path)
        return logs

    def sessions(self) -> list[SessionSteps]:
        indexes = {int(match[1]) for match in map(_OF_A_SESSION.match, self.names) if match}
        return [*map(self._session, sorted(indexes))]

    def _session(self, index: int) -> SessionSteps:
        prompt = _text(self.folder / prompt_name(index)) if prompt_name(index) in self.names else None
        if steps_name(index) not in self.names:
            return SessionSteps(index, prompt, None)
        steps, lines = [], (self.folder / steps_name(index)).read_bytes().splitlines()
        for line in lines:
            with suppress(ValueError, RecursionError):
                steps.append(_STEP.decode(line))
        return SessionSteps(index, prompt, steps, len(steps) == len(lines))


def _text(path: Path) -> str:
    content, half = path.read_bytes(), _SHOWN_BYTES // 2
    if len(content) > _SHOWN_BYTES:
        content = b"%b\n[the middle is only in %b]\n%b" % (content[:half], os.fsencode(path.name), content[-half:])
    return content.decode(errors="replace")


@dataclass(frozen=True)
class VoidAttempt:
    attempt: int
    cause: str
    message: str
    charged_usd: float


@dataclass(frozen=True)
class JobView:
    """All that is kept of a job. `record` is as stored, with other tools' keys, and `values` has its judges' too."""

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
    """The job that `name` means, or a list of several. While blinded, only a void job may be seen."""
    suite = read_suite(study, suite_id, version)
    summary = suite if isinstance(suite, Blinded) and suite.ledger else unblinded(suite)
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
