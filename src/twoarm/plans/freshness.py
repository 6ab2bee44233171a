"""The digests of `economics-run/v1`: whether records still describe the files that they were made from."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Mapping

from twoarm.git import user_git
from twoarm.plans.digest import digest
from twoarm.plans.inputs import NOTES, declared_digest, files_under
from twoarm.study.design import Design
from twoarm.study.location import Location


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


def configuration_digests(design: Design, inputs: Mapping[str, str]) -> list[str]:
    """Of the arms, gates and settings. More tasks or repetitions, or a new note, make no earlier pair incomparable.

    Records get the first. The others count notes too, as the records of the first release do.
    """
    settings = design.suite.model_dump(mode="json", exclude={"tasks", "repetitions", "title"}, exclude_unset=True)
    parts = [*(arm.variant for arm in design.arms), *design.gates, *design.custom_outcomes]
    files = [inputs[name] for name in design.configuration_inputs]
    return [
        bare_digest([settings, [declared_digest(part, notes) for part in parts], files])
        for notes in (NOTES, {"uptake"}, set())
    ]


def by_input(design: Design, files: Mapping[str, str]) -> dict[str, str]:
    """One digest for each input, whether a file or a folder."""
    members: dict[str, list[str]] = {name: [] for name in design.inputs}
    for file, content in sorted(files.items()):
        name = file
        while name:
            if name in members:
                members[name].append(f"{file}\0{content}")
            name = name.rpartition("/")[0]
    return {name: bare_digest("\n".join(lines)) for name, lines in members.items()}


def bare_digest(value: object) -> str:
    return digest(value).removeprefix("sha256:")
