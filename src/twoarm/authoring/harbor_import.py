"""`import harbor`: Harbor's task folders, copied into a study."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from twoarm.authoring.harbor_tasks import Rejected, ignored, keys_of, prompt_of
from twoarm.findings import Finding, Refused, counted, listing
from twoarm.plans.inputs import file_digests
from twoarm.study.load import Study
from twoarm.study.location import Location

_MARKS = ("task.toml", "instruction.md")


@dataclass(frozen=True)
class Rejection:
    path: str
    reason: str


@dataclass(frozen=True)
class Imported:
    tasks: list[str]
    rejected: list[Rejection]


def import_harbor(study: Study, paths: Sequence[Path]) -> Imported:
    """A task arrives whole or not at all. One that the study already has, unchanged, counts as imported."""
    imported, tasks = Imported([], []), study.location.folder / "tasks"
    folders = {folder.resolve(): folder for path in paths for folder in _task_folders(path, tasks)}
    for real, folder in folders.items():
        name = os.path.basename(os.path.abspath(folder))
        try:
            _import(real, name, tasks)
            imported.tasks.append(name)
        except Rejected as rejected:
            imported.rejected.append(Rejection(str(folder), str(rejected)))
    return Imported(list(dict.fromkeys(imported.tasks)), imported.rejected)


def _task_folders(path: Path, own: Path) -> list[Path]:
    def within(folder: Path, seen: frozenset[Path]) -> Iterator[Path]:
        if any((folder / mark).exists() for mark in _MARKS):
            yield folder
            return
        for inner in sorted(folder.iterdir()):
            if inner.is_dir() and not inner.name.startswith(".") and (real := inner.resolve()) not in seen:
                yield from within(inner, seen | {real})

    if not path.is_dir():
        raise Refused(Finding("missing_file", f"'{path}' is no folder. Give a task's folder, or a folder of them."))
    if not (found := list(within(path, frozenset({own, path.resolve()})))):
        raise Refused(Finding("no_tasks", f"There is no Harbor task in '{path}': no folder holds a task.toml."))
    return found


def _import(source: Path, name: str, tasks: Path) -> None:
    tasks.mkdir(exist_ok=True)
    # The draft is a study of one task, so that it is checked by the very rules that will load it.
    with tempfile.TemporaryDirectory(dir=tasks, prefix=".import-") as top:
        Path(top, "methodology.yaml").touch()
        (draft := Path(top, "tasks", name)).mkdir(parents=True)
        try:
            _write(source, name, draft)
            if findings := Study(top).task(name).findings:
                raise Rejected(findings[0].message.rstrip("."))
            drafted = _digests(draft)
        except Refused as refused:
            raise Rejected(refused.findings[0].message.rstrip(".")) from None
        except shutil.Error as error:
            raise Rejected(f"a file could not be copied: {error.args[0][0][2]}") from None
        except PermissionError as error:
            raise Rejected(f"{error.filename} cannot be read") from None
        if not os.path.lexists(target := tasks / name):
            draft.rename(target)
        elif _digests(target) != drafted:
            raise Rejected(f"the study has another task named {name}; rename this folder, or delete that task")


def _write(source: Path, name: str, draft: Path) -> None:
    keys = keys_of(source)
    (draft / "instruction.md").write_text(prompt_of(source), encoding="utf-8")
    parts = ["tests", *["solution"] * ("reference" in keys), *["environment"] * (not isinstance(keys["image"], str))]
    for part in parts:
        # Task sets share files by links, which would lead nowhere from the copy.
        built = part == "environment"
        shutil.copytree(source / part, draft / part, symlinks=built, ignore=None if built else partial(ignored, source))
        if repository := next((draft / part).rglob(".git"), None):
            raise Rejected(f"{repository.relative_to(draft)} is a git repository, which a seal does not cover")
    for part, script in (("tests", "test.sh"), ("solution", "solve.sh")):
        if part in parts and not (draft / part / script).exists():
            raise Rejected(f"a .harborignore leaves out its {part}/{script}")
    declaration = {"schema": "economics-task/v1", "id": name, "source": "Harbor"} | keys
    (draft / "task.yaml").write_text(yaml.safe_dump(declaration, sort_keys=False, allow_unicode=True), encoding="utf-8")


def _digests(folder: Path) -> dict[str, str]:
    return file_digests(Location(folder, folder), ["."])


def imported_text(imported: Imported, program: str) -> str:
    lines = [
        f"Imported {counted(len(imported.tasks), 'task')}" + f": {listing(imported.tasks)}" * bool(imported.tasks) + "."
    ]
    for reason, count in Counter(each.reason for each in imported.rejected).most_common():
        paths = listing((each.path for each in imported.rejected if each.reason == reason), 3)
        lines.append(f"Rejected {count}, as {reason}: {paths}")
    if imported.tasks:
        lines.append(f"Next: set `sandbox: docker` in the suites, and prove the tasks: {program} references")
    return "\n".join(lines)
