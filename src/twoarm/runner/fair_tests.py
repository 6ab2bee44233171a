"""Tests are learnt in the control. One that is made from a file may not exist in an arm that lacks or changes it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from twoarm.findings import counted, listing
from twoarm.job.contrast import Contrast, contrast
from twoarm.job.proof import as_in_arm
from twoarm.job.spec import TaskSpec
from twoarm.runner.each_task import EachTask
from twoarm.runner.specs import Specs

# By treatment, and then by task.
Contrasts = Mapping[str, Mapping[str, Contrast]]


class Fair(NamedTuple):
    """`doubted` has, by treatment, the tasks on which the reference fared otherwise there than in the control."""

    tasks: dict[str, TaskSpec]
    doubted: dict[str, list[str]]
    warnings: list[str]


def contrasts_of(specs: Specs, tasks: Mapping[str, TaskSpec], each: EachTask) -> Contrasts:
    starts, (control, *others) = {name: replace(task, parts=()) for name, task in tasks.items()}, specs.arms
    return {arm.id: each.ask("workspaces compared", starts, contrast, (control, arm)) for arm in others}


def fair_to_all_arms(specs: Specs, tasks: Mapping[str, TaskSpec], contrasts: Contrasts, each: EachTask) -> Fair:
    """The tasks, expecting only the tests that every arm has."""
    fair = Fair(dict(tasks), {}, [])
    for arm in specs.arms[1:]:
        at_risk = {name: task for name, task in fair.tasks.items() if contrasts[arm.id][name].taken_away}
        own = {path for name in at_risk for path in contrasts[arm.id][name].taken_away}
        there = each.ask("references run in the treatment", at_risk, as_in_arm, arm.treatment, specs.rules, sorted(own))
        fair.doubted[arm.id] = sorted(name for name, parts in there.items() if parts != at_risk[name].parts)
        narrowed = {
            name: replace(at_risk[name], parts=parts) for name in fair.doubted[arm.id] if (parts := there[name])
        }
        if narrowed:
            lost = {test for name, task in narrowed.items() for test in _ids(at_risk[name]) - _ids(task)}
            fair.warnings.append(
                f"On {counted(len(narrowed), 'task')}, some tests do not exist with the files of {arm.id}, so no job "
                f"need pass them{f': {listing(sorted(lost), 3)}' if lost else ''}."
            )
        fair.tasks.update(narrowed)
    return fair


def _ids(task: TaskSpec) -> set[str]:
    return {name for part in task.parts if part.expected for name in part.expected.ids}
