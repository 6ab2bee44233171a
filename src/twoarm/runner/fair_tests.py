"""Tests are learnt in the control. One that is made for each file of some kind may not exist in another arm."""

import re
from collections.abc import Mapping
from dataclasses import replace

from twoarm.runner.stage import Stage
from twoarm.study.expected_tests import Expectations, ExpectedTests

_WORD = re.compile(r"\w{4,}")


def fair_to_all_arms(stage: Stage, tests: Mapping[str, Expectations]) -> dict[str, Expectations]:
    """Without the tests whose parameter names a file that an arm lays or removes. If they run, they must not fail."""
    arms = stage.design.arms
    folders = [f"{arm.files}/" for arm in arms if arm.files]
    laid = [name.removeprefix(each) for each in folders for name in stage.inputs.files if name.startswith(each)]
    words = set(_WORD.findall(" ".join([*laid, *(glob for arm in arms for glob in arm.variant.remove)])))
    return {name: tuple(each and _without(each, words) for each in expected) for name, expected in tests.items()}


def _without(tests: ExpectedTests, words: set[str]) -> ExpectedTests | None:
    # After pytest's bracket, or among the words of a title.
    ids = tuple(name for name in tests.ids if words.isdisjoint(_WORD.findall("".join(re.findall(r"[\[ ].*", name)))))
    count = tests.count - (len(tests.ids) - len(ids))
    return replace(tests, ids=ids, count=count) if count else None
