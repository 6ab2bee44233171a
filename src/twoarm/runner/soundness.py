"""Whether a suite's tasks can be judged alike in all its arms, and what to tell the user where they cannot."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from twoarm.core.errors import Finding, counted, indented, listing, refuse_any
from twoarm.core.network import Reach
from twoarm.job.contrast import ArmDifference, arm_difference
from twoarm.job.gates.grading import HIDDEN_TESTS
from twoarm.job.proof import NO_REFERENCE, Proof, learn_tests, prove, prove_beside
from twoarm.job.spec import Check, TaskSpec
from twoarm.runner.prepared import PreparedRun, Specs
from twoarm.runner.proving import EachTask
from twoarm.study.arms import Arm

# By treatment, and then by task.
Contrasts = Mapping[str, Mapping[str, ArmDifference]]
_MAX_OUTPUTS = 3
# A proof can take hours, so where another gives the same evidence only so many tasks get it.
_SAMPLE = 5


class SuiteProofs(NamedTuple):
    """The tasks that are sound, with the tests that they expect, and what is wrong with the others."""

    tasks: dict[str, TaskSpec]
    smoke_task: str
    findings: list[Finding]
    warnings: list[str]


def prove_suite(prepared: PreparedRun, each: EachTask) -> SuiteProofs:
    """Prove each task in the control, run its reference in each treatment, and prove a sample there."""
    specs = prepared.specs
    # Comparing workspaces runs no test, so what it can refuse comes before the proofs.
    contrasts = contrasts_of(specs, specs.tasks, each)
    refuse_any(fault for arm in specs.arms[1:] for fault in arm_findings(prepared, arm, contrasts[arm.id]))
    spared = _proved_already(specs, each)
    tasks = {name: task for name, task in specs.tasks.items() if name not in spared}
    proofs = each.ask("tasks proved", tasks, prove, specs.arms[0].treatment, specs.rules, 1)
    fair = fair_to_all_arms(specs, _knowing(tasks, proofs), contrasts, each)
    findings, warnings = list[Finding](), [*proof_warnings(prepared, proofs), *fair.warnings]
    for arm in specs.arms[1:]:
        sample = {name: fair.tasks[name] for name in _sample(n for n in fair.tasks if contrasts[arm.id][n].differs)}
        treated = each.ask("tasks proved in the treatment", sample, prove, arm.treatment, specs.rules, 1)
        unprepared = {name: NO_REFERENCE for name in spared if not contrasts[arm.id][name].ok}
        findings += task_findings(prepared, proofs | unprepared, contrasts[arm.id])
        findings += _treatment_findings(prepared, arm, fair.tasks, treated | fair.faults[arm.id])
        warnings += contrast_warnings(prepared, arm, contrasts[arm.id])
    differences = Counter(name for of_arm in contrasts.values() for name in tasks if of_arm[name].differs)
    smoke_task = max(sorted(tasks), key=lambda name: (differences[name], proofs[name].ok))
    return SuiteProofs(fair.tasks | spared, smoke_task, findings, warnings)


def _proved_already(specs: Specs, each: EachTask) -> dict[str, TaskSpec]:
    """All but a sample of the tasks that `mine` or `references` proved, if the arms add only files to that proof.

    Should those files break a task outside the sample, its first failed job finds that out, and is void.
    """
    if specs.rules.gates != (Check(HIDDEN_TESTS),) or any(arm.treatment.setup for arm in specs.arms):
        return {}
    proved = {name for name, task in specs.tasks.items() if task.knows_its_tests and each.cache.has_proved(task)}
    return {name: specs.tasks[name] for name in sorted(proved.difference(_sample(proved)))}


def _sample(names: Iterable[str]) -> list[str]:
    every = sorted(names)
    return every[:: math.ceil(len(every) / _SAMPLE) or 1]


def _knowing(tasks: Mapping[str, TaskSpec], proofs: Mapping[str, Proof]) -> dict[str, TaskSpec]:
    return {name: tasks[name].expecting(proof.expected) for name, proof in proofs.items() if proof.ok}


def _treatment_findings(
    prepared: PreparedRun, arm: Arm, tasks: Mapping[str, TaskSpec], proofs: Mapping[str, Proof]
) -> list[Finding]:
    for name, proof in proofs.items():
        if proof.blames_no_arm:
            continue
        if proof.code in ("already_passes", "reference_fails"):
            # Before the arm is blamed, its failure and the control's success must both recur.
            arms = arm, prepared.specs.arms[0]
            again = (prepared.pool.call(prove, tasks[name], each.treatment, prepared.specs.rules, 2) for each in arms)
            if any(each.code != code for each, code in zip(again, (proof.code, "ok"), strict=True)):
                proof = replace(proof, code="flaky", reason="its proof passed once and failed once")
        flaky = proof.code == "flaky"
        return [unsound(prepared, name, proof) if flaky else broken_by(prepared, arm, name, proof)]
    return []


def learnt_specs(prepared: PreparedRun, each: EachTask, task_ids: Iterable[str]) -> Specs:
    """The specs with the tests that each reference passes, for a run whose seal does not list them."""
    specs = prepared.specs
    if all(gate.id != HIDDEN_TESTS for gate in specs.rules.gates):
        return specs
    tasks = {name: task for name in task_ids if (task := specs.tasks[name]).references and not task.knows_its_tests}
    proofs = each.ask("references run", tasks, learn_tests, specs.arms[0].treatment)
    if failed := [name for name, proof in proofs.items() if not proof.ok]:
        each.listener.note(
            f"Warning: the reference of {counted(len(failed), 'task')} proves nothing, so a job that fails there "
            f"may be void and halt the run: {listing(failed)}. "
            f"In {failed[0]}, {proofs[failed[0]].reason}. See `twoarm references`."
        )
    learnt = {name: task for name, task in _knowing(tasks, proofs).items() if any(task.learnt_tests)}
    fair = fair_to_all_arms(specs, learnt, contrasts_of(specs, learnt, each), each)
    for arm in specs.arms[1:]:
        for name, proof in list(fair.faults[arm.id].items())[:1]:
            each.listener.note(f"Warning: {broken_by(prepared, arm, name, proof).message}")
    for warning in fair.warnings:
        each.listener.note(f"Warning: {warning}")
    return replace(specs, tasks={**specs.tasks, **fair.tasks})


class Fair(NamedTuple):
    """Tasks that expect only the tests that run in every arm. `faults` are by treatment, and then by task."""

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
    message = f"The task {name} is {state}: {proof.reason}. {remedy}.{indented(proof.output)}"
    return Finding("preflight_failed", message, prepared.resolved.task_files[name])


def broken_by(prepared: PreparedRun, treatment: Arm, name: str, proof: Proof) -> Finding:
    message = (
        f"The task {name} is sound in the arm {prepared.resolved.control.id}, but in {treatment.id}, "
        f"{proof.reason}. That arm's own files would decide the result, whatever its agent did. Mend them, or keep the "
        "gate off them."
    )
    return Finding("preflight_failed", message + indented(proof.output), prepared.resolved.methodology_file)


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


def arm_findings(prepared: PreparedRun, treatment: Arm, contrasts: Mapping[str, ArmDifference]) -> list[Finding]:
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


def _alike_on(prepared: PreparedRun, treatment: Arm, contrasts: Mapping[str, ArmDifference]) -> list[str]:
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


def contrast_warnings(prepared: PreparedRun, treatment: Arm, contrasts: Mapping[str, ArmDifference]) -> list[str]:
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
