"""Proving a task: its hidden tests fail at the start, and the gates pass with its reference."""

import tempfile
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from twoarm.core.errors import listing
from twoarm.job import repository
from twoarm.job.context import WorkerContext
from twoarm.job.gates import grading, verify
from twoarm.job.gates.cases import Shown
from twoarm.job.gates.grading import HIDDEN_TESTS, GateResult, Judgement, hidden_gate, run_gates
from twoarm.job.gates.verify import Graded
from twoarm.job.repository import changed_by
from twoarm.job.spec import Check, Part, Rules, TaskSpec, Void
from twoarm.job.workspace import Workspace
from twoarm.study.arms import Treatment
from twoarm.study.test_lists import Expectations, ListedTests

_HIDDEN = Check(HIDDEN_TESTS)
# Tests are taken to hang once they have run for so many seconds, and so many times as long as with the reference.
_HANG_S, _HANG_TIMES = 15, 5


@dataclass(frozen=True)
class Proof:
    """Whether a task is sound, and why.

    `output` is the end of the deciding command's. `unmeasured` are the custom outcomes that gave no number. `expected`
    is what the reference's runs showed. `listed` is that as a task's `tests` file, if one was asked for. `refused` are
    the hosts that the network kept from its runs.
    """

    code: str
    reason: str
    output: str = ""
    unmeasured: tuple[str, ...] = ()
    expected: Expectations = ()
    listed: ListedTests | None = None
    refused: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.code == "ok"

    @property
    def blames_no_arm(self) -> bool:
        """A treatment may rightly edit a file that a reference patches, which then proves nothing either way."""
        return self.code in ("ok", "does_not_apply")


NO_REFERENCE = Proof("no_reference", "it has no reference, so nothing shows that it can be solved")


def prove(
    worker: WorkerContext,
    task: TaskSpec,
    treatment: Treatment,
    rules: Rules,
    times: int,
    record: bool = False,
    note: str | None = None,
) -> Proof:
    """Runs each side `times` times, and at least twice before it blames or learns from one: a test may be flaky.

    With `record`, tests that are broken or flaky are left out of a new list, and one run a side may be enough to
    fail. The file `note` says the step in progress.
    """
    if not task.references:
        return NO_REFERENCE
    if record and len(task.parts) == 1:
        task = replace(task, parts=(replace(task.parts[0], expected=None),))
    # Hundreds of tasks are recorded at a time, and no job follows: their prepared workspaces would fill the disk.
    templates = tempfile.mkdtemp(prefix="", dir=worker.scratch) if record else None
    runs = ProofRuns(worker, task, treatment, rules, note, templates)
    try:
        if record and not (first := runs.first_impression()).ok:
            return first
        # The bug itself may be a hang. If the reference hangs too, waiting twice more would tell nothing.
        if runs.at_start(1)[0].timed_out and (hung := runs.with_reference(1)[0]).timed_out:
            return _timed_out(hung)
        runs.at_start(times)
        runs.with_reference(times if runs.task.knows_its_tests else max(times, 2))
        listed = runs.learn(record=record)
        if (proof := runs.conclusion()).code in ("already_passes", "reference_fails"):
            (runs.at_start if proof.code == "already_passes" else runs.with_reference)(2)
            proof = runs.conclusion()
    except Void as void:
        # What stops the reference from applying may be the fix itself, as when an arm's files hold it.
        fixed = void.cause == "does_not_apply" and {start.passed for start in runs.hidden(runs.starts)} == {True}
        return runs.conclusion() if fixed else failure_of(void)
    finally:
        worker.used_folders.extend(filter(None, [templates]))
    return replace(proof, listed=listed) if proof.ok else proof


def _timed_out(with_reference: GateResult) -> Proof:
    reason = f"with the reference, the hidden tests failed ({with_reference.detail})"
    return Proof("timeout", reason, with_reference.output)


def learn_tests(worker: WorkerContext, task: TaskSpec, treatment: Treatment) -> Proof:
    """The part of a proof that a pilot needs: what the reference's run shows."""
    runs = ProofRuns(worker, task, treatment, Rules(()), None)
    try:
        runs.with_reference(1)
        if any(each.run.shown.count for each in runs.solved[0].hidden):
            runs.with_reference(2)
    except Void as void:
        return failure_of(void)
    runs.learn(record=False)
    return runs.conclusion()


def failure_of(void: Void) -> Proof:
    return Proof(void.cause if void.cause == "does_not_apply" else "setup_failed", void.message, void.output)


def apply_reference(workspace: Workspace) -> None:
    if workspace.task.harbor:
        grading.solve(workspace, workspace.task.harbor)
        return
    for part in workspace.task.parts:
        if not (applied := repository.apply_patch(workspace.folder, workspace.worker.path(part.reference or ""))).ok:
            whose = f" of {part.id}" if part.id else ""
            raise Void("does_not_apply", f"the reference{whose} does not apply", applied.error)


class ProofRuns:
    """Every run has a workspace of its own, as a job would."""

    def __init__(
        self,
        worker: WorkerContext,
        task: TaskSpec,
        treatment: Treatment,
        rules: Rules,
        note: str | None,
        templates: str | None = None,
    ) -> None:
        self._templates = templates
        self._worker, self.task, self._treatment, self._note = worker, task, treatment, note
        self._rules = replace(rules, gates=(*(gate for gate in rules.gates if gate != _HIDDEN), _HIDDEN))
        self.starts: list[Judgement] = []
        self.solved: list[Judgement] = []
        self._refused: set[str] = set()

    def at_start(self, times: int) -> list[GateResult]:
        while len(self.starts) < times:
            self.starts.append(self._run(Rules((_HIDDEN,)), solve=False))
        return self.hidden(self.starts)

    def with_reference(self, times: int) -> list[GateResult]:
        while len(self.solved) < times:
            self.solved.append(self._run(self._rules, solve=True))
        return self.hidden(self.solved)

    def first_impression(self) -> Proof:
        """The conclusion from one run a side. More runs can only take tests off a list, so they mend no failure."""
        if (solved := self.with_reference(1)[0]).timed_out:
            return _timed_out(solved)
        unlearnt, seconds = self.task, sum(each.run.exit.seconds for each in self.solved[0].hidden)
        limit = min(max(_HANG_S, _HANG_TIMES * seconds), unlearnt.timeout_s)
        start = self._run(Rules((_HIDDEN,)), solve=False, timeout_s=limit)
        # Whether they would have passed in time is unknown, and each job that failed would wait as long.
        if limit < unlearnt.timeout_s and (hung := start.gates[HIDDEN_TESTS]).timed_out:
            reason = f"the hidden tests hang at the start. To keep it, lower its timeout to {int(limit)} s"
            return Proof("hangs", reason, hung.output)
        self.starts.append(start)
        self.learn(record=True)
        proof, self.task = self.conclusion(), unlearnt
        return proof

    def _run(self, rules: Rules, *, solve: bool, timeout_s: float | None = None) -> Judgement:
        with Workspace(self._worker, self.task) as workspace:
            self._note_step("prepare")
            start = workspace.build(self._treatment, self._templates)
            if solve:
                apply_reference(workspace)
            self._note_step("tests with the reference" if solve else "tests at the start")
            workspace.task = replace(self.task, timeout_s=timeout_s or self.task.timeout_s)
            judgement = run_gates(workspace, start, rules, None)
            self._refused.update(workspace.blocked_hosts or ())
            return judgement

    def _note_step(self, step: str) -> None:
        if self._note:
            Path(self._note).write_text(step)

    def hidden(self, runs: Sequence[Judgement]) -> list[GateResult]:
        """By what is expected now, which may have been learnt since they ran."""
        if self.task.harbor:
            return [run.gates[HIDDEN_TESTS] for run in runs]
        parts = self.task.parts
        graded = ([Graded(was.run, part.expected) for was, part in zip(run.hidden, parts, strict=True)] for run in runs)
        return [hidden_gate(self.task, each) for each in graded]

    def learn(self, *, record: bool) -> ListedTests | None:
        if self.task.harbor:
            return None
        listed, expected = None, []
        for index, part in enumerate(self.task.parts):
            starts, solved = ([run.hidden[index].run.shown for run in runs] for runs in (self.starts, self.solved))
            if part.expected or not any(each.count for each in solved):
                expected.append(part.expected)
                continue
            is_own = self._own_tests(part, starts)
            listed = verify.listed_from(starts, solved, is_own) if record and not part.id else None
            expected.append(listed.expected if listed else verify.expected_from(solved, is_own))
        self.task = self.task.expecting(expected)
        return listed

    def _own_tests(self, part: Part, starts: Sequence[Shown]) -> verify.IsOwn:
        patches = [self._worker.path(each) for each in self.task.references]
        hidden = self._worker.path(part.acceptance)
        return verify.own_tests(patches, changed_by(patches), hidden, part.acceptance_into, starts)

    def conclusion(self) -> Proof:
        proof = replace(self._conclusion(), refused=tuple(sorted(self._refused)))
        if self.task.reach and proof.refused and proof.code not in ("ok", "already_passes"):
            return replace(proof, reason=f"{proof.reason}, and {self.task.reach.refusal(proof.refused)}")
        return proof

    def _conclusion(self) -> Proof:
        starts = self.hidden(self.starts)
        if starts and all(start.passed for start in starts):
            return Proof("already_passes", "the hidden tests pass before anything is changed", starts[0].output)
        if any(start.passed for start in starts):
            output = next(start.output for start in starts if not start.passed)
            return Proof("flaky", "at the start, the hidden tests passed once and failed once", output)
        for gate in reversed(self._rules.gates):
            results = self.hidden(self.solved) if gate == _HIDDEN else [run.gates[gate.id] for run in self.solved]
            if failures := [each for each in results if not each.passed]:
                name, first = "the hidden tests" if gate == _HIDDEN else f"the gate {gate.id}", failures[0]
                if len(failures) < len(results):
                    return Proof("flaky", f"with the reference, {name} passed once and failed once", first.output)
                code = "timeout" if first.timed_out else "reference_fails"
                return Proof(code, f"with the reference, {name} failed ({first.detail})", first.output)
        return Proof(
            "ok",
            "the hidden tests fail at the start and pass with the reference",
            unmeasured=tuple(name for name, value in self.solved[0].values.items() if value is None),
            expected=self.task.learnt_tests,
        )


def prove_beside(
    worker: WorkerContext, task: TaskSpec, control: Treatment, treatment: Treatment, rules: Rules
) -> Proof:
    """Its `expected` lacks the learnt tests that do not run in the treatment."""
    runs = ProofRuns(worker, task, treatment, rules, None)
    try:
        try:
            runs.with_reference(1)
        except Void as void:
            if void.cause != "does_not_apply":
                raise
            return _by_their_starts(ProofRuns(worker, task, control, rules, None), runs, failure_of(void))
        absent = [set(each.unrun) if each.run.exit.ok else set() for each in runs.solved[0].hidden]
        return _narrow(runs, absent) or runs.conclusion()
    except Void as void:
        return failure_of(void)


def _by_their_starts(control: ProofRuns, treated: ProofRuns, unapplied: Proof) -> Proof:
    """Where the reference does not apply, only the starts can be compared."""
    for runs in (control, treated):
        runs.at_start(1)
    absent = []
    for here, there in zip(control.starts[0].hidden, treated.starts[0].hidden, strict=True):
        if broken := sorted(set(there.missing).difference(there.unrun, here.missing)):
            return Proof(
                "breaks_tests", f"tests fail before anything is changed: {listing(broken, 3)}", there.run.output
            )
        absent.append(set(there.unrun) - set(here.unrun))
    return _narrow(treated, absent) or replace(unapplied, expected=treated.task.learnt_tests)


def _narrow(runs: ProofRuns, absent: Sequence[Set[str]]) -> Proof | None:
    """Leaves each part's `absent` tests out. Returns the fault, if the rest cannot tell a solution."""
    if not any(absent):
        return None
    pairs = list(zip(runs.task.learnt_tests, absent, strict=True))
    narrowed = [tests and tests.without(names) for tests, names in pairs]
    runs.task = runs.task.expecting(narrowed)
    if all(each or not names for each, names in zip(narrowed, absent, strict=True)) and not runs.at_start(1)[0].passed:
        return None
    unrun = listing(sorted(name for names in absent for name in names), 3)
    return Proof("lacks_tests", f"tests that the task needs are skipped or absent: {unrun}")
