"""Tests are learnt in the control. One that is made for each file of some kind may not exist in another arm."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from twoarm.findings import counted, listing
from twoarm.job import tree
from twoarm.runner.stage import Stage
from twoarm.study.expected_tests import Expectations, ExpectedTests

# A bare word, such as `docs`, is in too many titles to be taken for a file.
_PATH = re.compile(r"[\w./-]*[./][\w./-]*\w")


class Fair(NamedTuple):
    tests: dict[str, Expectations]
    warnings: list[str]


def fair_to_all_arms(stage: Stage, tests: Mapping[str, Expectations]) -> Fair:
    """Without the tests whose parameter or title names a file that an arm lays or removes."""
    is_an_arms = _arms_files(stage)
    ids = {name for expected in tests.values() for each in expected if each for name in each.ids}
    unfair = {name for name in ids if any(map(is_an_arms, _paths_in(name)))}
    warning = (
        f"No job need pass {counted(len(unfair), 'test')} named for a file that an arm lays or removes: "
        f"{listing(sorted(unfair), 3)}. To require one, list the task's `tests`."
    )
    kept = {name: tuple(each and _without(each, unfair) for each in expected) for name, expected in tests.items()}
    return Fair(kept, [warning] if unfair else [])


def _arms_files(stage: Stage) -> Callable[[str], bool]:
    """By its path, or by its name alone."""
    arms = stage.design.arms
    folders = [f"{arm.files}/" for arm in arms if arm.files]
    laid = [name.removeprefix(each) for each in folders for name in stage.inputs.files if name.startswith(each)]
    globs = tuple(glob for arm in arms for glob in arm.variant.remove)
    names, removed = set(map(posixpath.basename, (*laid, *globs))), tree.matcher(globs)
    return lambda path: posixpath.basename(path) in names or removed(path)


def _paths_in(test_id: str) -> set[str]:
    """After pytest's bracket, which joins parameters with hyphens, or among the words of a title."""
    told = "".join(re.findall(r"[\[ ].*", test_id))
    return {path.removeprefix("./") for text in (told, told.replace("-", " ")) for path in _PATH.findall(text)}


def _without(tests: ExpectedTests, unfair: set[str]) -> ExpectedTests | None:
    ids = tuple(name for name in tests.ids if name not in unfair)
    count = tests.count - (len(tests.ids) - len(ids))
    return replace(tests, ids=ids, count=count) if count else None
