"""Running a job's gates, and the commands that measure its outcomes."""

import math
import posixpath
import re
import shlex
import stat
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from twoarm.core import trees
from twoarm.core.errors import counted
from twoarm.core.files import read_small
from twoarm.job import repository
from twoarm.job.changes import Snapshot
from twoarm.job.context import Ran
from twoarm.job.gates import protection
from twoarm.job.gates.verify import Graded, Verified, run_verify
from twoarm.job.spec import HarborSpec, Part, Rules, TaskSpec, Void
from twoarm.job.workspace import Workspace
from twoarm.sandbox.base import IMAGE_USER
from twoarm.study.arms import StudyFile

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_LARGEST = 1e15
_REWARDS = "/logs/verifier"
_MAX_REWARD_BYTES = 1 << 16
HIDDEN_TESTS = "acceptance_tests"
VISIBLE_TESTS = "visible_tests"
_NONE_VISIBLE = "a Harbor task has no visible tests"


def last_number(text: str) -> float | None:
    """The number that is the whole of the last line, if it is one."""
    last = text.rstrip().rpartition("\n")[2].strip()
    if not _NUMBER.fullmatch(last) or abs(value := float(last)) > _LARGEST:
        return None
    return int(value) if value.is_integer() else value


@dataclass(frozen=True)
class Rewarded:
    """A run of a Harbor task's tests, and the reward that they gave, if any."""

    reward: float | None
    ran: Ran

    @property
    def passed(self) -> bool:
        return self.reward is not None and self.reward >= 1

    @property
    def detail(self) -> str:
        return f"no reward ({self.ran.exit})" if self.reward is None else f"reward {self.reward:g}"


def verify(workspace: Workspace, harbor: HarborSpec, log: str) -> Rewarded:
    """The script's exit code has no say. What the agent left where the reward belongs is gone by then."""
    rewards = workspace.exchange()
    linking = f"rm -rf {_REWARDS} && mkdir -p /logs && ln -s {shlex.quote(rewards)} {_REWARDS}"
    placed = _place(workspace, workspace.task.parts[0].acceptance, "/tests", linking)
    if not placed.exit.ok:
        return Rewarded(None, placed)
    launcher = workspace.launcher(user=harbor.verifier_user or IMAGE_USER)
    ran = workspace.shell(_by_bash(workspace.task.parts[0].verify), log, harbor.verifier_env, launcher=launcher)
    return Rewarded(None if ran.exit.stopped else _reward(rewards), ran)


def solve(workspace: Workspace, harbor: HarborSpec) -> None:
    """As with an agent, only the reward tells whether it worked."""
    assert harbor.solution
    if not (placed := _place(workspace, harbor.solution, "/solution", ":")).exit.ok:
        raise Void("setup_failed", "the solution could not be put in the container", placed.output)
    script, timeout_s = shlex.quote(f"/solution/{harbor.script}"), workspace.task.session_timeout_s
    variables = (("DEBIAN_FRONTEND", "noninteractive"), *harbor.solution_env)
    workspace.shell(_by_bash(script), "solution", variables, timeout_s=timeout_s)


def _by_bash(command: str) -> str:
    """As Harbor runs it, which matters to a script whose first line names no shell."""
    return f'exec "$(command -v bash || echo sh)" -c {shlex.quote(command)}'


def _place(workspace: Workspace, folder: StudyFile, target: str, then: str) -> Ran:
    """As in Harbor, the files are added to what the container has there."""
    copy = workspace.exchange()
    trees.overlay(workspace.worker.path(folder), copy)
    source = shlex.quote(copy)
    script = f"chmod -R a+rwx {source} && mkdir -p {target} && cp -Rpf {source}/. {target} && {then}"
    return workspace.shell(script, "placing", launcher=workspace.launcher(user="0"))


def _reward(folder: str) -> float | None:
    """Of several named rewards, the one named `reward` counts, or else the least."""
    try:
        if (named := read_small(f"{folder}/reward.json", _MAX_REWARD_BYTES)) is not None:
            rewards = msgspec.json.decode(named, type=dict[str, float | bool])
            reward = float(rewards.get("reward", min(rewards.values())))
        else:
            reward = float(read_small(f"{folder}/reward.txt", _MAX_REWARD_BYTES) or b"")
    except (ValueError, msgspec.DecodeError):
        return None
    return reward if math.isfinite(reward) else None


@dataclass(frozen=True)
class GateResult:
    """How one gate ended. `exit_code` is that of its deciding command, if it runs one."""

    passed: bool
    detail: str
    output: str = ""
    timed_out: bool = False
    exit_code: int | None = None


@dataclass
class Judgement:
    """A graded workspace. `hidden` has each part's run of the hidden tests; a Harbor task has a reward."""

    gates: dict[str, GateResult] = field(default_factory=dict)
    values: dict[str, float | None] = field(default_factory=dict)
    hidden: list[Graded] = field(default_factory=list)
    reward_missing: bool | None = None


def run_gates(workspace: Workspace, start: Snapshot, rules: Rules, unfinished: str | None) -> Judgement:
    """Grade a workspace, the hidden tests last. `unfinished` says which session did not end well, if any."""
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
        rewarded = verify(workspace, task.harbor, f"gate-{HIDDEN_TESTS}")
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
        if trees.status_of(f"{start.folder}/{name}") is None:
            start.restore(name)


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
    references = [workspace.worker.path(each) for each in task.references]
    laid: list[str] = []
    for part in task.parts:
        workspace.reset_home()
        repository.disarm(workspace.folder)
        for name in laid:
            start.restore(name)
        departed = list(start.changed_paths())
        protection.restore_protected(start, departed, task.protected)
        protection.restore_named(start, departed, part.verify, references)
        laid = [name for other in task.parts if other is not part for name in _lay(workspace, other, start.files)]
        laid += _lay(workspace, part)
        graded.append(_verify(workspace, part, HIDDEN_TESTS))
    return graded


def _lay(workspace: Workspace, part: Part, only: Container[str] | None = None) -> list[str]:
    return trees.overlay(workspace.worker.path(part.acceptance), workspace.folder, part.acceptance_into, only)


def hidden_gate(task: TaskSpec, graded: Sequence[Graded]) -> GateResult:
    results = list(zip(task.parts, graded, strict=True))
    failed = [(part, each) for part, each in results if not each.passed]
    detail = ". ".join(f"{part.id}: {each.detail}" if part.id else each.detail for part, each in failed or results)
    return replace(_result((failed or results)[0][1].run), passed=not failed, detail=detail)


def _tests_kept(start: Snapshot, task: TaskSpec) -> GateResult:
    folders = {posixpath.normpath(part.acceptance_into) for part in task.parts}
    # Where the hidden tests are laid at the top, deleting a source file must not count as deleting a test.
    protected = trees.matcher(task.protected if "." in folders else ())
    under = tuple(f"{folder}/" for folder in folders)
    lost = {name for name in start.files if (name.startswith(under) or protected(name)) and "__pycache__/" not in name}
    # What `prepare` built and git ignores is no test, and `git clean` rightly removes it.
    lost -= start.ignored
    for name, status in trees.walk(start.folder):
        if (
            name in lost
            and stat.S_IFMT(status.st_mode) == start.kind(name)
            and (status.st_size or not start.size(name))
        ):
            lost.remove(name)
    detail = f"{counted(len(lost), 'test file')} deleted or emptied" if lost else "no test file is gone"
    return GateResult(not lost, detail, "\n".join(sorted(lost)[:30]))
