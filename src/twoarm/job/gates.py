"""Judging a finished workspace: the gates and the custom outcomes."""

import posixpath
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field

from twoarm.findings import counted
from twoarm.job import protection, repository, tree
from twoarm.job.snapshot import Snapshot
from twoarm.job.spec import Check, TaskSpec
from twoarm.job.workspace import Ran, Workspace

HIDDEN_TESTS = "acceptance_tests"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
LARGEST_VALUE = 1e15


@dataclass(frozen=True)
class GateResult:
    passed: bool
    detail: str
    output: str = ""
    timed_out: bool = False


@dataclass
class Judgement:
    gates: dict[str, GateResult] = field(default_factory=dict)
    values: dict[str, float | None] = field(default_factory=dict)


def judge(
    workspace: Workspace, start: Snapshot, gates: Sequence[Check], outcomes: Sequence[Check], unfinished: str | None
) -> Judgement:
    """`unfinished` says which session did not end well, if any. The hidden tests come last: nothing else sees them."""
    judgement, task, wanted = Judgement(), workspace.task, {gate.id for gate in gates}
    workspace.mend_folders()
    repository.disarm(workspace.folder)
    if "tests_kept" in wanted:
        judgement.gates["tests_kept"] = _tests_kept(start, task)
    if "sessions_completed" in wanted:
        judgement.gates["sessions_completed"] = GateResult(not unfinished, unfinished or "every session finished")
    commands = [gate for gate in gates if gate.command or gate.id == "visible_tests"]
    if commands or outcomes:
        workspace.reset_home()
    for gate in commands:
        judgement.gates[gate.id] = _result(workspace.shell(gate.command or task.verify, f"gate-{gate.id}"))
    for outcome in outcomes:
        judgement.values[outcome.id] = _value(
            workspace.shell(outcome.command or "", f"outcome-{outcome.id}", apart=True)
        )
    if HIDDEN_TESTS in wanted:
        workspace.reset_home()
        repository.disarm(workspace.folder)
        protection.put_back_protected(start, task.protected)
        tree.lay_over(workspace.site.path(task.acceptance), workspace.folder, task.acceptance_into)
        judgement.gates[HIDDEN_TESTS] = _result(workspace.shell(task.verify, f"gate-{HIDDEN_TESTS}"))
    judgement.gates = {gate.id: judgement.gates[gate.id] for gate in gates}
    return judgement


def _result(ran: Ran) -> GateResult:
    return GateResult(ran.exit.ok, str(ran.exit), ran.output, ran.exit.stopped == "timeout")


def _value(ran: Ran) -> float | None:
    """The exit code has no say: `grep -c` prints 0 and exits with 1."""
    last = ran.output.rpartition("\n")[2].strip()
    if ran.exit.stopped or not _NUMBER.fullmatch(last) or abs(value := float(last)) > LARGEST_VALUE:
        return None
    return int(value) if value.is_integer() else value


def _tests_kept(start: Snapshot, task: TaskSpec) -> GateResult:
    into = posixpath.normpath(task.acceptance_into)
    # Where the hidden tests are laid at the top, deleting a source file must not count as deleting a test.
    is_test = tree.matcher(task.protected) if into == "." else lambda name: name.startswith(f"{into}/")
    lost = {name for name in start.files if is_test(name) and "__pycache__/" not in name}
    for name, status in tree.walk(start.folder):
        if (
            name in lost
            and stat.S_IFMT(status.st_mode) == start.kind(name)
            and (status.st_size or not start.size(name))
        ):
            lost.remove(name)
    detail = f"{counted(len(lost), 'test file')} deleted or emptied" if lost else "no test file is gone"
    return GateResult(not lost, detail, "\n".join(sorted(lost)[:30]))
