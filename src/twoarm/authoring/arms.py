"""The two arms of a new study: what each lays over a workspace, and what both first delete."""

import filecmp
import glob
import os
from dataclasses import dataclass, field
from pathlib import Path

from twoarm.findings import Finding, Refused, listing
from twoarm.harnesses.registry import HARNESSES
from twoarm.harnesses.unread import imports
from twoarm.plans.inputs import UNCOUNTED

INSTRUCTION_FILES = sorted(
    {name for each in HARNESSES.values() for name in (*each.instructions, *each.personal_instructions)}
)
_PROSE = ("", ".md", ".markdown", ".txt")
MOST_FILES = 1000


@dataclass(frozen=True)
class Arm:
    """`files` are the sources by their paths in the workspace. With no `folder`, the arm lays nothing."""

    id: str
    title: str
    folder: str | None = None
    files: dict[str, Path] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def arms_of(control: Path | None, treatment: Path | None, repository: Path | None, harness: str) -> tuple[Arm, Arm]:
    """Each path is as its flag gave it. With no treatment, the repository's own instructions are on trial."""
    given = _given(control, harness, "--control", treatment) if control else {}
    if treatment:
        laid = _given(treatment, harness, "--treatment", control)
    else:
        laid = _instructions(repository, harness) if repository else {}
    edited = {name: path for name, path in _edited(laid, repository).items() if name not in given}
    title = f"With {control.resolve().name}" if control else "Without it"
    notes = (f"The treatment edits {listing(edited)}, so the control has the repository's version.",) if edited else ()
    return (
        Arm("baseline", title, "arms/baseline" if control or edited else None, given | edited, notes + _notes(given)),
        Arm("guided", f"With {listing(laid, 3) or 'the instructions'}", "arms/guided", laid, _notes(laid)),
    )


def _edited(laid: dict[str, Path], repository: Path | None) -> dict[str, Path]:
    """The repository's own files of which the treatment has another version: to delete them would be another trial."""
    own = {name: repository / name for name in laid if repository and name not in INSTRUCTION_FILES}
    return {name: path for name, path in own.items() if path.is_file() and not filecmp.cmp(path, laid[name], False)}


def _notes(files: dict[str, Path]) -> tuple[str, ...]:
    laid = {path.resolve() for path in files.values()}
    imported = (each for name, path in files.items() if name in INSTRUCTION_FILES for each in imports(path))
    left = [each.name for each in imported if each.resolve() not in laid]
    return (f"The instructions import {listing(left)}, which each task has as its own commit had it.",) if left else ()


def removed_by_both(*arms: Arm) -> list[str]:
    """Arms that lay other things, such as a skill, leave each commit's own instructions in place."""
    laid = {name for arm in arms for name in arm.files}
    instructions = INSTRUCTION_FILES if not laid or laid.intersection(INSTRUCTION_FILES) else ()
    return sorted(map(glob.escape, {*laid, *instructions}))


def _instructions(repository: Path, harness: str) -> dict[str, Path]:
    present = {name: repository / name for name in INSTRUCTION_FILES if (repository / name).is_file()}
    read = [name for name in HARNESSES[harness].instructions if name in present]
    if HARNESSES[harness].needs == "command":
        return {name: present[name] for name in read}
    if not read:
        others = [present[name] for each in HARNESSES.values() for name in each.instructions if name in present]
        return {HARNESSES[harness].instructions[0]: others[0]} if others else {}
    return _with_imports(read[0], present[read[0]], repository)


def _with_imports(name: str, source: Path, folder: Path) -> dict[str, Path]:
    """Both arms delete the other instruction files, so those that this one imports must come with it."""
    imported = {path.resolve() for path in imports(source)}
    return {each: folder / each for each in INSTRUCTION_FILES if (folder / each).resolve() in imported} | {name: source}


def _given(path: Path, harness: str, flag: str, other_arm: Path | None) -> dict[str, Path]:
    if path.is_file():
        if path.suffix.lower() not in _PROSE or path.name.casefold() == "skill.md":
            message = (
                f"{flag} takes one file as the agent's instructions, and '{path.name}' is something else. Put it in a "
                "folder, at the path that it has in the workspace, and give that folder."
            )
            raise Refused(Finding("invalid_value", message))
        # A draft takes the name of the file that it is compared with, so that only the text differs.
        liked = (path.name, (other_arm or path).name, *HARNESSES[harness].instructions)
        return _with_imports(next(name for name in liked if name in HARNESSES[harness].instructions), path, path.parent)
    if not path.is_dir():
        raise Refused(Finding("missing_file", f"{flag} '{path}' is no file or folder. Check the path."))
    files: dict[str, Path] = {}
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(set(folders) - UNCOUNTED)
        sources = (Path(folder, name) for name in sorted(set(names) - UNCOUNTED))
        files |= {source.relative_to(path).as_posix(): source for source in sources if source.is_file()}
        if len(files) > MOST_FILES:
            message = f"{flag} '{path}' holds over {MOST_FILES:,} files. Give a folder with only what the arm adds."
            raise Refused(Finding("too_large", message))
    return files
