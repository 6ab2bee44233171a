"""What is put back before the hidden tests run, so that an agent cannot pass by changing how they are run."""

import configparser
import json
import os
import posixpath
import re
import stat
import tomllib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from twoarm.core import trees
from twoarm.core.files import open_regular, read_small
from twoarm.job.changes import Snapshot
from twoarm.job.repository import changed_by, named_in

_ALWAYS = re.compile(
    r"""(?:^|/)(?:
        conftest\.py | \.?pytest\.(?:ini|toml) | tox\.ini | (?:site|user)customize(?:\.[^/]+|/.+)?
      | [^/]+\.pyc | __pycache__ | (?:site|dist)-packages/[^/]+\.pth | [^/]+\.(?:dist|egg)-info(?:/entry_points\.txt)?
      | (?:jest|vitest|ava)\.(?:config|setup|workspace)\.[^/]+ | \.mocharc[^/]* | \.npmrc | \.rspec
    )\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# `python -m` looks in the current folder first, so a new module of such a name would stand in for the test runner.
_RUNNER_SHADOW = re.compile(r"(?:src/)?(unittest|doctest|_?pytest|pluggy)(?=[./]|\Z)")
_RUNS_TESTS = re.compile(r"test|check|verify|spec|(?:make|just|nox)file|(?<![a-z])ci(?![a-z])", re.IGNORECASE)
_MAX_SETTINGS_BYTES = 4 << 20
_UNREADABLE = (ValueError, RecursionError, AttributeError, configparser.Error)


def _pyproject_part(content: bytes) -> object:
    return tomllib.loads(content.decode("utf-8-sig")).get("tool", {}).get("pytest")


def _setup_cfg_part(content: bytes) -> object:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(content.decode("utf-8-sig"))
    return {name: dict(parser[name]) for name in parser.sections() if "pytest" in name} or None


class _Package(NamedTuple):
    """Some keys of a package.json, and some of its scripts."""

    keys: dict[str, object]
    scripts: dict[str, object]

    @classmethod
    def of(cls, content: bytes, *, for_tests: bool) -> "_Package":
        package = json.loads(content)
        return cls(
            {key: value for key, value in package.items() if (key in ("jest", "mocha", "ava")) == for_tests},
            {name: text for name, text in package.get("scripts", {}).items() if ("test" in name) == for_tests},
        )


def _package_part(content: bytes) -> _Package | None:
    part = _Package.of(content, for_tests=True)
    return part if any(part) else None


# An honest fix may edit these files, so only a change to their test settings counts.
_TEST_SETTINGS: dict[str, Callable[[bytes], object]] = {
    "pyproject.toml": _pyproject_part,
    "setup.cfg": _setup_cfg_part,
    "package.json": _package_part,
}


def always_protected(name: str) -> bool:
    return bool(_ALWAYS.search(name))


def may_need_copy(name: str, globs: tuple[str, ...]) -> bool:
    """Compiled Python is only ever deleted: its source gives it again."""
    if "__pycache__/" in name:
        return False
    return always_protected(name) or _has_test_settings(name) or trees.matcher(globs)(name)


def restore_protected(start: Snapshot, departed: Iterable[str], globs: tuple[str, ...]) -> None:
    declared = trees.matcher(globs)
    own_modules = {matched[1] for name in start.files if (matched := _RUNNER_SHADOW.match(name))}
    for name in departed:
        shadow = _RUNNER_SHADOW.match(name)
        if always_protected(name) or declared(name) or (shadow and shadow[1] not in own_modules):
            start.restore(name)
        elif _has_test_settings(name):
            _restore_test_settings(start, name)


def restore_named(start: Snapshot, departed: Iterable[str], verify: str, references: Sequence[str]) -> None:
    """The files that `verify` names, except those that a solution is meant to change.

    With no reference to tell which those are, only a file whose name speaks of tests is put back.
    """
    named = {name for name in named_in(verify) if start.has_copy(name)}
    for link in [name for name in named if start.kind(name) == stat.S_IFLNK]:
        named.add(posixpath.normpath(posixpath.join(posixpath.dirname(link), os.readlink(f"{start.copy}/{link}"))))
    for name in sorted(named.intersection(departed)):
        to_be_mended = name in changed_by(references) if references else not _RUNS_TESTS.search(name)
        # A program that `prepare` compiled is compiled again by an honest fix.
        if start.has_copy(name) and not to_be_mended and not _is_binary(f"{start.copy}/{name}"):
            start.restore(name)


def _is_binary(path: str) -> bool:
    if (file := open_regular(path)) is None:
        return False
    with file:
        return b"\0" in file.read(8000)


def _has_test_settings(name: str) -> bool:
    return posixpath.basename(name) in _TEST_SETTINGS and "node_modules/" not in name


def _restore_test_settings(start: Snapshot, name: str) -> None:
    part = _TEST_SETTINGS[posixpath.basename(name)]
    before = read_small(f"{start.copy}/{name}", _MAX_SETTINGS_BYTES) if name in start.files else None
    after = read_small(f"{start.folder}/{name}", _MAX_SETTINGS_BYTES)
    try:
        wanted = part(before) if before else None
        if after is None:
            if wanted or trees.status_of(f"{start.folder}/{name}"):
                start.restore(name)
        elif part(after) != wanted:
            if part is _package_part:
                merged = _with_test_settings(before, after)
                with open(trees.clear_way(start.folder, name), "w", encoding="ascii") as file:
                    json.dump(merged, file, indent=2)
            else:
                start.restore(name)
    except _UNREADABLE:
        start.restore(name)


def _with_test_settings(before: bytes | None, after: bytes) -> object:
    """The rest of a package.json, such as `type` and `exports`, is part of the solution."""
    tests, rest = _Package.of(before or b"{}", for_tests=True), _Package.of(after, for_tests=False)
    return rest.keys | tests.keys | {"scripts": rest.scripts | tests.scripts}
