"""Finding the copies of a Python project that are installed on this machine."""

import csv
import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

# Under an installation's prefix. pyenv, asdf, conda and pipx keep further ones in theirs.
_PACKAGE_FOLDERS = tuple(
    f"{inner}{lib}*-packages"
    for inner in ("", "local/", "versions/*/", "installs/python/*/", "envs/*/", "pkgs/*/", "venvs/*/")
    for lib in ("", "py*/", "lib*/py*/")
)


@dataclass(frozen=True)
class Packages:
    """A project's `modules` by dotted name, and the names of its `distributions`."""

    modules: frozenset[str] = frozenset()
    distributions: frozenset[str] = frozenset()


def package_folders(prefixes: Iterable[str]) -> set[str]:
    folders = set(filter(os.path.isdir, prefixes))
    found = {f"{top}/{name}" for top in folders for each in _PACKAGE_FOLDERS for name in glob.glob(each, root_dir=top)}
    return {os.path.realpath(path) for path in found | folders if path.endswith("-packages") and os.path.isdir(path)}


def installed_copies(packages: Packages, folders: Iterable[str]) -> set[str]:
    """The real paths of their code, compiled forms included. Metadata is left out, since tests may read it."""
    distributions = set(map(_normalised, packages.distributions))
    copies: set[str] = set()
    for folder in folders:
        with suppress(OSError):
            entries = os.listdir(folder)
            tops = {entry.partition(".")[0] for entry in entries}
            stems = {name.replace(".", "/") for name in packages.modules if name.partition(".")[0] in tops}
            for entry in entries:
                if entry.endswith((".dist-info", ".egg")) and _normalised(entry.partition("-")[0]) in distributions:
                    stems.update([entry] if entry.endswith(".egg") else _recorded(folder, entry))
            copies.update(path for stem in stems for path in _forms(f"{folder}/{stem}"))
    return set(map(os.path.realpath, copies))


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _recorded(folder: str, metadata: str) -> Iterator[str]:
    """A distribution's modules, which a later commit may have renamed. A namespace is shared with others."""
    with suppress(OSError, csv.Error), open(f"{folder}/{metadata}/RECORD", errors="replace", newline="") as record:
        for name in (row[0] for row in csv.reader(record) if row):
            # An editable install's finder holds no code of the project, and Python complains if it is gone.
            if name.endswith(".py") and not name.startswith(("..", "/", "__editable__", "_editable_impl_")):
                parts = name.split("/")
                above = ("/".join(parts[:length]) for length in range(1, len(parts)))
                yield next((each for each in above if os.path.exists(f"{folder}/{each}/__init__.py")), name[:-3])


def _forms(stem: str) -> list[str]:
    folder, name = map(glob.escape, os.path.split(stem))
    patterns = (name, f"{name}.py", f"{name}.py[ci]", f"{name}.*so", f"__pycache__/{name}.*.pyc")
    return [path for pattern in patterns for path in glob.glob(f"{folder}/{pattern}")]
