"""Proving a task: its hidden tests fail at the start, and the gates pass with its reference."""

from dataclasses import dataclass

from twoarm.job import repository
from twoarm.job.gates import HIDDEN_TESTS, GateResult, Judgement, judge
from twoarm.job.site import Site
from twoarm.job.spec import Check, Rules, TaskSpec, Treatment, Void
from twoarm.job.workspace import Workspace

_HIDDEN_ONLY = Rules((Check(HIDDEN_TESTS),))


@dataclass(frozen=True)
class Proof:
    """`output` is the end of the deciding command's. `unmeasured` are the custom outcomes that gave no number."""

    code: str
    reason: str
    output: str = ""
    unmeasured: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.code == "ok"


NO_REFERENCE = Proof("no_reference", "it has no reference, so nothing shows that it can be solved")


def prove(site: Site, task: TaskSpec, treatment: Treatment, rules: Rules, times: int) -> Proof:
    """Every run has a workspace of its own, as a job would."""
    if task.reference is None:
        return NO_REFERENCE
    gates = tuple(dict.fromkeys((*rules.gates, *_HIDDEN_ONLY.gates)))

    def at_start() -> GateResult:
        return _judged(site, task, treatment, _HIDDEN_ONLY).gates[HIDDEN_TESTS]

    def with_reference() -> Judgement:
        return _judged(site, task, treatment, Rules(gates, rules.outcomes), solve=True)

    try:
        starts = [at_start()]
        # The bug itself may be a hang. If the reference hangs too, waiting twice more would tell nothing.
        solved = [with_reference()] if starts[0].timed_out else []
        if solved and (hung := solved[0].gates[HIDDEN_TESTS]).timed_out:
            return Proof("timeout", f"with the reference, the hidden tests failed ({hung.detail})", hung.output)
        starts += [at_start() for _ in range(times - 1)]
        if all(start.passed for start in starts):
            return Proof("already_passes", "the hidden tests pass before anything is changed", starts[0].output)
        if any(start.passed for start in starts):
            output = next(start.output for start in starts if not start.passed)
            return Proof("flaky", "at the start, the hidden tests passed once and failed once", output)
        solved += [with_reference() for _ in range(times - len(solved))]
    except Void as void:
        return Proof(void.cause if void.cause == "does_not_apply" else "setup_failed", void.message, void.output)
    for gate in reversed(gates):
        if failures := [each.gates[gate.id] for each in solved if not each.gates[gate.id].passed]:
            name, first = "the hidden tests" if gate.id == HIDDEN_TESTS else f"the gate {gate.id}", failures[0]
            if len(failures) < times:
                return Proof("flaky", f"with the reference, {name} passed once and failed once", first.output)
            code = "timeout" if first.timed_out else "reference_fails"
            return Proof(code, f"with the reference, {name} failed ({first.detail})", first.output)
    unmeasured = tuple(name for name, value in solved[0].values.items() if value is None)
    return Proof("ok", "the hidden tests fail at the start and pass with the reference", unmeasured=unmeasured)


def _judged(site: Site, task: TaskSpec, treatment: Treatment, rules: Rules, *, solve: bool = False) -> Judgement:
    with Workspace(site, task) as workspace:
        start = workspace.build(treatment)
        if solve and task.reference:
            applied = repository.apply_patch(workspace.folder, site.path(task.reference))
            if not applied.ok:
                raise Void("does_not_apply", "the reference does not apply", applied.error)
        return judge(workspace, start, rules.gates, rules.outcomes, None)
