"""One attempt at a job, from an empty folder to its results."""

import errno
import os
import shutil
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace

from twoarm.core import trees
from twoarm.core.clock import now
from twoarm.core.version import JOB_RULES
from twoarm.harnesses.registry import HARNESSES
from twoarm.job.changes import changes_since, file_diffs
from twoarm.job.context import WorkerContext
from twoarm.job.gates.grading import HIDDEN_TESTS, GateResult, run_gates
from twoarm.job.gates.verify import test_counts
from twoarm.job.judge import ask, keep_diff, telling_paths
from twoarm.job.proof import apply_reference
from twoarm.job.sessions import count, counts_of, declares_done, run_session, secrets_of
from twoarm.job.spec import JobSpec, Rules, Void
from twoarm.job.spending import Spending
from twoarm.job.variables import Secrets
from twoarm.job.workspace import Workspace
from twoarm.trial.events import TASK_BROKEN
from twoarm.trial.records import DIFF, GateRecord, JobOutcome, JobResults, ProgramRecord

_CANNOT_START = (126, 127)
_START_CHECK_EVERY_S = 60
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
# Programs fail in their own ways on a full disk, so the space left is the only sign that they share.
_MIN_FREE_BYTES = 1 << 20


def require_working_task(
    worker: WorkerContext, job: JobSpec, gates: Mapping[str, GateResult], secrets: Secrets
) -> None:
    """Void a failed job whose task is broken. The void names neither the job nor its arm."""
    failed = {name: gate for name, gate in gates.items() if not gate.passed and gate.exit_code is not None}
    if failed and job.task.references:
        try:
            return _require_passing_reference(worker, job, set(failed), secrets)
        except Void as void:
            # A treatment may rightly edit a file that the reference patches.
            if void.cause != "does_not_apply":
                raise
    if unstarted := {name for name, gate in failed.items() if gate.exit_code in _CANNOT_START}:
        for name, gate in _failures(worker, job, _only(job.rules, unstarted), secrets, solved=False).items():
            if gate.exit_code in _CANNOT_START:
                message = f"the gate {name} cannot start, even before anything is changed (exit {gate.exit_code})"
                raise Void(TASK_BROKEN, message, gate.output)
    return None


def _require_unsolved_start(worker: WorkerContext, job: JobSpec, outcome: JobOutcome, secrets: Secrets) -> None:
    """Void a passed job whose hidden tests now pass untouched, as when a test runner has come to exit 0 on anything.

    Where tests are expected by name, such a runner fails every job. Elsewhere this is checked if the job changed
    nothing, and otherwise once a minute: after most real jobs, and at little cost to short ones.
    """
    passed = any(check.id == HIDDEN_TESTS and check.passed for check in outcome.checks or ())
    is_due = not outcome.changed_files or time.monotonic() - worker.start_checks[-1] > _START_CHECK_EVERY_S
    if (
        not (passed and is_due and outcome.exit_code_only and job.rules.proved and job.task.references)
        or job.task.harbor
    ):
        return
    worker.start_checks.append(time.monotonic())
    if not any(_failures(worker, job, _only(job.rules, {HIDDEN_TESTS}), secrets, solved=False) for _ in range(2)):
        raise Void(TASK_BROKEN, "its hidden tests passed twice before anything was changed")


def _require_passing_reference(worker: WorkerContext, job: JobSpec, names: set[str], secrets: Secrets) -> None:
    # The second grading has every gate, since one may need what another has built.
    for rules in (_only(job.rules, names), job.rules):
        failures = _failures(worker, job, rules, secrets, solved=True)
        if not (names := names & failures.keys()):
            return
    gate = failures[name := min(names)]
    message = f"its reference failed the gate {name} twice ({secrets.mask_text(gate.detail)})"
    raise Void(TASK_BROKEN, message, gate.output)


def _only(rules: Rules, names: set[str]) -> Rules:
    return replace(rules, gates=tuple(gate for gate in rules.gates if gate.id in names), outcomes=())


def _failures(
    worker: WorkerContext, job: JobSpec, rules: Rules, secrets: Secrets, *, solved: bool
) -> dict[str, GateResult]:
    """The gates that fail in a fresh workspace of the job's arm. All do, if it can no longer be built."""
    with Workspace(worker, job.task, secrets) as workspace:
        try:
            start = workspace.build(job.arm.treatment)
        except Void as void:
            if void.cause not in ("prepare_failed", "setup_failed"):
                raise
            return {gate.id: GateResult(False, "its workspace could not be built", void.output) for gate in rules.gates}
        if solved:
            apply_reference(workspace)
        return {name: gate for name, gate in run_gates(workspace, start, rules, None).gates.items() if not gate.passed}


@dataclass(frozen=True)
class Attempt:
    """Either `void`, or `results`. Money is in micro-dollars; with `unbounded`, more may have been spent."""

    started: bool = False
    reported: int = 0
    charged: int = 0
    void: Void | None = None
    results: JobResults | None = None
    unbounded: bool = False
    dearest_session: int = 0
    metered: int = 0


def attempt(worker: WorkerContext, job: JobSpec, logs: str) -> Attempt:
    """Whatever goes wrong, the spend is returned."""
    spending, secrets = Spending(logs, job.rules.cap_microusd), secrets_of(worker, job.arm, job.rules)
    results, void = None, None
    try:
        trees.remove(logs)
        os.makedirs(logs)
        gates: Mapping[str, GateResult] = {}
        with Workspace(worker, job.task, secrets, logs) as workspace:
            try:
                if job.question:
                    results = ask(workspace, job, job.question, spending)
                else:
                    results, gates = _play(workspace, job, spending, logs)
            finally:
                _require_space(worker)
        require_working_task(worker, job, gates, secrets)
        _require_unsolved_start(worker, job, results.outcome, secrets)
    except Void as failure:
        void = failure
    except OSError as error:
        cause = "disk_full" if error.errno in DISK_FULL else "system_error"
        void = Void(cause, f"the system refused: {error.strerror}", secrets.mask_text(str(error)))
    except Exception:
        void = Void("internal_error", "twoarm failed; please report this", secrets.mask_text(traceback.format_exc()))
    started = spending.started or spending.charged > 0
    cost = spending.reported, spending.charged
    return Attempt(
        started, *cost, void, None if void else results, spending.unbounded, spending.dearest_session, spending.metered
    )


def _require_space(worker: WorkerContext) -> None:
    if shutil.disk_usage(worker.scratch).free < _MIN_FREE_BYTES:
        raise Void("disk_full", "the disk that holds the workspaces is full; TMPDIR moves them")


def _play(
    workspace: Workspace, job: JobSpec, spending: Spending, logs: str
) -> tuple[JobResults, Mapping[str, GateResult]]:
    # This can fail, so it comes before anything is spent.
    arms = job.rules.kept_from_judges
    is_telling = telling_paths(workspace.worker, job.task, arms) if arms else None
    started_at, start = now(), workspace.build(job.arm.treatment)
    _require_space(workspace.worker)
    sessions = []
    for index in range(1, len(job.task.prompts) + 1):
        sessions.append(run_session(workspace, job, index, spending))
        _require_space(workspace.worker)
    workspace.mend_folders()
    changes, mask = changes_since(start), workspace.secrets.mask_text
    diffs = list(file_diffs(start, changes))
    with workspace.transcript(DIFF) as patch:
        for note in changes.notes():
            patch.write(os.fsencode(f"{note}\n"))
        for file in diffs:
            patch.write(file.text)
    judged_diff = keep_diff(workspace, start, logs, diffs, is_telling) if is_telling else None
    entries = tuple(session.entry for session in sessions)
    unfinished = next((f"session {each.index} ended in {each.ended}" for each in entries if each.is_error), None)
    judgement = run_gates(workspace, start, job.rules, unfinished)
    version = next((session.version for session in sessions if session.version), None)
    completed = all(gate.passed for gate in judgement.gates.values())
    declared_done = all(map(declares_done, sessions[-1].last_words))
    has_steps = all(session.steps is not None for session in sessions)
    steps = [step for session in sessions for step in session.steps or ()] if has_steps else None
    turns = None if any(each.turns is None for each in entries) else sum(each.turns or 0 for each in entries)
    results = JobResults(
        harness=ProgramRecord(job.arm.harness, version, len(HARNESSES[job.arm.harness].revisions)),
        model_requested=job.arm.model,
        models_reported=tuple(sorted({used.model or "" for entry in entries for used in entry.models or ()})),
        sandbox=workspace.worker.sandbox.name,
        job_rules=JOB_RULES,
        started_at=started_at,
        finished_at=now(),
        sessions=entries,
        outcome=JobOutcome(
            completed=completed,
            checks=tuple(GateRecord(name, gate.passed, mask(gate.detail)) for name, gate in judgement.gates.items()),
            changed_files=tuple(mask(name)[:300] for name in changes.listed),
            changed_files_left_out=changes.left_out,
            exit_code_only=not all(each.expected for each in judgement.hidden),
            values=judgement.values | {each.id: count(each, steps) for each in job.rules.step_counts},
            false_done=not completed and declared_done if job.rules.asks_status else None,
            judged_diff_sha256=judged_diff,
        ),
        tests=test_counts(judgement.hidden, mask),
        counts=counts_of(steps, turns, sum(file.lines_changed for file in diffs)),
        blocked_hosts=workspace.blocked_hosts,
        prepare_ms=workspace.prepare_ms,
        reward_missing=judgement.reward_missing,
        uptake=any(session.uptake for session in sessions) if job.arm.uptake else None,
    )
    return results, judgement.gates
