"""Everything that a suite's results depend on, as digests; and whether records still describe it."""

import hashlib
import os
import posixpath
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path

from msgspec import Struct
from pydantic import BaseModel

from twoarm.core.digests import digest
from twoarm.core.errors import Finding, Refused
from twoarm.core.git import user_git
from twoarm.study.arms import StudyFile
from twoarm.study.location import Location
from twoarm.study.resolved import ResolvedSuite

UNCOUNTED = frozenset({".git", "__pycache__", ".DS_Store", ".twoarm"})
# Keys of variants and gates that change nothing in how a job is run or judged.
NOTES = {"uptake", "title", "description", "role", "excludes", "meaning"}


class Inputs(Struct, frozen=True, omit_defaults=True):
    """Digests: of each declaration by its kind and id, and of each file by its path.

    `pinned` has the ids of named images and of submodules, which only a run can look up again.
    """

    declarations: dict[str, str]
    files: dict[str, str]
    pinned: dict[str, str] = {}


def declared_digest(declared: BaseModel, without: set[str] | None = None) -> str:
    return digest(declared.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=without))


def declaration_digests(resolved: ResolvedSuite) -> dict[str, str]:
    tasks = (each.declared for task in resolved.tasks.values() for each in (task, *task.members))
    parts: dict[str, BaseModel] = {
        "suite": resolved.suite,
        **{f"variant {name}": variant for name, variant in resolved.variants.items()},
        **{f"gate {gate.id}": gate for gate in resolved.gates},
        **{f"outcome {outcome.id}": outcome for outcome in resolved.custom_outcomes},
        **{f"task {each.id}": each for each in tasks},
    }
    return {name: declared_digest(part) for name, part in parts.items()}


def files_under(location: Location, name: str) -> Iterator[tuple[str, str]]:
    """Each file of an input: its path, and its path within the input ('' for the input itself)."""
    top = os.path.normpath(os.path.join(location.root, name))
    if not os.path.isdir(top):
        yield from [(os.path.realpath(top) if os.path.islink(top) else top, "")] if os.path.exists(top) else []
        return
    # What twoarm writes itself cannot be among a result's inputs.
    own = {str(location.runs), str(location.root / ".gitattributes")}
    folders = [(top, "")]
    while folders:
        folder, within = folders.pop()
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name in UNCOUNTED or entry.path in own:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append((entry.path, f"{within}{entry.name}/"))
                else:
                    yield entry.path, within + entry.name


def file_digests(location: Location, names: Iterable[str], copy: Path | None = None) -> dict[str, str]:
    """Digest the inputs' files. With `copy`, the very bytes that were digested are written there."""
    digests = {}
    for name in names:
        target = None if copy is None else f"{copy}/{StudyFile(name).stored}"
        if target and os.path.isdir(os.path.join(location.root, name)):
            os.makedirs(target, exist_ok=True)
        for path, within in files_under(location, name):
            file = posixpath.normpath(f"{name}/{within}")
            digests[file] = _digest_file(path, file, target and posixpath.normpath(f"{target}/{within}"))
    return digests


def _digest_file(path: str, name: str, target: str | None) -> str:
    mode = os.lstat(path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)) or name != name.encode(errors="replace").decode():
        message = "Only plain files, folders and links with UTF-8 names can be sealed. Remove or rename this one."
        raise Refused(Finding("unsealable_file", message, name.encode(errors="replace").decode()))
    if target:
        os.makedirs(os.path.dirname(target), exist_ok=True)
    if stat.S_ISLNK(mode):
        link = os.readlink(path)
        if target:
            os.symlink(link, target)
        return f"link:{hashlib.sha256(os.fsencode(link)).hexdigest()}"
    content, runs = hashlib.sha256(), mode & stat.S_IXUSR
    with open(path, "rb", buffering=0) as source, open(target, "wb") if target else nullcontext() as copied:
        while block := source.read(1 << 17):
            content.update(block)
            if copied:
                copied.write(block)
    if target:
        os.chmod(target, 0o755 if runs else 0o644)
    return f"{'executable' if runs else 'file'}:{content.hexdigest()}"


def inputs_of(
    resolved: ResolvedSuite, copied: dict[str, str] | None = None, copied_names: Iterable[str] = ()
) -> Inputs:
    """Inputs that were just copied are not read again: it is the copy that must match."""
    rest = sorted({*resolved.inputs, *resolved.freshness_inputs}.difference(copied_names))
    files = file_digests(resolved.location, rest) | (copied or {})
    return Inputs(declaration_digests(resolved), dict(sorted(files.items())))


def changes(sealed: Inputs, now: Inputs, resolved: ResolvedSuite) -> list[tuple[str, str]]:
    """Each file that differs from the seal, and how."""
    differences = []
    for name in _differing(sealed.declarations, now.declarations):
        kind, _, part = name.partition(" ")
        file = resolved.task_files.get(part) if kind == "task" else resolved.methodology_file
        # A part that only one side has follows from a change to the suite, which is reported itself.
        if name in sealed.declarations and name in now.declarations:
            differences.append((resolved.suite_file if kind == "suite" else file or name, f"the {name} changed"))
    for name in _differing(sealed.files, now.files):
        differences.append((name, _how(sealed.files.get(name), now.files.get(name))))
    return differences


def moved(sealed: Inputs, now: Inputs) -> list[tuple[str, str]]:
    """Each image or submodule that differs from the seal, and how."""
    return [
        (f"The {name}", f"it was {sealed.pinned.get(name, 'absent')}, and is {now.pinned.get(name, 'absent')}")
        for name in _differing(sealed.pinned, now.pinned)
    ]


def _differing(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def _how(before: str | None, after: str | None) -> str:
    if before is None or after is None:
        return "the file was added" if before is None else "the file was removed"
    return "the file's run bit changed" if before.split(":")[1] == after.split(":")[1] else "the file changed"


def freshness_digest(location: Location, names: Iterable[str]) -> str:
    files = {
        posixpath.normpath(f"{name}/{within}"): path
        for name in names
        for path, within in files_under(location, name)
        if os.path.isfile(path)
    }
    if files and (location.root / ".git").exists() and (listed := user_git(location.root, "ls-files", "-z")).ok:
        files = {name: files[name] for name in listed.names if name in files}
    whole = hashlib.sha256()
    for name in sorted(files, key=os.fsencode):
        with open(files[name], "rb") as file:
            whole.update(b"%b\0%b\n" % (os.fsencode(name), hashlib.file_digest(file, "sha256").hexdigest().encode()))
    return whole.hexdigest()


def configuration_digests(resolved: ResolvedSuite, inputs: Mapping[str, str]) -> list[str]:
    """Of the arms, gates and settings. More tasks or repetitions, or a new note, make no earlier pair incomparable.

    Records get the first. The others count notes too, as the records of the first release do.
    """
    settings = resolved.suite.model_dump(mode="json", exclude={"tasks", "repetitions", "title"}, exclude_unset=True)
    parts = [*resolved.variants.values(), *resolved.gates, *resolved.custom_outcomes]
    files = [inputs[name] for name in resolved.configuration_inputs]
    return [
        bare_digest([settings, [declared_digest(part, notes) for part in parts], files])
        for notes in (NOTES, {"uptake"}, set())
    ]


def by_input(resolved: ResolvedSuite, files: Mapping[str, str]) -> dict[str, str]:
    """One digest for each input, whether a file or a folder."""
    members: dict[str, list[str]] = {name: [] for name in resolved.inputs}
    for file, content in sorted(files.items()):
        name = file
        while name:
            if name in members:
                members[name].append(f"{file}\0{content}")
            name = name.rpartition("/")[0]
    return {name: bare_digest("\n".join(lines)) for name, lines in members.items()}


def bare_digest(value: object) -> str:
    return digest(value).removeprefix("sha256:")
