"""Judging a finished workspace: the gates and the outcomes that a command measures."""

import posixpath
import stat
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from twoarm.findings import counted
from twoarm.job import harbor, protection, repository, tree
from twoarm.job.figures import last_number
from twoarm.job.snapshot import Snapshot
from twoarm.job.spec import Part, Rules, TaskSpec
from twoarm.job.verifying.judging import Graded
from twoarm.job.verifying.running import Verified, run_verify
from twoarm.job.workspace import Ran, Workspace

HIDDEN_TESTS = "acceptance_tests"
VISIBLE_TESTS = "visible_tests"
_NONE_VISIBLE = "a Harbor task has no visible tests"


@dataclass(frozen=True)
class GateResult:
    """`exit_code` is that of the deciding command, and None for a gate that runs none."""

    passed: bool
    detail: str
    output: str = ""
    timed_out: bool = False
    exit_code: int | None = None


@dataclass
class Judgement:
    """`hidden` has the run of each part's hidden tests. A Harbor task has a reward in their place."""

    gates: dict[str, GateResult] = field(default_factory=dict)
    values: dict[str, float | None] = field(default_factory=dict)
    hidden: list[Graded] = field(default_factory=list)
    reward_missing: bool | None = None


def judge(workspace: Workspace, start: Snapshot, rules: Rules, unfinished: str | None) -> Judgement:
    """`unfinished` says which session did not end well, if any. The hidden tests come last: nothing else sees them."""
    judgement, task, wanted = Judgement(), workspace.task, {gate.id for gate in rules.gates}
    workspace.mend_folders()
    if task.harbor:
        judgement.gates = dict.fromkeys((VISIBLE_TESTS, "tests_kept"), GateResult(True, _NONE_VISIBLE))
        wanted -= judgement.gates.keys()
    else:
        repository.disarm(workspace.folder)
    if "tests_kept" in wanted:
        judgement.gates["tests_kept"] = _tests_kept(start, task)
    if "sessions_completed" in wanted:
        judgement.gates["sessions_completed"] = GateResult(not unfinished, unfinished or "every session finished")
    commands = [gate for gate in rules.gates if gate.command or (gate.id == VISIBLE_TESTS and gate.id in wanted)]
    if commands or rules.outcomes:
        workspace.reset_home()
        if not task.harbor:
            _restore_cleaned(start)
    for gate in commands:
        judgement.gates[gate.id] = (
            _result(workspace.shell(gate.command, f"gate-{gate.id}")) if gate.command else _visible_tests(workspace)
        )
    for outcome in rules.outcomes:
        ran = workspace.shell(outcome.command or "", f"outcome-{outcome.id}", apart=True)
        # The exit code has no say: `grep -c` prints 0 and exits with 1.
        judgement.values[outcome.id] = None if ran.exit.stopped else last_number(ran.output)
    if HIDDEN_TESTS in wanted and task.harbor:
        rewarded = harbor.verify(workspace, task.harbor, f"gate-{HIDDEN_TESTS}")
        judgement.gates[HIDDEN_TESTS] = replace(_result(rewarded.ran), passed=rewarded.passed, detail=rewarded.detail)
        judgement.reward_missing = rewarded.reward is None
    elif HIDDEN_TESTS in wanted:
        judgement.hidden = _run_hidden_tests(workspace, start)
        judgement.gates[HIDDEN_TESTS] = hidden_gate(task, judgement.hidden)
    judgement.gates = {gate.id: judgement.gates[gate.id] for gate in rules.gates}
    return judgement


def _restore_cleaned(start: Snapshot) -> None:
    """What `prepare` built for the tests and git ignores, which `git clean` rightly removes."""
    for name in filter(start.has_copy, start.ignored):
        if tree.status_of(f"{start.folder}/{name}") is None:
            start.put_back(name)


def _result(ran: Ran | Verified) -> GateResult:
    return GateResult(ran.exit.ok, str(ran.exit), ran.output, ran.exit.stopped == "timeout", ran.exit.code)


def _verify(workspace: Workspace, part: Part, gate: str) -> Graded:
    log = f"gate-{gate}-{part.id}" if part.id else f"gate-{gate}"
    return Graded(run_verify(workspace, part.verify, log), part.expected)


def _visible_tests(workspace: Workspace) -> GateResult:
    for part in {(part.verify, part.deciding): part for part in workspace.task.parts}.values():
        graded = _verify(workspace, part, VISIBLE_TESTS)
        if not graded.breaks_nothing:
            return _result(graded.run)
    return GateResult(True, str(graded.run.exit) if graded.run.exit.ok else "no listed test failed")


def _run_hidden_tests(workspace: Workspace, start: Snapshot) -> list[Graded]:
    """A batch's members take turns, so that a failure names its member, and two may use one file name.

    Where another member brings an existing test up to date, that holds in every turn.
    """
    task, graded = workspace.task, []
    references = [workspace.site.path(each) for each in task.references]
    laid: list[str] = []
    for part in task.parts:
        workspace.reset_home()
        repository.disarm(workspace.folder)
        for name in laid:
            start.put_back(name)
        departed = list(start.departures())
        protection.put_back_protected(start, departed, task.protected)
        protection.put_back_named(start, departed, part.verify, references)
        laid = [name for other in task.parts if other is not part for name in _lay(workspace, other, start.files)]
        laid += _lay(workspace, part)
        graded.append(_verify(workspace, part, HIDDEN_TESTS))
    return graded


def _lay(workspace: Workspace, part: Part, only: Container[str] | None = None) -> list[str]:
    return tree.lay_over(workspace.site.path(part.acceptance), workspace.folder, part.acceptance_into, only)


def hidden_gate(task: TaskSpec, graded: Sequence[Graded]) -> GateResult:
    results = list(zip(task.parts, graded, strict=True))
    failed = [(part, each) for part, each in results if not each.passed]
    detail = ". ".join(f"{part.id}: {each.detail}" if part.id else each.detail for part, each in failed or results)
    return replace(_result((failed or results)[0][1].run), passed=not failed, detail=detail)


def _tests_kept(start: Snapshot, task: TaskSpec) -> GateResult:
    folders = {posixpath.normpath(part.acceptance_into) for part in task.parts}
    # Where the hidden tests are laid at the top, deleting a source file must not count as deleting a test.
    protected = tree.matcher(task.protected if "." in folders else ())
    under = tuple(f"{folder}/" for folder in folders)
    lost = {name for name in start.files if (name.startswith(under) or protected(name)) and "__pycache__/" not in name}
    # What `prepare` built and git ignores is no test, and `git clean` rightly removes it.
    lost -= start.ignored
    for name, status in tree.walk(start.folder):
        if (
            name in lost
            and stat.S_IFMT(status.st_mode) == start.kind(name)
            and (status.st_size or not start.size(name))
        ):
            lost.remove(name)
    detail = f"{counted(len(lost), 'test file')} deleted or emptied" if lost else "no test file is gone"
    return GateResult(not lost, detail, "\n".join(sorted(lost)[:30]))
