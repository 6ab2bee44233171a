"""After a job fails a gate that runs a command: whether the task itself still works."""

from collections.abc import Mapping
from dataclasses import replace

from twoarm.job.environment import Secrets
from twoarm.job.gates import GateResult, judge
from twoarm.job.proof import apply_reference
from twoarm.job.site import Site
from twoarm.job.spec import JobSpec, Rules, Void
from twoarm.job.workspace import Workspace
from twoarm.plans.events import TASK_BROKEN

_CANNOT_START = (126, 127)


def require_working_task(site: Site, job: JobSpec, gates: Mapping[str, GateResult], secrets: Secrets) -> None:
    """Raises Void if the job's failure says nothing of its agent. That names neither the job nor its arm."""
    failed = {name: gate for name, gate in gates.items() if not gate.passed and gate.exit_code is not None}
    if failed and job.task.references:
        try:
            return _require_passing_reference(site, job, set(failed), secrets)
        except Void as void:
            # A treatment may rightly edit a file that the reference patches.
            if void.cause != "does_not_apply":
                raise
    if unstarted := {name for name, gate in failed.items() if gate.exit_code in _CANNOT_START}:
        for name, gate in _failures(site, job, _only(job.rules, unstarted), secrets, solved=False).items():
            if gate.exit_code in _CANNOT_START:
                message = f"the gate {name} cannot start, even before anything is changed (exit {gate.exit_code})"
                raise Void(TASK_BROKEN, message, gate.output)
    return None


def _require_passing_reference(site: Site, job: JobSpec, names: set[str], secrets: Secrets) -> None:
    # The second grading has every gate, since one may need what another has built.
    for rules in (_only(job.rules, names), job.rules):
        failures = _failures(site, job, rules, secrets, solved=True)
        if not (names := names & failures.keys()):
            return
    gate = failures[name := min(names)]
    message = f"its reference failed the gate {name} twice ({secrets.mask_text(gate.detail)})"
    raise Void(TASK_BROKEN, message, gate.output)


def _only(rules: Rules, names: set[str]) -> Rules:
    return replace(rules, gates=tuple(gate for gate in rules.gates if gate.id in names), outcomes=())


def _failures(site: Site, job: JobSpec, rules: Rules, secrets: Secrets, *, solved: bool) -> dict[str, GateResult]:
    """The gates that fail in a fresh workspace of the job's arm. All do, if it can no longer be built."""
    with Workspace(site, job.task, secrets) as workspace:
        try:
            start = workspace.build(job.arm.treatment)
        except Void as void:
            if void.cause not in ("prepare_failed", "setup_failed"):
                raise
            return {gate.id: GateResult(False, "its workspace could not be built", void.output) for gate in rules.gates}
        if solved:
            apply_reference(workspace)
        return {name: gate for name, gate in judge(workspace, start, rules, None).gates.items() if not gate.passed}
