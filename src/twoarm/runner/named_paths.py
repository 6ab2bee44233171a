"""Paths that an arm names, and that may not do what their author thinks. Each can be meant, so none is refused."""

import os
from collections.abc import Iterator

from twoarm.runner.stage import Stage
from twoarm.study.design import Arm, Design


def path_warnings(stage: Stage) -> list[str]:
    design = stage.design
    warnings = [warning for arm in design.arms for warning in _argv_warnings(design, arm)]
    return list(dict.fromkeys([*warnings, *_shown_answers(stage)]))


def _argv_warnings(design: Design, arm: Arm) -> Iterator[str]:
    root = design.location.root
    homes = (root, root / design.suite_file / "..", root / design.methodology_file / "..")
    laid = [root / name for name in (arm.files, *(task.fixture for task in design.tasks.values())) if name]
    covered = {os.path.normpath(root / name) for name in design.freshness_inputs}
    for index, item in enumerate((*arm.command, *arm.args)):
        if not isinstance(item, str):
            continue
        if os.path.isabs(item):
            is_script = os.path.isfile(item) and (index > 0 or (item.startswith(f"{root}/") and "/bin/" not in item))
            if is_script and design.suite.registration and item not in covered:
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


def _shown_answers(stage: Stage) -> Iterator[str]:
    design, root = stage.design, stage.design.location.root
    parts = (part for task in design.tasks.values() for part in task.parts)
    answers = [name for part in parts for name in (part.acceptance, part.reference) if name]
    paths = [f"{os.path.normpath(os.path.join(root, name))}/" for name in answers]
    for name in (*(name for arm in design.arms for name in arm.inputs), *stage.walls.expose):
        shown = os.path.normpath(os.path.join(root, os.path.expanduser(name))).rstrip("/")
        if any(path.startswith(f"{shown}/") for path in paths):
            yield f"Agents are shown '{name}', which holds hidden tests or references. Show them only what they need."
