"""What proofs and contrasts mean for a suite, in words."""

from collections.abc import Mapping
from dataclasses import replace

from twoarm.findings import Finding, counted, listing
from twoarm.job.contrast import Contrast
from twoarm.job.gates import HIDDEN_TESTS
from twoarm.job.proof import Proof
from twoarm.job.spec import ArmSpec
from twoarm.runner.stage import Stage
from twoarm.study.reach import Reach

_MOST_OUTPUTS = 3


def unsound(stage: Stage, name: str, proof: Proof) -> Finding:
    state, remedy = "not sound", "Mend the task or the tools that it needs"
    if proof.code == "flaky":
        state, remedy = "flaky", f"Mend the test, or list only the steady ones: `twoarm references --record {name}`"
    elif stage.walls.wanted != "none" and proof.code != "already_passes":
        remedy += "; jobs have a fresh HOME, and the sandbox shows more paths if `expose` lists them"
    message = f"The task {name} is {state}: {proof.reason}. {remedy}.{_ending(proof.output)}"
    return Finding("preflight_failed", message, stage.design.task_files[name])


def broken_by(stage: Stage, treatment: ArmSpec, name: str, proof: Proof) -> Finding:
    message = (
        f"The task {name} is sound in the arm {stage.design.control.id}, but in {treatment.id}, {proof.reason}. That "
        "arm's own files would decide the result, whatever its agent did. Mend them, or keep the gate off them."
    )
    return Finding("preflight_failed", message + _ending(proof.output), stage.design.methodology_file)


def _ending(output: str) -> str:
    return "".join(f"\n    {line[:300]}" for line in output.splitlines()[-15:])


def task_findings(stage: Stage, proofs: Mapping[str, Proof], contrasts: Mapping[str, Contrast]) -> list[Finding]:
    findings: list[Finding] = []
    for name, proof in proofs.items():
        if proof.code in ("ok", "no_reference"):
            if (failure := contrasts[name].failure) is None:
                continue
            proof = Proof("setup_failed", failure.message, failure.output)
        findings.append(unsound(stage, name, proof if len(findings) < _MOST_OUTPUTS else replace(proof, output="")))
    return findings


def arm_findings(stage: Stage, treatment: ArmSpec, contrasts: Mapping[str, Contrast]) -> list[Finding]:
    """Why this treatment would make no difference to its agent."""
    design = stage.design
    unread = dict.fromkeys(why for each in contrasts.values() for why in each.unread)
    findings = [Finding("treatment_unread", f"{why}.", design.methodology_file) for why in unread]
    if len(_alike_on(stage, treatment, contrasts)) == len(contrasts) and not design.suite.identical_arms:
        message = (
            f"The arms {design.control.id} and {treatment.id} have the same workspace, prompt, environment and "
            "argv, so the trial would compare a thing with itself. Give one variant its `files`, `remove`, `setup`, "
            "`prompt_prefix`, `env`, `args` or `model`; or, for an A/A trial, set `identical_arms: true`."
        )
        if moot := sorted({name for each in contrasts.values() for name in each.moot}):
            message = (
                f"The arms differ only in {listing(moot)}, and the agent would get the same instructions in both. "
                "Another file may give both arms that text, as when the agent falls back on it once another is "
                "removed; or the arm's `files` may lie one folder too deep."
            )
        findings.append(Finding("identical_arms", message, design.suite_file))
    return findings


def _alike_on(stage: Stage, treatment: ArmSpec, contrasts: Mapping[str, Contrast]) -> list[str]:
    invocations = {
        (arm.harness, arm.model, (*arm.command, *arm.args), arm.prompt_prefix, arm.treatment.env)
        for arm in (stage.specs.arms[0], treatment)
    }
    return [name for name, each in contrasts.items() if not (len(invocations) > 1 or each.differs or each.failure)]


def proof_warnings(stage: Stage, proofs: Mapping[str, Proof]) -> list[str]:
    warnings = []
    if unproved := [name for name, proof in proofs.items() if proof.code == "no_reference"]:
        warnings.append(
            f"With no reference, {counted(len(unproved), 'task')} could not be proved: {listing(unproved)}."
        )
    if unmeasured := sorted({outcome for proof in proofs.values() for outcome in proof.unmeasured}):
        warnings.append(f"On a solved task, the last line of output was no number for: {listing(unmeasured)}.")
    if refused := {name: proof.refused for name, proof in proofs.items() if proof.ok and proof.refused}:
        reach = stage.specs.tasks[next(iter(refused))].reach or Reach()
        hosts = {host for each in refused.values() for host in each}
        warnings.append(f"The tests of {listing(refused)} pass, but {reach.refusal(hosts)}")
    known = {name: stage.specs.tasks[name].expecting(proof.expected) for name, proof in proofs.items() if proof.ok}
    silent = [name for name, task in known.items() if not task.knows_its_tests]
    if silent and any(gate.id == HIDDEN_TESTS for gate in stage.specs.rules.gates):
        warnings.append(
            f"`verify` shows no test results on {counted(len(silent), 'task')}, so its exit code alone decides: "
            f"{listing(silent)}. Have it write JUnit XML into $TWOARM_RESULTS."
        )
    return warnings


def contrast_warnings(stage: Stage, treatment: ArmSpec, contrasts: Mapping[str, Contrast]) -> list[str]:
    warnings, alike = [], _alike_on(stage, treatment, contrasts)
    if stage.design.suite.identical_arms and len(alike) < len(contrasts):
        warnings.append("`identical_arms` is true, but the arms differ.")
    elif 0 < len(alike) < len(contrasts):
        warnings.append(
            f"The arms are alike on {counted(len(alike), 'task')}, which can show no effect: {listing(alike)}."
        )
    if any(arm.harness == "command" and arm.harness_version for arm in stage.specs.arms):
        warnings.append("A `command` agent's harness_version is checked only after a job, against its usage file.")
    return warnings
