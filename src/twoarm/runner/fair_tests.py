"""Tests are learnt in the control. With another arm's files, some may fail, or not run at all."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from twoarm.findings import counted, listing
from twoarm.job.arm_proof import prove_beside
from twoarm.job.contrast import Contrast, contrast
from twoarm.job.proof import Proof
from twoarm.job.spec import TaskSpec
from twoarm.runner.each_task import EachTask
from twoarm.runner.specs import Specs

# By treatment, and then by task.
Contrasts = Mapping[str, Mapping[str, Contrast]]


class Fair(NamedTuple):
    """`faults` are by treatment, and then by task."""

    tasks: dict[str, TaskSpec]
    faults: dict[str, dict[str, Proof]]
    warnings: list[str]


def contrasts_of(specs: Specs, tasks: Mapping[str, TaskSpec], each: EachTask) -> Contrasts:
    starts, (control, *others) = {name: replace(task, parts=()) for name, task in tasks.items()}, specs.arms
    return {arm.id: each.ask("workspaces compared", starts, contrast, (control, arm)) for arm in others}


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
