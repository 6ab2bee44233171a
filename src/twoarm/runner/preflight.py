"""The free checks before a seal and before a launch: a broken toolchain must not become a paid 0% against 0%."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from twoarm.core.errors import Finding, listing, refuse_any
from twoarm.harnesses.registry import HARNESSES
from twoarm.job.contrast import arm_difference
from twoarm.job.proof import prove
from twoarm.job.readiness import Readiness, agent_readiness, sandbox_readiness
from twoarm.job.spec import TaskSpec
from twoarm.job.worker.pool import LOCAL, Executor
from twoarm.runner import soundness
from twoarm.runner.options import Listener, every_core
from twoarm.runner.prepared import PreparedRun
from twoarm.runner.proving import EachTask, forget_proofs, sandbox_findings
from twoarm.study.arms import Arm
from twoarm.study.resolved import ResolvedSuite
from twoarm.trial.seal import Proved


@dataclass(frozen=True)
class Preflight:
    """What the checks before a seal found. `sealed` is what the seal keeps of it."""

    findings: list[Finding]
    warnings: list[str]
    sealed: Proved


def before_sealing(prepared: PreparedRun, jobs: int, listener: Listener) -> Preflight:
    readiness = prepared.pool.call(sandbox_readiness)
    refuse_any([*_sandbox_findings(prepared, readiness), *_price_findings(prepared, prepared.specs.agents)])
    proofs = soundness.prove_suite(prepared, EachTask.of(prepared, prepared.pool, jobs, listener))
    warnings = [*path_warnings(prepared), *proofs.warnings]
    if not proofs.findings:
        warnings += _compare_first_requests(prepared, prepared.pool, prepared.specs.tasks[proofs.smoke_task], listener)
    tests = {name: learnt for name, task in proofs.tasks.items() if any(learnt := task.learnt_tests)}
    proved = Proved(len(proofs.tasks), proofs.smoke_task, readiness.sandbox, tests)
    return Preflight(proofs.findings, list(dict.fromkeys(warnings)), proved)


def before_spending(prepared: PreparedRun, listener: Listener) -> None:
    """Refuse all that would stop these tasks from being sealed and run here, and show what reaches the model."""
    refuse_unready(prepared, prepared.pool, next(iter(prepared.specs.tasks.values())), prepared.specs.agents)
    proofs = soundness.prove_suite(prepared, EachTask.of(prepared, prepared.pool, every_core(), listener))
    refuse_any(proofs.findings)
    for warning in _compare_first_requests(prepared, prepared.pool, prepared.specs.tasks[proofs.smoke_task], listener):
        listener.note(f"Warning: {warning}")


def _compare_first_requests(prepared: PreparedRun, executor: Executor, task: TaskSpec, listener: Listener) -> list[str]:
    """Shows how they differ, and returns the warnings."""
    if prepared.resolved.suite.identical_arms:
        return []
    # Its web server is slow to import, and a sealed run has no use for it.
    from twoarm.job.first_request import first_requests

    compared = next(iter(executor.on_every_node(first_requests, task, prepared.specs.arms).values()))
    for note in compared.notes:
        listener.note(note)
    return compared.warnings


def before_launching(
    prepared: PreparedRun, executor: Executor, due: Sequence[str], smoke_task: str | None, listener: Listener
) -> dict[str, str | None]:
    """Refuses, or returns each arm's harness version.

    One of the tasks that are `due` is proved again: a sealed trial's `smoke_task`, or else the first. With no seal, a
    fault is only a warning.
    """
    specs = prepared.specs
    # Every task may be withdrawn, and a look still be due.
    if not specs.tasks:
        return {}
    task = specs.tasks[name := smoke_task if smoke_task and smoke_task in due else next(iter(due or specs.tasks))]
    nodes, findings = refuse_unready(prepared, executor, task, specs.agents), []
    versions = next(iter(nodes.values())).versions
    if not due:
        return versions
    proofs = executor.on_every_node(prove, task, specs.arms[0].treatment, specs.rules, 1)
    if any(proof.code not in ("ok", "no_reference") for proof in proofs.values()):
        forget_proofs(prepared.resolved.location)
    for arm in specs.arms[1:]:
        contrasts = executor.on_every_node(arm_difference, task, (specs.arms[0], arm))
        for node in nodes:
            compared = {name: contrasts[node]}
            faults = soundness.task_findings(prepared, {name: proofs[node]}, compared)
            findings += _on(node, [*faults, *soundness.arm_findings(prepared, arm, compared)])
    # The arms may rightly be alike on a task that stands in for a withdrawn smoke task.
    refuse_any(each for each in findings if smoke_task and (name == smoke_task or each.code != "identical_arms"))
    warnings = []
    if not smoke_task:
        warnings += [*path_warnings(prepared), *(f"Warning, from its first task: {each.message}" for each in findings)]
        warnings += [f"Warning: {each}" for each in _compare_first_requests(prepared, executor, task, listener)]
    for warning in dict.fromkeys(warnings):
        listener.note(warning)
    return versions


def refuse_unready(
    prepared: PreparedRun, executor: Executor, task: TaskSpec, arms: tuple[Arm, ...]
) -> dict[str, Readiness]:
    """Every node must have the sandbox and these agents, at one version, and their cost must be knowable."""
    nodes = executor.on_every_node(agent_readiness, task, arms, prepared.specs.rules)
    findings = _price_findings(prepared, arms)
    for node, readiness in nodes.items():
        faults = [
            _of_task(prepared, task, each) if each.code == "image_failed" else each for each in readiness.findings
        ]
        findings += _on(node, [*_sandbox_findings(prepared, readiness), *faults])
    refuse_any(findings or _disagreements(nodes))
    return nodes


def _of_task(prepared: PreparedRun, task: TaskSpec, finding: Finding) -> Finding:
    name = next(name for name, each in prepared.specs.tasks.items() if each.fixture == task.fixture)
    return replace(finding, message=f"In the task {name}, {finding.message}")


def _on(node: str, findings: list[Finding]) -> list[Finding]:
    where = "" if node == LOCAL else f"On the node {node}: "
    return [replace(finding, message=where + finding.message) for finding in findings]


def _disagreements(nodes: Mapping[str, Readiness]) -> list[Finding]:
    versions_of = {node: listing(filter(None, each.versions.values())) for node, each in nodes.items()}
    if len(set(versions_of.values())) == 1:
        return []
    versions = "; ".join(f"{node} has {text}" for node, text in versions_of.items())
    return [Finding("harness_version_mismatch", f"The nodes' agents differ: {versions}. Install one version on all.")]


def _sandbox_findings(prepared: PreparedRun, readiness: Readiness) -> list[Finding]:
    limited = any(task.reach for task in prepared.specs.tasks.values())
    findings = sandbox_findings(
        prepared.sandbox_config.wanted, readiness, limits_network=limited, sealed=prepared.sealed
    )
    return [replace(each, file=prepared.resolved.suite_file) for each in findings]


def _price_findings(prepared: PreparedRun, arms: Iterable[Arm]) -> list[Finding]:
    def why(arm: Arm) -> str | None:
        return HARNESSES[arm.harness].unpriced(arm.agent())

    file, judges = prepared.resolved.suite_file, [judge.agent for judge in prepared.specs.judges.values()]
    unpriced = [(f"{'judge' if arm in judges else 'arm'} {arm.id}", text) for arm in arms if (text := why(arm))]
    messages = (f"The cost of the {who} could not be known: {text}." for who, text in unpriced)
    return [Finding("unpriced_model", message, file) for message in messages]


def path_warnings(prepared: PreparedRun) -> list[str]:
    """Paths that an arm names, and that may not do what their author thinks. Each can be meant, so none is refused."""
    resolved = prepared.resolved
    warnings = [warning for arm in resolved.arms for warning in _argv_warnings(resolved, arm)]
    return list(dict.fromkeys([*warnings, *_shown_answers(prepared)]))


def _argv_warnings(resolved: ResolvedSuite, arm: Arm) -> Iterator[str]:
    root = resolved.location.root
    homes = (root, root / resolved.suite_file / "..", root / resolved.methodology_file / "..")
    files = arm.treatment.files and arm.treatment.files.name
    laid = [root / name for name in (files, *(task.fixture for task in resolved.tasks.values())) if name]
    covered = {os.path.normpath(root / name) for name in resolved.freshness_inputs}
    for index, item in enumerate((*arm.command, *arm.args)):
        if not isinstance(item, str):
            continue
        if os.path.isabs(item):
            is_script = os.path.isfile(item) and (index > 0 or (item.startswith(f"{root}/") and "/bin/" not in item))
            if is_script and resolved.suite.registration and item not in covered:
                yield (
                    f"The seal does not cover {item}, so an edit to it would go unnoticed. Name it by a path that "
                    "starts with ../, or list it in `freshness_inputs`."
                )
        elif any(os.path.isfile(os.path.normpath(home / item)) for home in homes) and not any(
            os.path.lexists(folder / item) for folder in laid
        ):
            yield (
                f"The agent is given '{item}' and will look for it in its workspace. If the study's file of that name "
                "is meant, start its path with ./ or ../, from the file that names it."
            )


def _shown_answers(prepared: PreparedRun) -> Iterator[str]:
    resolved, root = prepared.resolved, prepared.resolved.location.root
    parts = (part for task in resolved.tasks.values() for part in task.parts)
    answers = [name for part in parts for name in (part.acceptance, part.reference) if name]
    paths = [f"{os.path.normpath(os.path.join(root, name))}/" for name in answers]
    for name in (*(name for arm in resolved.arms for name in arm.inputs), *prepared.sandbox_config.expose):
        shown = os.path.normpath(os.path.join(root, os.path.expanduser(name))).rstrip("/")
        if any(path.startswith(f"{shown}/") for path in paths):
            yield f"Agents are shown '{name}', which holds hidden tests or references. Show them only what they need."
