"""The free checks before a seal and before a launch: a broken toolchain must not become a paid 0% against 0%."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from twoarm.findings import Finding, counted, listing, refuse_any
from twoarm.harnesses.protocol import Agent
from twoarm.harnesses.registry import HARNESSES
from twoarm.job.contrast import Contrast, contrast
from twoarm.job.proof import Proof, prove
from twoarm.job.readiness import Readiness, agent_readiness, sandbox_readiness
from twoarm.job.spec import ArmSpec, TaskSpec
from twoarm.plans.proved import Proved
from twoarm.runner.executor import Executor, Result
from twoarm.runner.listener import Listener
from twoarm.runner.named_paths import path_warnings
from twoarm.runner.slots import LOCAL
from twoarm.runner.stage import Stage

_Key = TypeVar("_Key")
_MOST_OUTPUTS = 3
# What a treatment breaks, it breaks on most tasks, and proving all of them twice can take hours.
_PROVED_IN_TREATMENT = 5


@dataclass(frozen=True)
class Preflight:
    """`sealed` is what the seal keeps of it."""

    findings: list[Finding]
    warnings: list[str]
    sealed: Proved


def before_sealing(stage: Stage, task_ids: Sequence[str], jobs: int, listener: Listener) -> Preflight:
    specs, readiness = stage.specs, stage.slots.call(sandbox_readiness)
    refuse_any(_sandbox_findings(stage, readiness))
    tasks = {name: specs.tasks[name] for name in task_ids}

    def each(
        noun: str, names: Collection[str], key: Callable[[TaskSpec], _Key], work: Callable[[TaskSpec], Result]
    ) -> dict[str, Result]:
        """Tasks with one key get one answer."""
        distinct, answers = {key(tasks[name]): tasks[name] for name in names}, {}
        pool = ThreadPoolExecutor(jobs)
        try:
            for done, (known, answer) in enumerate(zip(distinct, pool.map(work, distinct.values()), strict=True), 1):
                answers[known] = answer
                listener.progress(noun, done, len(distinct))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return {name: answers[key(tasks[name])] for name in names}

    def proved_in(arm: ArmSpec, noun: str, names: Collection[str]) -> dict[str, Proof]:
        return each(
            noun,
            names,
            lambda task: replace(task, prompts=()),
            lambda task: stage.slots.call(prove, task, arm.treatment, specs.rules, 1),
        )

    proofs = proved_in(specs.arms[0], "tasks proved", tasks)
    findings, warnings = _price_findings(stage), [*_sandbox_warning(readiness), *path_warnings(stage)]
    differences: Counter[str] = Counter()
    for arm in specs.arms[1:]:
        compared = partial(_contrast_with_control, stage, arm)
        contrasts = each("workspaces compared", tasks, lambda task: task.fixture, compared)
        differing = [name for name in sorted(tasks) if proofs[name].ok and contrasts[name].differs]
        sample = differing[:: math.ceil(len(differing) / _PROVED_IN_TREATMENT) or 1]
        treated = proved_in(arm, "tasks proved in the treatment", sample)
        findings += *_task_findings(stage, arm, proofs, contrasts), *_treated(stage, arm, treated)
        warnings += _warnings(stage, arm, proofs, contrasts)
        differences.update(name for name in tasks if contrasts[name].differs)
    witness = max(sorted(tasks), key=lambda name: (differences[name], proofs[name].ok))
    proved = Proved(sum(proof.ok for proof in proofs.values()), witness, readiness.sandbox)
    return Preflight(findings, list(dict.fromkeys(warnings)), proved)


def _contrast_with_control(stage: Stage, arm: ArmSpec, task: TaskSpec) -> Contrast:
    return stage.slots.call(contrast, task, (stage.specs.arms[0], arm))


def before_launching(
    stage: Stage, executor: Executor, witness: str | None, listener: Listener
) -> dict[str, str | None]:
    """Refuses, or returns each arm's harness version.

    A sealed trial's `witness` task is proved again. With no seal the first task is, and a fault is only a warning.
    """
    specs = stage.specs
    task = specs.tasks[name := witness or next(iter(specs.tasks))]
    nodes = executor.on_every_node(agent_readiness, task, specs.arms, specs.rules)
    findings = _price_findings(stage)
    for node, readiness in nodes.items():
        findings += _on(node, [*_sandbox_findings(stage, readiness), *readiness.findings])
    refuse_any(findings or _disagreements(nodes))
    proofs = executor.on_every_node(prove, task, specs.arms[0].treatment, specs.rules, 1)
    for arm in specs.arms[1:]:
        contrasts = executor.on_every_node(contrast, task, (specs.arms[0], arm))
        for node in nodes:
            findings += _on(node, _task_findings(stage, arm, {name: proofs[node]}, {name: contrasts[node]}))
    refuse_any(findings if witness else ())
    warnings = [warning for each in nodes.values() for warning in _sandbox_warning(each)]
    if not witness:
        warnings += [*path_warnings(stage), *(f"Warning, from its first task: {each.message}" for each in findings)]
    for warning in dict.fromkeys(warnings):
        listener.note(warning)
    return next(iter(nodes.values())).versions


def _on(node: str, findings: list[Finding]) -> list[Finding]:
    where = "" if node == LOCAL else f"On the node {node}: "
    return [replace(finding, message=where + finding.message) for finding in findings]


def _disagreements(nodes: Mapping[str, Readiness]) -> list[Finding]:
    told = {node: listing(filter(None, each.versions.values())) for node, each in nodes.items()}
    if len(set(told.values())) == 1:
        return []
    versions = "; ".join(f"{node} has {text}" for node, text in told.items())
    return [Finding("harness_version_mismatch", f"The nodes' agents differ: {versions}. Install one version on all.")]


def _sandbox_findings(stage: Stage, readiness: Readiness) -> list[Finding]:
    if stage.walls.wanted != "bubblewrap" or not readiness.sandbox_fault:
        return []
    message = f"The suite asks for the sandbox, but {readiness.sandbox_fault}. Mend that, or set `sandbox: auto`."
    return [Finding("sandbox_unavailable", message, stage.design.suite_file)]


def _sandbox_warning(readiness: Readiness) -> list[str]:
    message = f"There is no sandbox: {readiness.sandbox_fault}. Agents can read the hidden tests and all your files."
    return [message] if readiness.sandbox_fault else []


def _price_findings(stage: Stage) -> list[Finding]:
    def why(arm: ArmSpec) -> str | None:
        command, args = (tuple(item for item in items if isinstance(item, str)) for items in (arm.command, arm.args))
        return HARNESSES[arm.harness].unpriced(Agent(arm.harness, arm.model, command, args, dict(arm.prices)))

    return [
        Finding("unpriced_model", f"The cost of the arm {arm.id} could not be known: {text}.", stage.design.suite_file)
        for arm in stage.specs.arms
        if (text := why(arm))
    ]


def _task_findings(
    stage: Stage, treatment: ArmSpec, proofs: Mapping[str, Proof], contrasts: Mapping[str, Contrast]
) -> list[Finding]:
    design = stage.design
    findings: list[Finding] = []
    for name, proof in proofs.items():
        failure = contrasts[name].failure
        if proof.code not in ("ok", "no_reference"):
            reason, output = proof.reason, proof.output
        elif failure:
            reason, output = failure.message, failure.output
        else:
            continue
        remedy = "Mend the task or the tools that it needs"
        if stage.walls.wanted != "none" and proof.code != "already_passes":
            remedy += "; jobs have a fresh HOME, and the sandbox shows more paths if `expose` lists them"
        shown = _indented(output.splitlines()[-15:]) if len(findings) < _MOST_OUTPUTS else ""
        message = f"The task {name} is not sound: {reason}. {remedy}.{shown}"
        findings.append(Finding("preflight_failed", message, design.task_files[name]))
    unread = dict.fromkeys(why for each in contrasts.values() for why in each.unread)
    findings += [Finding("treatment_unread", f"{why}.", design.methodology_file) for why in unread]
    if len(_alike_on(stage, treatment, contrasts)) == len(contrasts) and not design.suite.identical_arms:
        message = (
            f"The arms {design.control.id} and {treatment.id} have the same workspace, prompt, environment and "
            "argv, so the trial would compare a thing with itself. Give one variant its `files`, `remove`, `setup`, "
            "`prompt_prefix`, `env`, `args` or `model`; or, for an A/A trial, set `identical_arms: true`."
        )
        if moot := sorted({name for each in contrasts.values() for name in each.moot}):
            message = (
                f"The arms differ only in {listing(moot)}, and the agent would get the same instructions in both. "
                "Another file may give both arms that text, such as an AGENTS.md that stays when CLAUDE.md is removed; "
                "or the arm's `files` may lie one folder too deep."
            )
        findings.append(Finding("identical_arms", message, design.suite_file))
    return findings


def _treated(stage: Stage, treatment: ArmSpec, proofs: Mapping[str, Proof]) -> list[Finding]:
    """A treatment may rightly edit a file that a reference patches, which then proves nothing either way."""
    design = stage.design
    failed = {name: proof for name, proof in proofs.items() if proof.code not in ("ok", "does_not_apply")}
    if not failed:
        return []
    name, proof = next(iter(failed.items()))
    message = (
        f"The task {name} is sound in the arm {design.control.id}, but in {treatment.id}, {proof.reason}. That "
        "arm's own files would decide the result, whatever its agent did. Mend them, or keep the gate off them."
    )
    return [Finding("preflight_failed", message + _indented(proof.output.splitlines()[-15:]), design.methodology_file)]


def _indented(lines: Iterable[str]) -> str:
    return "".join(f"\n    {line[:300]}" for line in lines)


def _alike_on(stage: Stage, treatment: ArmSpec, contrasts: Mapping[str, Contrast]) -> list[str]:
    invocations = {
        (arm.harness, arm.model, (*arm.command, *arm.args), arm.prompt_prefix, arm.treatment.env)
        for arm in (stage.specs.arms[0], treatment)
    }
    return [name for name, each in contrasts.items() if not (len(invocations) > 1 or each.differs or each.failure)]


def _warnings(
    stage: Stage, treatment: ArmSpec, proofs: Mapping[str, Proof], contrasts: Mapping[str, Contrast]
) -> list[str]:
    warnings, alike = [], _alike_on(stage, treatment, contrasts)
    if unproved := [name for name, proof in proofs.items() if proof.code == "no_reference"]:
        warnings.append(
            f"With no reference, {counted(len(unproved), 'task')} could not be proved: {listing(unproved)}."
        )
    if unmeasured := sorted({outcome for proof in proofs.values() for outcome in proof.unmeasured}):
        warnings.append(f"On a solved task, the last line of output was no number for: {listing(unmeasured)}.")
    if stage.design.suite.identical_arms and len(alike) < len(contrasts):
        warnings.append("`identical_arms` is true, but the arms differ.")
    elif 0 < len(alike) < len(contrasts):
        warnings.append(
            f"The arms are alike on {counted(len(alike), 'task')}, which can show no effect: {listing(alike)}."
        )
    if any(arm.harness == "command" and arm.harness_version for arm in stage.specs.arms):
        warnings.append("A `command` agent's harness_version is checked only after a job, against its usage file.")
    return warnings
