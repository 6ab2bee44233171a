"""Launches jobs as the stopping rule allows, and enters how each one ended. One thread does all the deciding."""

import errno
import signal
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from twoarm.core.clock import duration
from twoarm.core.errors import counted, indented
from twoarm.core.money import dollars, to_usd
from twoarm.job.attempt import Attempt
from twoarm.job.spec import Void
from twoarm.job.spending import last_report
from twoarm.job.worker.pool import Executor
from twoarm.runner.faults import FIRST_JOBS, Backoff, is_broken, last_words
from twoarm.runner.options import Listener, Options, on_stop_signals
from twoarm.runner.prepared import Specs
from twoarm.runner.recording import Judges, Provenance
from twoarm.trial.cost_projection import ceiling_warning, paused_words, project_cost, spend_words
from twoarm.trial.events import (
    CAP_NOT_HELD,
    TASK_BROKEN,
    UNPRICED_MODEL,
    WRONG_MODEL,
    Halted,
    JudgeLaunch,
    Launch,
    Look,
    Voided,
)
from twoarm.trial.ledger import Ledger, LocalFiles
from twoarm.trial.model_check import Answering
from twoarm.trial.order import Job
from twoarm.trial.records import Record
from twoarm.trial.stopping import Progress

MAX_ATTEMPTS = 3
_SHOWN_EVERY_S = 1.0


@dataclass(frozen=True)
class Halt:
    """Why a run ended before its stopping rule was met. `job` is the one that could not be finished, if any.

    If it is a judge of that job which could not, `judge_logs` is the folder of its last try.
    """

    code: str
    message: str
    job: str | None = None
    judge_logs: str | None = None
    broken_task: str | None = None


INTERRUPTED = Halt("interrupted", "The run was interrupted.")


def at_ceiling(progress: Progress) -> Halt:
    return Halt("ceiling_reached", paused_words(progress))


@dataclass(frozen=True)
class Work:
    """What a scheduler runs, and where its results go. `take_look` reads the outcomes, which a scheduler never does."""

    specs: Specs
    provenance: Provenance
    ledger: Ledger
    local: LocalFiles
    take_look: Callable[[], Look]


class Scheduler:
    """Runs a suite's jobs until its stopping rule is met, or something halts it."""

    def __init__(self, work: Work, executor: Executor, options: Options, listener: Listener) -> None:
        self._work, self._executor, self._jobs, self._listener = work, executor, options.jobs, listener
        self._ledger, self._progress = work.ledger, work.ledger.progress
        self._backoff = Backoff(options.max_wait_s)
        self._raising = options.advice and options.advice.raising
        self._events: SimpleQueue[Future[Attempt] | int] = SimpleQueue()
        self._running: dict[Future[Attempt], tuple[str, Launch | JudgeLaunch, float]] = {}
        self._judges = Judges(work.ledger, work.local)
        self._voids: Counter[str] = Counter()
        self._warned: set[str] = set()
        self._halt: Halt | None = None
        self._asked_to_stop = self._warned_of_ceiling = False
        self._answering = Answering({arm.id: arm.model for arm in work.specs.arms})

    def run(self) -> Halt | None:
        with on_stop_signals(self._events.put), ThreadPoolExecutor(self._jobs) as threads:
            try:
                self._review_earlier_runs()
                self._loop(threads)
            except BaseException:
                self._executor.interrupt()
                raise
        # An agent that broke its cap is news even where that took a pilot to its ceiling.
        if self._halt and (self._halt.code, self._progress.status) == (CAP_NOT_HELD, "stopped_at_ceiling"):
            return self._halt
        return None if self._progress.finished else self._halt or at_ceiling(self._progress)

    def _review_earlier_runs(self) -> None:
        """A crash can come between a fault and its halt."""
        progress = self._progress
        for void in progress.voids:
            if void.job in progress.position:
                self._watch_cap(void.reported_microusd, progress.plan.caps[progress.job(void.job).task])
        if self._answering.unlike_arms and WRONG_MODEL not in progress.halts:
            for record in filter(None, map(self._ledger.read, list(progress.recorded))):
                self._watch_models(record)

    def _watch_cap(self, cost: int, cap: int | None) -> None:
        """Before the charge is entered, which could otherwise end the trial at its ceiling."""
        if not cap or cost <= 2 * cap or CAP_NOT_HELD in self._progress.halts:
            return
        if self._progress.is_blinded:
            self._write(None, lambda: self._ledger.set_pause(True))
        message = (
            f"A session cost {dollars(to_usd(cost))}, over twice its cap of {dollars(to_usd(cap))}, so the cap does "
            "not hold this agent. Set a limit with your provider. If you run on, each job in flight is reckoned at the "
            "dearest job so far."
        )
        self._halt_once(CAP_NOT_HELD, message)

    def _watch_models(self, record: Record) -> None:
        self._answering.add(record.variant, record.answered_by)
        if WRONG_MODEL not in self._progress.halts and (shared := self._answering.shared()):
            message = (
                f"{shared} Check the models' names, and any proxy or setting that could replace one. If you run on, "
                "every result will say so."
            )
            self._halt_once(WRONG_MODEL, message)

    def _halt_once(self, code: str, message: str) -> None:
        if self._halt:
            self._listener.note(message)
        self._stop(code, message)
        self._write(None, lambda: self._ledger.enter(Halted(code)))

    def _loop(self, threads: ThreadPoolExecutor) -> None:
        while True:
            while self._progress.look_is_due and not (self._halt or self._running or self._progress.judge_due):
                self._look()
            # News comes first: it may be a reason not to launch.
            while self._events.empty() and (due := self._due()):
                self._launch(due, threads)
            self._show_progress()
            pause = 0 if self._halt or self._progress.finished else self._backoff.remaining
            if self._running or pause or not self._events.empty():
                with suppress(Empty):
                    self._take(self._events.get(timeout=min(pause or _SHOWN_EVERY_S, _SHOWN_EVERY_S)))
            elif not self._due():
                return

    def _look(self) -> None:
        look = self._work.take_look()
        self._write(None, lambda: self._ledger.enter(look))
        if look.go_on and not self._halt:
            self._listener.note(f"Look {look.look} of {len(self._progress.barriers)}: the trial goes on.")

    def _due(self) -> Job | JudgeLaunch | None:
        if self._halt or self._backoff.remaining or len(self._running) >= self._jobs:
            return None
        if judgeable := self._progress.judge_due:
            return self._progress.judging.launch(judgeable)
        return self._progress.next_job() if self._progress.has_room() else None

    def _launch(self, due: Job | JudgeLaunch, threads: ThreadPoolExecutor) -> None:
        def start() -> None:
            if self._halt:
                return
            launch = self._ledger.launch(due) if isinstance(due, Job) else self._ledger.enter(due)
            self._work.local.note_launch(self._ledger.journal)
            if isinstance(launch, JudgeLaunch):
                name = f"the judge {launch.outcome} of {launch.job}"
                future = threads.submit(self._judges.attempt, launch, self._work.specs, self._executor)
            else:
                name, logs = launch.job, self._work.local.attempt_folder(launch.job, launch.attempt)
                future = threads.submit(self._executor.attempt, self._work.specs.job(self._progress.job(name)), logs)
            self._running[future] = name, launch, time.monotonic()
            future.add_done_callback(self._events.put)

        self._write(None, start)

    def _take(self, event: Future[Attempt] | int) -> None:
        if isinstance(event, int):
            self._on_signal(event)
            return
        name, launch, _ = self._running.pop(event)
        job = self._progress.job(launch.job)
        if isinstance(launch, JudgeLaunch):
            self._enter_judged(name, job, launch, event)
            return
        if lost := event.exception():
            spent = last_report(self._work.local.attempt_folder(job.id, launch.attempt))
            void = Void("worker_lost", str(lost))
            self._watch_cap(spent.reported, launch.cap_microusd)
            self._write(job, lambda: self._ledger.lose(job.id, void.cause, void.message, *spent))
            self._after_void(job, void)
        else:
            self._enter(job, launch, event.result())

    def _enter(self, job: Job, launch: Launch, attempt: Attempt) -> None:
        self._watch_cap(attempt.dearest_session, self._work.specs.rules.cap_microusd)
        if void := attempt.void:
            cost = attempt.reported, attempt.charged, attempt.unbounded, attempt.metered
            voided = Voided(job.id, launch.attempt, void.cause, void.message, attempt.started, *cost)
            self._write(job, lambda: self._ledger.enter(voided))
            self._after_void(job, void)
            return
        assert attempt.results
        record = self._work.provenance.record(job, launch, attempt.results, attempt.charged)
        self._write(job, lambda: self._ledger.record(record))
        self._backoff.note_success()
        self._watch_models(record)
        for warning in record.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self._listener.note(f"In at least one job, {warning}.")
        pinned, version = self._work.specs.job(job).arm.harness_version, record.harness_version
        if pinned and version not in (None, pinned):
            self._stop(
                "harness_version_mismatch", f"The agent is now version {version}, not {pinned}. Install {pinned}."
            )
        if record.cost_microusd is None and not launch.cap_microusd:
            self._after_unbounded_cost()
        if is_broken(self._ledger, record):
            reach = self._work.specs.tasks[job.task].reach
            limit = f"\nThe network is limited: it reaches {reach}, and only through HTTPS_PROXY." if reach else ""
            message = (
                f"The first {FIRST_JOBS} jobs of {job.variant} all ended in an error with no file changed, so it "
                f"may be set up wrongly. They count as its failures. The last:"
                f"{last_words(self._work.local, record)}{limit}\n"
                "If that is as it should be, the next run goes on."
            )
            self._stop("agent_fails", message)

    def _enter_judged(self, name: str, job: Job, launch: JudgeLaunch, ended: Future[Attempt]) -> None:
        lost = ended.exception()
        attempt = self._judges.lost(launch, Void("worker_lost", str(lost))) if lost else ended.result()
        self._watch_cap(attempt.reported, launch.cap_microusd)
        self._write(job, lambda: self._judges.enter(launch, attempt))
        if attempt.unbounded:
            self._after_unbounded_cost()
        if attempt.void:
            self._after_void(job, attempt.void, name, self._judges.shown_logs(launch))
        elif attempt.results:
            self._backoff.note_success()
            if message := self._judges.why_broken(launch):
                self._stop("judge_fails", message)

    def _after_unbounded_cost(self) -> None:
        if self._progress.ceiling:
            message = "A job's cost is unknown, so the ceiling cannot hold. Set max_budget_usd_per_session."
            self._stop("unknown_cost", message)

    def _write(self, job: Job | None, entry: Callable[[], object]) -> None:
        """A failed write halts the run, but a paid result is tried once more, in the space that was held back."""
        try:
            entry()
        except OSError as error:
            code = "disk_full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "write_failed"
            self._stop(code, f"runs/ could not be written: {error.strerror}. Mend that first.")
            with suppress(OSError):
                self._work.local.free_reserve()
                self._ledger.recover()
                if job and (job.id in self._progress.in_flight or self._progress.judging.is_judging(job.id)):
                    entry()

    def _after_void(self, job: Job, void: Void, judge: str | None = None, logs: str | None = None) -> None:
        if job.id in self._progress.last_void and self._progress.last_void[job.id].unbounded:
            self._after_unbounded_cost()
        if self._halt:
            return
        name, output = judge or job.id, indented(void.output, 10)
        if void.cause == TASK_BROKEN:
            message = f"The task {job.task} no longer works: {void.message}. No job of it can be scored.{output}"
            self._halt = Halt(TASK_BROKEN, message, broken_task=job.task)
        elif void.cause == UNPRICED_MODEL:
            self._stop(UNPRICED_MODEL, f"{name} is void: {void.message}, so its cost could not be capped.")
        elif void.cause != "rate_limited":
            self._voids[name] += 1
            if self._voids[name] == MAX_ATTEMPTS:
                self._stop(
                    void.cause, f"{name} was void {MAX_ATTEMPTS} times; last, {void.message}.{output}", job.id, logs
                )
            else:
                self._listener.note(f"{name} is void: {void.message}.")
        elif not self._backoff.remaining and not self._progress.finished:
            if pause := self._backoff.pause():
                self._listener.note(f"{name} is void: {void.message}. Launches pause for {duration(pause)}.")
            else:
                waited = duration(self._backoff.most_s)
                self._stop(
                    void.cause, f"The limit outlasted --max-wait ({waited}): {void.message}.{output}", job.id, logs
                )

    def _on_signal(self, number: int) -> None:
        self._halt = INTERRUPTED
        if number != signal.SIGINT or self._asked_to_stop:
            self._executor.interrupt()
        elif self._running:
            waiting = counted(len(self._running), "job")
            self._listener.note(f"Stopping once {waiting} can finish. A second Ctrl-C interrupts, and voids, the work.")
        self._asked_to_stop = True

    def _stop(self, code: str, message: str, job_id: str | None = None, judge_logs: str | None = None) -> None:
        self._halt = self._halt or Halt(code, message, job_id, judge_logs)

    def _show_progress(self) -> None:
        progress, projection, now = self._progress, project_cost(self._progress), time.monotonic()
        if projection.is_cut and projection.left and not self._warned_of_ceiling:
            self._warned_of_ceiling = True
            self._listener.note(ceiling_warning(progress, projection, self._raising))
        flying = {name: now - since for name, _, since in self._running.values()}
        spend = spend_words(progress, projection)
        done = min(len(progress.recorded), progress.settled)
        self._listener.progress("jobs", done, done + projection.unsettled, spend, projection.left, flying)
