"""What is installed on this machine: what programs need from hidden folders, and copies of a project to hide."""

import csv
import glob
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from twoarm.core.files import is_within

_PROGRAM_FOLDERS = {"bin", "sbin", "shims", "condabin"}
# These hold the user's own data or tokens beside their programs.
_SHARED_PREFIXES = {".local": ("lib",), ".cargo": ()}
_MAX_LINK_HOPS = 10
# Under an installation's prefix. pyenv, asdf, conda and pipx keep further ones in theirs.
_PACKAGE_FOLDERS = tuple(
    f"{inner}{lib}*-packages"
    for inner in ("", "local/", "versions/*/", "installs/python/*/", "envs/*/", "pkgs/*/", "venvs/*/")
    for lib in ("", "py*/", "lib*/py*/")
)
# A path in an editable install's finder, after the name of the module that it maps there, if it gives one.
_MAPPED = re.compile(r"""(?:["']([\w.]+)["']\s*[:,]\s*)?(["'])(/.+?)\2""")


def needed(path: str, programs: Iterable[str], private: Collection[str], secret: Collection[str]) -> set[str]:
    """The paths that the programs on PATH, and these, need to have shown.

    A `private` folder, such as the home, may show a whole installation; a `secret` one only an evident environment.
    """
    hidden = {*private, *secret}
    folders = [os.path.normpath(folder) for folder in path.split(os.pathsep) if os.path.isabs(folder)]
    shown = {hop for program in programs if os.path.isfile(program) for hop in _hops(program)}
    folders += filter(_holds_programs, map(os.path.dirname, shown))
    searched = set()
    while folders:
        if (folder := folders.pop()) in searched or not os.path.isdir(folder):
            continue
        searched.add(folder)
        shown.add(folder)
        for target in _link_targets(folder):
            # A virtual environment that is in plain view may have its interpreter in the home.
            if is_within(target, hidden) or os.path.exists(f"{os.path.dirname(target)}/../pyvenv.cfg"):
                shown.add(target)
                folders += filter(_holds_programs, [os.path.dirname(target)])
    whole = {part for each in shown for part in _installation(each, secret)}
    return {each for part in shown | whole for each in (part, os.path.realpath(part)) if each not in hidden}


def _holds_programs(folder: str) -> bool:
    return os.path.basename(folder) in _PROGRAM_FOLDERS


def _installation(path: str, secret: Collection[str]) -> list[str]:
    if "/node_modules/" in path:
        return [path[: path.index("/node_modules/")] + "/node_modules"]
    if not _holds_programs(path):
        return []
    prefix = os.path.dirname(path)
    if is_within(os.path.realpath(prefix), secret):
        return [prefix] if any(os.path.exists(f"{prefix}/{mark}") for mark in ("pyvenv.cfg", "conda-meta")) else []
    parts = _SHARED_PREFIXES.get(os.path.basename(prefix))
    return [prefix] if parts is None else [f"{prefix}/{part}" for part in parts]


def _link_targets(folder: str) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and "/" in os.readlink(entry.path):
                yield from _hops(entry.path)


def _hops(path: str) -> Iterator[str]:
    for _ in range(_MAX_LINK_HOPS):
        yield path
        if not os.path.islink(path):
            return
        path = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))


def libraries(programs: Iterable[str]) -> tuple[str | None, set[str]]:
    """The dynamic loader of these Linux programs, unless they are static, and the libraries that it loads."""
    if not (ldd := shutil.which("ldd") or shutil.which("ldd", path=os.defpath)):
        return None, set()
    listed = subprocess.run([ldd, *programs], capture_output=True, text=True, errors="replace").stdout
    loader = re.search(r"^\t(/\S+) (=> \S+ )?\(0x", listed, re.MULTILINE)
    return loader and loader[1], set(re.findall(r"^\t[^/\s]+ => (/.+) \(0x", listed, re.MULTILINE))


@dataclass(frozen=True)
class Packages:
    """A project's `modules` by dotted name, and the names of its `distributions`."""

    modules: frozenset[str] = frozenset()
    distributions: frozenset[str] = frozenset()


def package_folders(prefixes: Iterable[str]) -> set[str]:
    folders = set(filter(os.path.isdir, prefixes))
    inner = {f"{top}/{name}" for top in folders for each in _PACKAGE_FOLDERS for name in glob.glob(each, root_dir=top)}
    return {os.path.realpath(path) for path in inner | folders if path.endswith("-packages") and os.path.isdir(path)}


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
            sources = {os.path.realpath(path) for stem in _linked(folder, packages.modules) for path in _forms(stem)}
            names = distributions | set(map(_normalised, packages.modules))
            copies.update(sources, *(_rest_of_checkout(Path(each), Path(folder), names, sources) for each in sources))
    return set(map(os.path.realpath, copies))


def _linked(folder: str, modules: Collection[str]) -> Iterator[str]:
    """Where a folder's .pth files, and the finders that they import, may keep these modules. It gives no suffix."""
    places: list[tuple[str, str]] = []
    for line in (line.strip() for file in Path(folder).glob("*.pth") for line in _text(file).splitlines()):
        if line.startswith(("import ", "import\t")):
            code = [line, *(_text(Path(folder, f"{name}.py")) for name in re.findall(r"\bimport\s+(\w+)", line))]
            places += [(name, path) for text in code for name, _, path in _MAPPED.findall(text)]
        elif line and not line.startswith("#"):
            places.append(("", os.path.join(folder, line)))
    for name, path in places:
        place = path.removesuffix(".py").removesuffix("/__init__")
        for module in modules:
            stem = "/" + module.replace(".", "/")
            if name and f"{module}.".startswith(f"{name}."):
                yield place + stem[len(name) + 1 :]
            elif not name:
                yield place if place.endswith(stem) and not os.path.isdir(place + stem) else place + stem


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""


def _rest_of_checkout(source: Path, folder: Path, names: Collection[str], sources: Collection[str]) -> Iterator[str]:
    """The history of an editable install and, if pip cloned it into the environment, its tests and all else."""
    above = [each for each in source.parents if not folder.is_relative_to(each)]
    yield from [f"{each}/.git" for each in above if (each / ".git").exists()][:1]
    # Elsewhere, a checkout may hold programs or data that the suite exposes.
    if above and (above[-1].parent / "lib") in folder.parents:
        for checkout in [each for each in above if _normalised(each.name) in names][-1:]:
            yield from _all_but_metadata(checkout, sources)


def _all_but_metadata(folder: Path, sources: Collection[str]) -> Iterator[str]:
    for entry in folder.iterdir():
        if any(entry in Path(each).parents for each in sources):
            yield from _all_but_metadata(entry, sources)
        elif entry.suffix != ".egg-info" and not entry.is_symlink():
            yield str(entry)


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
