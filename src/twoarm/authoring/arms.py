"""What a repository holds for agents, and the arms of a new study that are made of it."""

import filecmp
import glob
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from twoarm.core.errors import Finding, Refused, listing
from twoarm.core.files import is_within
from twoarm.core.git import user_git
from twoarm.harnesses.ignored_files import imports
from twoarm.harnesses.protocol import Harness
from twoarm.harnesses.registry import BUILT_IN, HARNESSES
from twoarm.trial.inputs import UNCOUNTED

# Other packages' harnesses are loaded only when chosen, so that a broken one stops nothing else.
_KNOWN = [HARNESSES[name] for name in BUILT_IN]
INSTRUCTION_FILES = sorted({name for each in _KNOWN for name in (*each.instructions, *each.personal_instructions)})
Files = dict[str, Path]
_PROSE = ("", ".md", ".markdown", ".txt")
_SKILL = "SKILL.md"
MAX_FILES = 1000
CONTROL, TREATMENT, OTHER_MODEL = "baseline", "guided", "other-model"


def _places(harnesses: Iterable[Harness]) -> set[str]:
    """Whole top-level folders, since hooks, commands and rules lie beside the skills and settings."""
    return {name.partition("/")[0] for each in harnesses for name in (*each.skill_folders, *each.settings_files)}


_ALL_PLACES = _places(_KNOWN)


def is_for_agents(path: str) -> bool:
    return path in INSTRUCTION_FILES or path.partition("/")[0] in _ALL_PLACES


def instructions_in(repository: Path, harness: Harness) -> dict[str, Path]:
    """The instructions that the harness would read; failing that, another agent's, under the name that it would."""
    names = (*INSTRUCTION_FILES, *harness.instructions)
    present = {name: repository / name for name in names if (repository / name).is_file()}
    read = [name for name in harness.instructions if name in present]
    if harness.needs == "command":
        return {name: present[name] for name in read}
    if not read:
        others = [present[name] for each in _KNOWN for name in each.instructions if name in present]
        return {harness.instructions[0]: others[0]} if others else {}
    return with_imports(read[0], present[read[0]], repository)


def with_imports(name: str, source: Path, folder: Path) -> dict[str, Path]:
    """A file of instructions and those that it imports, which all arms would otherwise delete."""
    imported = {path.resolve() for path in imports(source)}
    return {each: folder / each for each in INSTRUCTION_FILES if (folder / each).resolve() in imported} | {name: source}


def settings_in(repository: Path, harness: Harness) -> dict[str, Path]:
    """Skills and settings. What git ignores, or is named local, is one person's and may hold keys."""
    places = sorted(_places([harness]) or _ALL_PLACES)
    listed = user_git(repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *places).names
    # One set of skills is often linked into each agent's folder.
    paths = (path for name in listed for path in (repository / name, *sorted((repository / name).rglob("*"))))
    files = {path.relative_to(repository).as_posix(): path for path in paths if path.is_file()}
    return {name: path for name, path in files.items() if name not in INSTRUCTION_FILES and ".local." not in path.name}


@dataclass(frozen=True)
class DraftArm:
    """An arm that is yet to be written. `files` are the sources by their paths in the workspace."""

    id: str
    title: str
    folder: str | None = None
    files: Files = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    uptake: str | None = None
    model: str | None = None


def model_arms(
    control: Path | None, model: str | None, other_model: str, repository: Path | None, harness: Harness
) -> list[DraftArm]:
    """Two arms that differ only in their model. Both have the control's files, or else today's."""
    if control:
        files = _given(control, harness, "--control", [])
    else:
        files = instructions_in(repository, harness) | settings_in(repository, harness) if repository else {}
    folders = [f"arms/{name}" if files else None for name in (CONTROL, OTHER_MODEL)]
    return [
        DraftArm(CONTROL, f"With {model or 'its usual model'}", folders[0], files, _notes(files)),
        DraftArm(OTHER_MODEL, f"With {other_model}", folders[1], files, model=other_model),
    ]


def arms_of(
    control: Path | None, treatments: Sequence[Path], repository: Path | None, harness: Harness
) -> list[DraftArm]:
    """A question's arms, the control first. With no treatment, the repository's own set-up is on trial."""
    own = instructions_in(repository, harness) if repository else {}
    # A draft takes the name of the file that it is compared with, so that only the text differs.
    given = _given(control, harness, "--control", [*(path.name for path in treatments), *own]) if control else {}
    offered = []
    for path in treatments:
        namesake = [path.name] if repository and (repository / path.name).is_file() else []
        offered.append(
            _given(path, harness, "The treatment", [*reversed(given)] if control else [*namesake, *reversed(own)])
        )
    if not treatments:
        # Beside a control of other instructions, the instructions alone are to differ.
        offered = [own | (settings_in(repository, harness) if repository and not control else {})]
    replaced = [_todays(laid, repository, harness, instructions=not control) for laid in offered]
    todays = {name: path for files in replaced for name, path in files.items() if name not in given}
    notes = (
        f"A treatment changes what the repository has today, so the control gets today's {listing(todays)}. For a "
        "control with nothing, give --control an empty folder.",
    ) * bool(todays)
    # Where no instructions are on trial, all arms have today's, and not those of each task's old commit.
    shared = (
        own if treatments and all(files.keys().isdisjoint(INSTRUCTION_FILES) for files in (given, *offered)) else {}
    )
    # So it is with skills and settings, on which a draft may rely, unless the control is a whole set-up of its own.
    if repository and treatments and not (control and control.is_dir() and not _skill_folders(given)):
        on_trial = [name for files in (given, *offered) for name in (*files, *_skill_folders(files))]
        settings = settings_in(repository, harness)
        shared = shared | {name: path for name, path in settings.items() if not is_within(name, on_trial)}
    titles = _titles([*filter(None, [control]), *treatments])
    is_new = repository and not any((repository / name).exists() for laid in offered for name in laid)
    title = titles.pop(0) if control else "As it is today" if todays or (shared and is_new) else "Without it"
    folder = f"arms/{CONTROL}" if control or todays or shared else None
    arms = [DraftArm(CONTROL, title, folder, shared | given | todays, notes + _notes(shared | given))]
    titles = titles or [f"With today's {listing(offered[0], 3) or 'instructions'}"]
    for name, title, laid, outdated in zip(_ids(treatments), titles, offered, replaced, strict=True):
        # What only another treatment changes must be in this one as it is in the control.
        files = shared | {each: path for each, path in todays.items() if each not in outdated} | laid
        arms.append(DraftArm(name, title, f"arms/{name}", files, _notes(laid), _uptake(laid, arms[0].files, harness)))
    return arms


def _skill_folders(files: Files) -> list[str]:
    return [posixpath.dirname(name) for name in files if posixpath.basename(name) == _SKILL]


def _titles(sources: Sequence[Path]) -> list[str]:
    """Each names its file or folder by as much of its path as tells it from the others."""
    paths = [Path(os.path.abspath(path)).parts for path in sources]
    for length in range(1, max(map(len, paths), default=0) + 1):
        if len(set(names := [os.path.join(*parts[-length:]) for parts in paths])) == len(paths):
            return [f"With {name}" for name in names]
    return [f"With {parts[-1]} ({number})" for number, parts in enumerate(paths, 1)]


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
    # A skill takes the place of the whole of today's.
    skills = [name for name in settings_in(repository, harness) if is_within(name, _skill_folders(laid))]
    own = {name: repository / name for name in (*laid, *skills) if (repository / name).is_file()}
    if own.keys() == laid.keys() and all(filecmp.cmp(own[name], path, False) for name, path in laid.items()):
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
    """A pattern for the use of the skills that the control lacks, or has in another version."""
    paths = [PurePosixPath(name) for name in laid if not (name in control and filecmp.cmp(laid[name], control[name]))]
    skills = (path.parent.name for path in paths if path.name == _SKILL)
    return "|".join(filter(None, map(harness.skill_uptake, skills))) or None


def _notes(files: Files) -> tuple[str, ...]:
    laid = {path.resolve() for path in files.values()}
    imported = (each for name, path in files.items() if name in INSTRUCTION_FILES for each in imports(path))
    left = [each.name for each in imported if each.resolve() not in laid]
    return (f"The instructions import {listing(left)}, which each task has as its own commit had it.",) if left else ()


def removed_by_all(arms: Sequence[DraftArm]) -> list[str]:
    """The globs that all arms delete. Arms that lay things, but no instructions, leave each commit's own in place."""
    laid = {name for arm in arms for name in arm.files}
    instructions = INSTRUCTION_FILES if not laid or laid.intersection(INSTRUCTION_FILES) else ()
    return sorted(map(glob.escape, {*laid, *instructions}))


def _given(path: Path, harness: Harness, flag: str, compared_with: Sequence[str]) -> Files:
    """A file of instructions, a skill, a folder of skills, or a folder as it is to lie in the workspace."""
    if path.is_file() and path.name == _SKILL:
        raise Refused(Finding("invalid_value", f"'{path}' belongs to a skill's folder, so give that folder."))
    if path.is_file():
        if path.suffix.lower() not in _PROSE or path.name.casefold() == _SKILL.casefold():
            message = (
                f"{flag}, if one file, is the agent's instructions, and '{path.name}' is something else. Put it in a "
                "folder, at the path that it has in the workspace, and give that folder."
            )
            raise Refused(Finding("invalid_value", message))
        liked = (*compared_with, path.name, *harness.instructions)
        return with_imports(next(name for name in liked if name in harness.instructions), path, path.parent)
    if not path.is_dir():
        raise Refused(Finding("missing_file", f"{flag} '{path}' is no file or folder. Check the path."))
    files: Files = {}
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(set(folders) - UNCOUNTED)
        sources = (Path(folder, name) for name in sorted(set(names) - UNCOUNTED))
        files |= {source.relative_to(path).as_posix(): source for source in sources if source.is_file()}
        if len(files) > MAX_FILES:
            message = f"{flag} '{path}' holds over {MAX_FILES:,} files. Give a folder with only what the arm adds."
            raise Refused(Finding("too_large", message))
    if not (depths := {name.count("/") for name in files if PurePosixPath(name).name == _SKILL} & {0, 1}):
        return files
    if not harness.skill_folders:
        message = (
            f"{flag} '{path}' holds a skill, and twoarm does not know where this agent looks for one. Put it in a "
            "folder, at the path that it has in the workspace, and give that folder."
        )
        raise Refused(Finding("invalid_value", message))
    place = PurePosixPath(harness.skill_folders[0], Path(os.path.abspath(path)).name if 0 in depths else "")
    return {name if name in INSTRUCTION_FILES else str(place / name): source for name, source in files.items()}
