"""One attempt at a job, from an empty folder to its results."""

import errno
import os
import shutil
import traceback
from collections.abc import Mapping
from dataclasses import dataclass

from twoarm.clock import now
from twoarm.harnesses.registry import HARNESSES
from twoarm.job import behaviour, blind_judge, diff, tree
from twoarm.job.gates import GateResult, judge
from twoarm.job.recheck import require_working_task
from twoarm.job.sessions import run_session, secrets_of
from twoarm.job.site import Site
from twoarm.job.spec import JobSpec, Void
from twoarm.job.spending import Spending
from twoarm.job.verifying.judging import counts_of
from twoarm.job.workspace import Workspace
from twoarm.ledger.records import GateRecord, JobOutcome, JobResults, Program
from twoarm.version import JOB_RULES

DIFF = "changes.diff"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
# Programs fail in their own ways on a full disk, so the space left is the only sign that they share.
_LEAST_FREE_BYTES = 1 << 20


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


def attempt(site: Site, job: JobSpec, logs: str) -> Attempt:
    """Whatever goes wrong, the spend is returned."""
    spending, secrets = Spending(logs, job.rules.cap_microusd), secrets_of(site, job.arm, job.rules)
    results, void = None, None
    try:
        tree.remove(logs)
        os.makedirs(logs)
        gates: Mapping[str, GateResult] = {}
        with Workspace(site, job.task, secrets, logs) as workspace:
            try:
                if job.question:
                    results = blind_judge.ask(workspace, job, job.question, spending)
                else:
                    results, gates = _play(workspace, job, spending, logs)
            finally:
                _require_space(site)
        require_working_task(site, job, gates, secrets)
    except Void as failure:
        void = failure
    except OSError as error:
        cause = "disk_full" if error.errno in DISK_FULL else "system_error"
        void = Void(cause, f"the system refused: {error.strerror}", secrets.mask_text(str(error)))
    except Exception:
        void = Void("internal_error", "twoarm failed; please report this", secrets.mask_text(traceback.format_exc()))
    started = spending.started or spending.charged > 0
    cost = spending.reported, spending.charged
    return Attempt(started, *cost, void, None if void else results, spending.unbounded, spending.dearest_session)


def _require_space(site: Site) -> None:
    if shutil.disk_usage(site.scratch).free < _LEAST_FREE_BYTES:
        raise Void("disk_full", "the disk that holds the workspaces is full; TMPDIR moves them")


def _play(
    workspace: Workspace, job: JobSpec, spending: Spending, logs: str
) -> tuple[JobResults, Mapping[str, GateResult]]:
    # This can fail, so it comes before anything is spent.
    arms = job.rules.kept_from_judges
    is_telling = blind_judge.telling_paths(workspace.site, job.task, arms) if arms else None
    started_at, start = now(), workspace.build(job.arm.treatment)
    _require_space(workspace.site)
    sessions = []
    for index in range(1, len(job.task.prompts) + 1):
        sessions.append(run_session(workspace, job, index, spending))
        _require_space(workspace.site)
    workspace.mend_folders()
    changes, mask = diff.changes_since(start), workspace.secrets.mask_text
    diffs = list(diff.file_diffs(start, changes))
    with workspace.transcript(DIFF) as patch:
        for note in changes.notes():
            patch.write(os.fsencode(f"{note}\n"))
        for file in diffs:
            patch.write(file.text)
    judged_diff = blind_judge.keep_diff(workspace, start, logs, diffs, is_telling) if is_telling else None
    entries = tuple(session.entry for session in sessions)
    unfinished = next((f"session {each.index} ended in {each.ended}" for each in entries if each.is_error), None)
    judgement = judge(workspace, start, job.rules, unfinished)
    version = next((session.version for session in sessions if session.version), None)
    completed = all(gate.passed for gate in judgement.gates.values())
    declared_done = all(map(behaviour.declares_done, sessions[-1].last_words))
    told = all(session.steps is not None for session in sessions)
    steps = [step for session in sessions for step in session.steps or ()] if told else None
    turns = None if any(each.turns is None for each in entries) else sum(each.turns or 0 for each in entries)
    results = JobResults(
        harness=Program(job.arm.harness, version, len(HARNESSES[job.arm.harness].revisions)),
        model_requested=job.arm.model,
        models_reported=tuple(sorted({used.model or "" for entry in entries for used in entry.models or ()})),
        sandbox=workspace.site.sandbox.name,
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
            values=judgement.values | {each.id: behaviour.count(each, steps) for each in job.rules.step_counts},
            false_done=not completed and declared_done if job.rules.asks_status else None,
            judged_diff_sha256=judged_diff,
        ),
        tests=counts_of(judgement.hidden, mask),
        counts=behaviour.counts_of(steps, turns, sum(file.lines_changed for file in diffs)),
        blocked_hosts=workspace.blocked_hosts,
        prepare_ms=workspace.prepare_ms,
        reward_missing=judgement.reward_missing,
        uptake=any(session.uptake for session in sessions) if job.arm.uptake else None,
    )
    return results, judgement.gates
