"""The arms of a new study: what each lays over a workspace, and what all first delete."""

import filecmp
import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from twoarm.authoring.agent_setup import INSTRUCTION_FILES, instructions_in, settings_in, with_imports
from twoarm.findings import Finding, Refused, listing
from twoarm.harnesses.protocol import Harness
from twoarm.harnesses.unread import imports
from twoarm.plans.inputs import UNCOUNTED

Files = dict[str, Path]

_PROSE = ("", ".md", ".markdown", ".txt")
MOST_FILES = 1000
CONTROL, TREATMENT = "baseline", "guided"


@dataclass(frozen=True)
class Arm:
    """`files` are the sources by their paths in the workspace. With no `folder`, the arm lays nothing."""

    id: str
    title: str
    folder: str | None = None
    files: Files = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    uptake: str | None = None


def arms_of(control: Path | None, treatments: Sequence[Path], repository: Path | None, harness: Harness) -> list[Arm]:
    """The control first. With no treatment, the repository's own set-up is on trial."""
    given = _given(control, harness, "--control", next(iter(treatments), None)) if control else {}
    offered = [_given(path, harness, "--treatment", control) for path in treatments]
    if not treatments:
        own = instructions_in(repository, harness) if repository else {}
        # Beside a control of other instructions, the instructions alone are to differ.
        offered = [own | (settings_in(repository, harness) if repository and not control else {})]
    replaced = [_todays(laid, repository, harness, instructions=not control) for laid in offered]
    todays = {name: path for files in replaced for name, path in files.items() if name not in given}
    notes = (
        f"A treatment changes what the repository has today, so the control gets today's {listing(todays)}. For a "
        "control with nothing, give --control an empty folder.",
    )
    title = f"With {control.resolve().name}" if control else "As it is today" if todays else "Without it"
    folder = f"arms/{CONTROL}" if control or todays else None
    arms = [Arm(CONTROL, title, folder, given | todays, notes * bool(todays) + _notes(given))]
    for name, laid, outdated in zip(_ids(treatments), offered, replaced, strict=True):
        # What only another treatment changes must be in this one as it is in the control.
        files = {each: path for each, path in todays.items() if each not in outdated} | laid
        title, uptake = f"With {listing(laid, 3) or 'the instructions'}", _uptake(laid, arms[0].files, harness)
        arms.append(Arm(name, title, f"arms/{name}", files, _notes(laid), uptake))
    return arms


def _ids(treatments: Sequence[Path]) -> list[str]:
    """Several are named after their files or folders, or else after the folders that hold them, or else numbered."""
    if len(treatments) < 2:
        return [TREATMENT]
    paths = [path.resolve() for path in treatments]
    for names in ([path.stem for path in paths], [path.parent.name for path in paths]):
        ids = ["-".join(re.findall("[a-z0-9]+", name.lower()[:40])) for name in names]
        if len({"", CONTROL, *ids}) == len(ids) + 2:
            return ids
    return [f"{TREATMENT}-{number}" for number, _ in enumerate(paths, 1)]


def _todays(laid: Files, repository: Path | None, harness: Harness, *, instructions: bool) -> Files:
    """What a treatment takes the place of. All arms delete that, and a control without it would be another trial."""
    if not repository:
        return {}
    own = {name: repository / name for name in laid if (repository / name).is_file()}
    if all(name in own and filecmp.cmp(own[name], path, False) for name, path in laid.items()):
        return {}
    todays = {name: path for name, path in own.items() if name not in INSTRUCTION_FILES}
    if instructions and not laid.keys().isdisjoint(INSTRUCTION_FILES):
        namesakes = [name for name in harness.instructions if name in own]
        for name in namesakes:
            todays |= with_imports(name, own[name], repository)
        if not namesakes:
            read = instructions_in(repository, harness)
            same = any(filecmp.cmp(path, other, False) for path in read.values() for other in laid.values())
            todays |= {} if same and len(laid) == 1 else read
    return todays


def _uptake(laid: Files, control: Files, harness: Harness) -> str | None:
    """For the skills that the control lacks, or has in another version."""
    paths = [PurePosixPath(name) for name in laid if not (name in control and filecmp.cmp(laid[name], control[name]))]
    skills = (path.parent.name for path in paths if path.name == "SKILL.md")
    return "|".join(filter(None, map(harness.skill_uptake, skills))) or None


def _notes(files: Files) -> tuple[str, ...]:
    laid = {path.resolve() for path in files.values()}
    imported = (each for name, path in files.items() if name in INSTRUCTION_FILES for each in imports(path))
    left = [each.name for each in imported if each.resolve() not in laid]
    return (f"The instructions import {listing(left)}, which each task has as its own commit had it.",) if left else ()


def removed_by_all(arms: Sequence[Arm]) -> list[str]:
    """Arms that lay other things, such as a skill, leave each commit's own instructions in place."""
    laid = {name for arm in arms for name in arm.files}
    instructions = INSTRUCTION_FILES if not laid or laid.intersection(INSTRUCTION_FILES) else ()
    return sorted(map(glob.escape, {*laid, *instructions}))


def _given(path: Path, harness: Harness, flag: str, other_arm: Path | None) -> Files:
    if path.is_file():
        if path.suffix.lower() not in _PROSE or path.name.casefold() == "skill.md":
            message = (
                f"{flag} takes one file as the agent's instructions, and '{path.name}' is something else. Put it in a "
                "folder, at the path that it has in the workspace, and give that folder."
            )
            raise Refused(Finding("invalid_value", message))
        # A draft takes the name of the file that it is compared with, so that only the text differs.
        liked = (path.name, (other_arm or path).name, *harness.instructions)
        return with_imports(next(name for name in liked if name in harness.instructions), path, path.parent)
    if not path.is_dir():
        raise Refused(Finding("missing_file", f"{flag} '{path}' is no file or folder. Check the path."))
    files: Files = {}
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(set(folders) - UNCOUNTED)
        sources = (Path(folder, name) for name in sorted(set(names) - UNCOUNTED))
        files |= {source.relative_to(path).as_posix(): source for source in sources if source.is_file()}
        if len(files) > MOST_FILES:
            message = f"{flag} '{path}' holds over {MOST_FILES:,} files. Give a folder with only what the arm adds."
            raise Refused(Finding("too_large", message))
    return files
