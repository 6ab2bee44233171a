"""Launches jobs as the stopping rule allows, and enters how each one ended. One thread does all the deciding."""

import errno
import signal
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from twoarm.clock import duration
from twoarm.findings import counted
from twoarm.job.attempt import Attempt
from twoarm.job.spec import Void
from twoarm.job.spending import last_report
from twoarm.ledger.ledger import Ledger
from twoarm.ledger.local import LocalFiles
from twoarm.money import dollars, to_usd
from twoarm.plans.events import Launch, Voided
from twoarm.plans.order import Job
from twoarm.runner.backoff import Backoff
from twoarm.runner.executor import Executor
from twoarm.runner.listener import Listener
from twoarm.runner.provenance import Provenance
from twoarm.runner.signals import on_stop_signals
from twoarm.runner.specs import Specs

MOST_ATTEMPTS = 3


@dataclass(frozen=True)
class Halt:
    """Why a run ended before its stopping rule was met. `job` is the one that could not be finished, if any."""

    code: str
    message: str
    job: str | None = None


INTERRUPTED = Halt("interrupted", "The run was interrupted.")


@dataclass(frozen=True)
class Work:
    """What a scheduler runs, and where its results go."""

    specs: Specs
    provenance: Provenance
    ledger: Ledger
    local: LocalFiles


class Scheduler:
    def __init__(self, work: Work, executor: Executor, jobs: int, max_wait_s: float, listener: Listener) -> None:
        self._work, self._executor, self._jobs, self._listener = work, executor, jobs, listener
        self._ledger, self._progress = work.ledger, work.ledger.progress
        self._backoff = Backoff(max_wait_s)
        self._events: SimpleQueue[Future[Attempt] | int] = SimpleQueue()
        self._running: dict[Future[Attempt], tuple[Job, Launch]] = {}
        self._voids: Counter[str] = Counter()
        self._warned: set[str] = set()
        self._halt: Halt | None = None
        self._asked_to_stop = False

    def run(self) -> Halt | None:
        with on_stop_signals(self._events.put), ThreadPoolExecutor(self._jobs) as threads:
            try:
                self._loop(threads)
            except BaseException:
                self._executor.interrupt()
                raise
        return None if self._progress.finished else self._halt

    def _loop(self, threads: ThreadPoolExecutor) -> None:
        while True:
            # News comes first: it may be a reason not to launch.
            while self._events.empty() and (job := self._due()):
                self._write(job, lambda: self._launch(job, threads))
            self._show_progress()
            pause = 0 if self._halt or self._progress.finished else self._backoff.remaining
            if self._running or pause or not self._events.empty():
                with suppress(Empty):
                    self._take(self._events.get(timeout=pause or None))
            elif not self._due():
                return

    def _due(self) -> Job | None:
        held = self._halt or self._backoff.remaining or len(self._running) >= self._jobs
        return None if held or not self._progress.has_room() else self._progress.next_job()

    def _launch(self, job: Job, threads: ThreadPoolExecutor) -> None:
        if self._halt:
            return
        launch = self._ledger.launch(job)
        self._work.local.note_launch(self._ledger.journal)
        logs = self._work.local.attempt_folder(job.id, launch.attempt)
        future = threads.submit(self._executor.attempt, self._work.specs.job(job), logs)
        self._running[future] = job, launch
        future.add_done_callback(self._events.put)

    def _take(self, event: Future[Attempt] | int) -> None:
        if isinstance(event, int):
            self._on_signal(event)
            return
        job, launch = self._running.pop(event)
        if lost := event.exception():
            spent = last_report(self._work.local.attempt_folder(job.id, launch.attempt))
            void = Void("worker_lost", str(lost))
            self._write(job, lambda: self._ledger.lose(job.id, void.cause, void.message, spent))
            self._after_void(job, void)
        else:
            self._enter(job, launch, event.result())

    def _enter(self, job: Job, launch: Launch, attempt: Attempt) -> None:
        if void := attempt.void:
            cost = attempt.reported, attempt.charged
            voided = Voided(job.id, launch.attempt, void.cause, void.message, attempt.started, *cost)
            self._write(job, lambda: self._ledger.enter(voided))
            self._after_void(job, void)
            return
        assert attempt.results
        record = self._work.provenance.record(job, launch, attempt.results, attempt.charged)
        self._write(job, lambda: self._ledger.record(record))
        self._backoff.note_success()
        for warning in record.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self._listener.note(f"In at least one job, {warning}.")
        pinned, found = self._work.specs.job(job).arm.harness_version, record.harness_version
        if pinned and found not in (None, pinned):
            self._stop("harness_version_mismatch", f"The agent is now version {found}, not {pinned}. Install {pinned}.")
        if record.cost_microusd is None and self._progress.ceiling and not launch.cap_microusd:
            message = "A job's cost is unknown, so the ceiling cannot hold. Set max_budget_usd_per_session."
            self._stop("unknown_cost", message)

    def _write(self, job: Job, entry: Callable[[], object]) -> None:
        """A failed write halts the run, but a paid result is tried once more, in the space that was held back."""
        try:
            entry()
        except OSError as error:
            code = "disk_full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "write_failed"
            self._stop(code, f"runs/ could not be written: {error.strerror}. Mend that first.")
            with suppress(OSError):
                self._work.local.free_reserve()
                self._ledger.recover()
                if job.id in self._progress.in_flight:
                    entry()

    def _after_void(self, job: Job, void: Void) -> None:
        if self._halt:
            return
        said = "".join(f"\n    {line[:300]}" for line in void.output.splitlines()[-10:])
        if void.cause != "rate_limited":
            self._voids[job.id] += 1
            if self._voids[job.id] == MOST_ATTEMPTS:
                self._stop(void.cause, f"{job.id} was void {MOST_ATTEMPTS} times; last, {void.message}.{said}", job.id)
            else:
                self._listener.note(f"{job.id} is void: {void.message}.")
        elif not self._backoff.remaining and not self._progress.finished:
            if pause := self._backoff.pause():
                self._listener.note(f"{job.id} is void: {void.message}. Launches pause for {duration(pause)}.")
            else:
                waited = duration(self._backoff.most_s)
                self._stop(void.cause, f"The limit outlasted --max-wait ({waited}): {void.message}.{said}", job.id)

    def _on_signal(self, number: int) -> None:
        self._halt = INTERRUPTED
        if number != signal.SIGINT or self._asked_to_stop:
            self._executor.interrupt()
        elif self._running:
            waiting = counted(len(self._running), "job")
            self._listener.note(f"Stopping once {waiting} can finish. A second Ctrl-C interrupts, and voids, the work.")
        self._asked_to_stop = True

    def _stop(self, code: str, message: str, job_id: str | None = None) -> None:
        self._halt = self._halt or Halt(code, message, job_id)

    def _show_progress(self) -> None:
        progress = self._progress
        limit = "" if progress.ceiling is None else f" of {dollars(to_usd(progress.ceiling))}"
        self._listener.progress(
            "jobs", progress.settled, len(progress.order), f"{dollars(to_usd(progress.charged))}{limit}"
        )
