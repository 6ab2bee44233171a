"""Proving tasks, for a suite or outside any."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from twoarm.core.errors import Finding, Refused, counted, listing, refuse_any
from twoarm.core.network import Isolation, Reach
from twoarm.job.contrast import ArmDifference, arm_difference
from twoarm.job.gates.grading import HIDDEN_TESTS
from twoarm.job.proof import NO_REFERENCE, Proof, prove, prove_beside
from twoarm.job.readiness import Readiness, sandbox_readiness
from twoarm.job.spec import ArmSpec, Rules, TaskSpec, Treatment, Void
from twoarm.job.worker.pool import Executor, Lost, Result, WorkerPool
from twoarm.runner.options import Listener
from twoarm.runner.prepared import PreparedRun, Specs, hidden_places, task_spec
from twoarm.runner.private_copy import PrivateCopy
from twoarm.sandbox.base import SandboxConfig
from twoarm.study.location import Location
from twoarm.study.resolved import PlacedTask

# By treatment, and then by task.
Contrasts = Mapping[str, Mapping[str, ArmDifference]]
_MAX_OUTPUTS = 3
_OTHER_WAYS = (
    "Or run jobs in Docker, with `sandbox: docker` and an `image`. As a last resort, `sandbox: none` in the suites "
    "runs them with no isolation: an agent can then read the hidden tests and all your files, and results say so."
)


@dataclass(frozen=True)
class EachTask:
    executor: Executor
    jobs: int
    listener: Listener

    def ask(
        self, noun: str, tasks: Mapping[str, TaskSpec], work: Callable[..., Result], *arguments: object
    ) -> dict[str, Result]:
        """`work` takes a site, a task and the `arguments`. Tasks that differ only in their prompts get one answer."""

        def answer_for(task: TaskSpec) -> Result:
            return next(iter(self.executor.on_every_node(work, task, *arguments).values()))

        keys = {name: replace(task, prompts=()) for name, task in tasks.items()}
        distinct, answers, pool = dict.fromkeys(keys.values()), {}, ThreadPoolExecutor(self.jobs)
        try:
            for done, (key, answer) in enumerate(zip(distinct, pool.map(answer_for, distinct), strict=True), 1):
                answers[key] = answer
                self.listener.progress(noun, done, len(distinct))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return {name: answers[key] for name, key in keys.items()}


class Fair(NamedTuple):
    """`faults` are by treatment, and then by task."""

    tasks: dict[str, TaskSpec]
    faults: dict[str, dict[str, Proof]]
    warnings: list[str]


def contrasts_of(specs: Specs, tasks: Mapping[str, TaskSpec], each: EachTask) -> Contrasts:
    starts, (control, *others) = {name: replace(task, parts=()) for name, task in tasks.items()}, specs.arms
    return {arm.id: each.ask("workspaces compared", starts, arm_difference, (control, arm)) for arm in others}


def fair_to_all_arms(specs: Specs, tasks: Mapping[str, TaskSpec], contrasts: Contrasts, each: EachTask) -> Fair:
    """The tasks, expecting only the tests that run in every arm."""
    fair, control = Fair(dict(tasks), {}, []), specs.arms[0].treatment
    for arm in specs.arms[1:]:
        asked = {name: task for name, task in fair.tasks.items() if contrasts[arm.id][name].differs}
        proofs = each.ask("references run in the treatment", asked, prove_beside, control, arm.treatment, specs.rules)
        fair.faults[arm.id] = {name: proof for name, proof in proofs.items() if not proof.blames_no_arm}
        fair.tasks.update(
            {name: asked[name].expecting(proof.expected) for name, proof in proofs.items() if proof.expected}
        )
        if lost := sorted({test for name, task in asked.items() for test in _ids(task) - _ids(fair.tasks[name])}):
            fair.warnings.append(
                f"No job need pass {counted(len(lost), 'test')} that the runner skips or lacks with the files of "
                f"{arm.id}: {listing(lost, 3)}."
            )
        if unproved := [name for name, proof in proofs.items() if proof.code == "does_not_apply"]:
            fair.warnings.append(
                f"The reference does not apply to the files of {arm.id}, so nothing shows that it can solve "
                f"{counted(len(unproved), 'task')}: {listing(unproved)}."
            )
    return fair


def _ids(task: TaskSpec) -> set[str]:
    return {name for part in task.parts if part.expected for name in part.expected.ids}


def unsound(prepared: PreparedRun, name: str, proof: Proof) -> Finding:
    state, remedy = "not sound", "Mend the task or the tools that it needs"
    if proof.code == "flaky":
        state, remedy = "flaky", f"Mend the test, or list only the steady ones: `twoarm references --record {name}`"
    elif prepared.sandbox_config.wanted != "none" and proof.code != "already_passes":
        remedy += "; jobs have a fresh HOME, and the sandbox shows more paths if `expose` lists them"
    message = f"The task {name} is {state}: {proof.reason}. {remedy}.{_ending(proof.output)}"
    return Finding("preflight_failed", message, prepared.resolved.task_files[name])


def broken_by(prepared: PreparedRun, treatment: ArmSpec, name: str, proof: Proof) -> Finding:
    message = (
        f"The task {name} is sound in the arm {prepared.resolved.control.id}, but in {treatment.id}, "
        f"{proof.reason}. That arm's own files would decide the result, whatever its agent did. Mend them, or keep the "
        "gate off them."
    )
    return Finding("preflight_failed", message + _ending(proof.output), prepared.resolved.methodology_file)


def _ending(output: str) -> str:
    return "".join(f"\n    {line[:300]}" for line in output.splitlines()[-15:])


def task_findings(
    prepared: PreparedRun, proofs: Mapping[str, Proof], contrasts: Mapping[str, ArmDifference]
) -> list[Finding]:
    findings: list[Finding] = []
    for name, proof in proofs.items():
        if proof.code in ("ok", "no_reference"):
            if (failure := contrasts[name].failure) is None:
                continue
            proof = Proof("setup_failed", failure.message, failure.output)
        findings.append(unsound(prepared, name, proof if len(findings) < _MAX_OUTPUTS else replace(proof, output="")))
    return findings


def arm_findings(prepared: PreparedRun, treatment: ArmSpec, contrasts: Mapping[str, ArmDifference]) -> list[Finding]:
    """Why this treatment would make no difference to its agent."""
    resolved = prepared.resolved
    unread = dict.fromkeys(why for each in contrasts.values() for why in each.unread)
    findings = [Finding("treatment_unread", f"{why}.", resolved.methodology_file) for why in unread]
    if len(_alike_on(prepared, treatment, contrasts)) == len(contrasts) and not resolved.suite.identical_arms:
        message = (
            f"The arms {resolved.control.id} and {treatment.id} have the same workspace, prompt, environment and "
            "argv, so the trial would compare a thing with itself. Give one variant its `files`, `remove`, `setup`, "
            "`prompt_prefix`, `env`, `args` or `model`; or, for an A/A trial, set `identical_arms: true`."
        )
        if ineffective := sorted({name for each in contrasts.values() for name in each.ineffective}):
            message = (
                f"The arms differ only in {listing(ineffective)}, and the agent would get the same instructions in "
                "both. Another file may give both arms that text, as when the agent falls back on it once another is "
                "removed; or the arm's `files` may lie one folder too deep."
            )
        findings.append(Finding("identical_arms", message, resolved.suite_file))
    return findings


def _alike_on(prepared: PreparedRun, treatment: ArmSpec, contrasts: Mapping[str, ArmDifference]) -> list[str]:
    invocations = {
        (arm.harness, arm.model, (*arm.command, *arm.args), arm.prompt_prefix, arm.treatment.env)
        for arm in (prepared.specs.arms[0], treatment)
    }
    return [name for name, each in contrasts.items() if not (len(invocations) > 1 or each.differs or each.failure)]


def proof_warnings(prepared: PreparedRun, proofs: Mapping[str, Proof]) -> list[str]:
    warnings = []
    if unproved := [name for name, proof in proofs.items() if proof.code == "no_reference"]:
        warnings.append(
            f"With no reference, {counted(len(unproved), 'task')} could not be proved: {listing(unproved)}."
        )
    if unmeasured := sorted({outcome for proof in proofs.values() for outcome in proof.unmeasured}):
        warnings.append(f"On a solved task, the last line of output was no number for: {listing(unmeasured)}.")
    if refused := {name: proof.refused for name, proof in proofs.items() if proof.ok and proof.refused}:
        reach = prepared.specs.tasks[next(iter(refused))].reach or Reach()
        hosts = {host for each in refused.values() for host in each}
        warnings.append(f"The tests of {listing(refused)} pass, but {reach.refusal(hosts)}")
    known = {name: prepared.specs.tasks[name].expecting(proof.expected) for name, proof in proofs.items() if proof.ok}
    silent = [name for name, task in known.items() if not task.knows_its_tests]
    if silent and any(gate.id == HIDDEN_TESTS for gate in prepared.specs.rules.gates):
        warnings.append(
            f"`verify` shows no test results on {counted(len(silent), 'task')}, so its exit code alone decides: "
            f"{listing(silent)}. Have it write JUnit XML into $TWOARM_RESULTS."
        )
    return warnings


def contrast_warnings(prepared: PreparedRun, treatment: ArmSpec, contrasts: Mapping[str, ArmDifference]) -> list[str]:
    warnings, alike = [], _alike_on(prepared, treatment, contrasts)
    if prepared.resolved.suite.identical_arms and len(alike) < len(contrasts):
        warnings.append("`identical_arms` is true, but the arms differ.")
    elif 0 < len(alike) < len(contrasts):
        warnings.append(
            f"The arms are alike on {counted(len(alike), 'task')}, which can show no effect: {listing(alike)}."
        )
    if any(arm.harness == "command" and arm.harness_version for arm in prepared.specs.arms):
        warnings.append("A `command` agent's harness_version is checked only after a job, against its usage file.")
    return warnings


def sandbox_findings(wanted: str, readiness: Readiness, *, limits_network: bool, sealed: bool = False) -> list[Finding]:
    """A `sealed` trial cannot change its sandbox, so only this machine's remedy is given."""
    if (fault := readiness.sandbox_fault) and wanted == "docker":
        message = f"Jobs are to run in containers, but {fault}."
    elif fault and sealed:
        message = f"This trial was sealed in a sandbox, and runs no job outside one, but {fault}."
    elif fault:
        message = f"Jobs need a sandbox, but {fault}. {_OTHER_WAYS}"
    elif limits_network and not readiness.limits_network:
        message = (
            "Containers can have a limited network only on Linux. Run twoarm in a Linux VM, or write `network: open` "
            "in the suites: an agent could then fetch the fix, and results say so."
        )
    else:
        return []
    return [Finding("sandbox_unavailable", message)]


class Prover:
    def __init__(
        self, location: Location, isolation: Isolation, expose: Sequence[str], image: str | None, stack: ExitStack
    ) -> None:
        self._image = image
        self._location, self._isolation, self._expose, self._stack = location, isolation, tuple(expose), stack
        self._turn = threading.Lock()
        self._by_repository: dict[tuple[str | None, str], tuple[WorkerPool, PrivateCopy]] = {}
        self._closed = False

    def prove(self, task: PlacedTask, times: int = 2, record: bool = False, note: str | None = None) -> Proof:
        """Blocks, and may be called from many threads."""
        if not all(part.reference for part in task.parts):
            return NO_REFERENCE
        if self._image and not (task.placement.image or task.placement.build):
            task = replace(task, placement=replace(task.placement, image=self._image))
        try:
            with self._turn:
                pool, copy = self._place_for(task)
                copy.add(task.inputs, [task])
            spec = task_spec(task, copy, self._isolation.network)
            return pool.call(prove, spec, Treatment(), Rules(()), times, record, note)
        except Refused as refused:
            if refused.findings[0].code in ("sandbox_unavailable", "missing_image"):
                raise
            return Proof("setup_failed", "its files could not be copied", str(refused))
        except Void as void:
            return Proof("setup_failed", void.message, void.output)
        except Lost as lost:
            return Proof("setup_failed", str(lost))

    def _place_for(self, task: PlacedTask) -> tuple[WorkerPool, PrivateCopy]:
        """A fixture's repository is hidden here as in a job, or tests could pass by importing its present code."""
        if self._closed:
            raise Void("interrupted", "the proof was interrupted")
        repository = task.fixture if task.rev else None
        sandbox = "docker" if task.placement.image or task.placement.build else self._isolation.sandbox
        if (key := (repository, sandbox)) not in self._by_repository:
            hidden = hidden_places(self._location, (), filter(None, [repository]))
            pool = self._stack.enter_context(WorkerPool(SandboxConfig(sandbox, hidden, self._expose)))
            limited = Reach.of(self._isolation.network, task.placement.network) is not None
            refuse_any(sandbox_findings(sandbox, pool.call(sandbox_readiness), limits_network=limited))
            self._by_repository[key] = pool, PrivateCopy(self._location, pool.inputs)
        return self._by_repository[key]

    def close(self) -> None:
        with self._turn:
            self._closed = True
        self._stack.close()


@contextmanager
def prover(
    location: Location, isolation: Isolation, expose: Sequence[str] = (), image: str | None = None
) -> Iterator[Prover]:
    """A task with an image, its own or else `image`, is proved in a container."""
    proving = Prover(location, isolation, expose, image, ExitStack())
    try:
        yield proving
    finally:
        proving.close()
