"""The two arms of a new study: what each lays over a workspace, and what both first delete."""

import glob
import os
from dataclasses import dataclass, field
from pathlib import Path

from twoarm.findings import Finding, Refused, listing
from twoarm.harnesses.claude_settings import AGENTS_FILES, CLAUDE_FILES
from twoarm.harnesses.unread import imports
from twoarm.plans.inputs import UNCOUNTED

INSTRUCTION_FILES = tuple(sorted({*AGENTS_FILES, *CLAUDE_FILES, "AGENTS.override.md"}))
# For each harness, the names that it would read, in its own order of choice. Personal files are nobody's treatment.
_READ = {
    "claude-code": ("CLAUDE.md", ".claude/CLAUDE.md", *AGENTS_FILES),
    "codex": ("AGENTS.md",),
    "command": ("AGENTS.md", "CLAUDE.md"),
}
MOST_FILES = 1000


@dataclass(frozen=True)
class Arm:
    """`files` are the sources by their paths in the workspace. With no `folder`, the arm lays nothing."""

    id: str
    title: str
    folder: str | None = None
    files: dict[str, Path] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def control_arm(given: Path | None, harness: str) -> Arm:
    if given is None:
        return Arm("baseline", "Without it")
    return Arm("baseline", f"With {given.resolve().name}", "arms/baseline", _given(given, harness, "--control"))


def treatment_arm(given: Path | None, repository: Path | None, harness: str) -> Arm:
    notes: tuple[str, ...] = ()
    if given is not None:
        files = _given(given, harness, "--treatment")
    elif files := _instructions(repository, harness) if repository else {}:
        laid = {path.resolve() for path in files.values()}
        if left := [each.name for path in files.values() for each in imports(path) if each.resolve() not in laid]:
            notes = (f"The instructions import {listing(left)}, which each task has as its own commit had it.",)
    return Arm("guided", f"With {listing(files, 3) or 'the instructions'}", "arms/guided", files, notes)


def removed_by_both(*arms: Arm) -> list[str]:
    """Arms that lay other things, such as a skill, leave each commit's own instructions in place."""
    laid = {name for arm in arms for name in arm.files}
    instructions = INSTRUCTION_FILES if not laid or laid.intersection(INSTRUCTION_FILES) else ()
    return sorted(map(glob.escape, {*laid, *instructions}))


def _instructions(repository: Path, harness: str) -> dict[str, Path]:
    present = {name: repository / name for name in INSTRUCTION_FILES if (repository / name).is_file()}
    read = [name for name in _READ[harness] if name in present]
    if harness == "command":
        return {name: present[name] for name in read}
    if not read:
        return {"AGENTS.md": present["CLAUDE.md"]} if "CLAUDE.md" in present else {}
    imported = {path.resolve() for path in imports(present[read[0]])}
    return {name: path for name, path in present.items() if name == read[0] or path.resolve() in imported}


def _given(path: Path, harness: str, flag: str) -> dict[str, Path]:
    if path.is_file():
        return {path.name if path.name in _READ[harness] else _READ[harness][0]: path}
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
