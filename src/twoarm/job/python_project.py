"""The Python modules of a task's fixture, which its commands must import from the workspace and nowhere else."""

import posixpath
import re
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from twoarm.core import trees
from twoarm.core.files import read_small
from twoarm.core.git import plain_git
from twoarm.job import repository
from twoarm.job.repository import changed_by
from twoarm.job.spec import GitTree
from twoarm.sandbox.installations import Packages
from twoarm.study.arms import StudyFile

_SETTINGS = ("pyproject.toml", "setup.cfg", "setup.py")
_MAX_SETTINGS_BYTES = 4 << 20
_NOT_SHIPPED = re.compile(
    r"(?:\..*|tests?|testing|testdata|fixtures|docs?|examples?|benchmarks?|_?vendor|third_party|node_modules"
    r"|site-packages|setup|conftest)(?:\.py)?"
)
_NAME = re.compile(r"""\bname\s*=\s*["']?([\w.-]+)""")
# How setuptools, Poetry, PDM, maturin, uv and Hatch are told which folder holds the packages.
_ROOT = re.compile(
    r"""\b(?:where|from(?=\s*=)|package[-_]dir|find_packages|python-source|module-root|sources"""
    r"""|packages(?=\W+[\w-]+/))\W+([\w-]+)"""
)
_COMPILED = re.compile(r".*\.(?:c|cc|cpp|pyx|rs|f90)")
_HOOK = Path(__file__).with_name("import_hook.py").read_text()


@dataclass(frozen=True)
class PythonProject:
    """A fixture's Python packages, and the `roots` that hold them. A `compiled` one may need its build."""

    roots: tuple[str, ...]
    packages: Packages
    compiled: bool

    def sitecustomize(self, workspace: str) -> str:
        roots = [posixpath.normpath(f"{workspace}/{root}") for root in self.roots]
        modules = [] if self.compiled else sorted(self.packages.modules)
        return f"{_HOOK}\n_install({roots!a}, {modules!a})\n"


@lru_cache(maxsize=256)
def python_project(inputs: str, source: StudyFile | GitTree, patches: tuple[str, ...]) -> PythonProject | None:
    """Read from the private copy, so it is the same in every arm. `patches` may add modules."""
    listed, read = _files(inputs, source)
    files = {*listed, *changed_by(patches)}
    settings = {name for name in files if posixpath.basename(name) in _SETTINGS and _shipped(posixpath.dirname(name))}
    roots, names = {".", "src"}, set()
    for name in settings:
        folder, text = posixpath.dirname(name), read(name).decode(errors="replace")
        roots.update(posixpath.normpath(posixpath.join(folder, root)) for root in (".", "src", *_ROOT.findall(text)))
        names.update(_NAME.findall(text)[:1])
    roots = {root for root in roots if f"{root}/__init__.py" not in files}
    sources = set(_modules(files, roots))
    # With no packaging, `src/redis.py` may well be `src.redis`, and import the real one.
    modules = {module for root, module in sources if settings or root == "." or f"src/{module}.py" not in files}
    if not sources:
        return None
    compiled = bool(settings) and any(_COMPILED.fullmatch(name) and _shipped(name) for name in files)
    packages = Packages(frozenset(modules), frozenset(names))
    return PythonProject(tuple(sorted({root for root, _ in sources})), packages, compiled)


def _files(inputs: str, source: StudyFile | GitTree) -> tuple[list[str], Callable[[str], bytes]]:
    if isinstance(source, StudyFile):
        top = f"{inputs}/{source.stored}"
        return [
            name for name, _ in trees.walk(top)
        ], lambda name: read_small(f"{top}/{name}", _MAX_SETTINGS_BYTES) or b""
    store = f"--git-dir={inputs}/{repository.FIXTURE_TREES}/{repository.object_format(source.id)}"
    names = plain_git(inputs, store, "ls-tree", "-r", "-z", "--name-only", source.id).names
    return names, lambda name: plain_git(inputs, store, "cat-file", "blob", f"{source.id}:{name}").output


def _shipped(path: str) -> bool:
    return not any(map(_NOT_SHIPPED.fullmatch, path.split("/")))


def _modules(files: Set[str], roots: Set[str]) -> Iterator[tuple[str, str]]:
    """Each source file's root, and the dotted name of its outermost package that is no mere namespace."""
    for path in (PurePosixPath(name) for name in files if name.endswith(".py")):
        root = next((folder for folder in path.parents if str(folder) in roots), PurePosixPath())
        packages = [folder for folder in path.parents if root in folder.parents and f"{folder}/__init__.py" in files]
        module = (packages[-1] if packages else path.with_suffix("")).relative_to(root)
        if _shipped(str(module)) and all(part.isidentifier() for part in module.parts):
            yield str(root), ".".join(module.parts)
