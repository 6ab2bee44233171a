"""What a repository holds for agents: instructions, skills and settings."""

from collections.abc import Iterable
from pathlib import Path

from twoarm.git import user_git
from twoarm.harnesses.protocol import Harness
from twoarm.harnesses.registry import BUILT_IN, HARNESSES
from twoarm.harnesses.unread import imports

# Other packages' harnesses are loaded only when chosen, so that a broken one stops nothing else.
_KNOWN = [HARNESSES[name] for name in BUILT_IN]
INSTRUCTION_FILES = sorted({name for each in _KNOWN for name in (*each.instructions, *each.personal_instructions)})


def _places(harnesses: Iterable[Harness]) -> set[str]:
    """Whole top-level folders, since hooks, commands and rules lie beside the skills and settings."""
    return {name.partition("/")[0] for each in harnesses for name in (*each.skill_folders, *each.settings_files)}


_ALL_PLACES = _places(_KNOWN)


def is_for_agents(path: str) -> bool:
    return path in INSTRUCTION_FILES or path.partition("/")[0] in _ALL_PLACES


def instructions_in(repository: Path, harness: Harness) -> dict[str, Path]:
    """Those that the harness would read; failing that, another agent's, under the name that it would."""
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
    """All arms delete the other instruction files, so those that this one imports must come with it."""
    imported = {path.resolve() for path in imports(source)}
    return {each: folder / each for each in INSTRUCTION_FILES if (folder / each).resolve() in imported} | {name: source}


def settings_in(repository: Path, harness: Harness) -> dict[str, Path]:
    """Skills and settings. What git ignores, or is named local, is one person's and may hold keys."""
    places = sorted(_places([harness]) or _ALL_PLACES)
    listed = user_git(repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *places).names
    # One set of skills is often linked into each agent's folder.
    paths = (path for name in listed for path in (repository / name, *sorted((repository / name).rglob("*"))))
    found = {path.relative_to(repository).as_posix(): path for path in paths if path.is_file()}
    return {name: path for name, path in found.items() if name not in INSTRUCTION_FILES and ".local." not in path.name}
