"""A suite's arms and judges, with the suite's settings filled in."""

import re
from dataclasses import dataclass

from twoarm.study.location import declared_path, is_file_relative
from twoarm.study.methodology import Variant
from twoarm.study.suite import Suite
from twoarm.version import VERSION_NUMBER


@dataclass(frozen=True)
class StudyFile:
    """An argv item that names a file of the study, by its path from the root."""

    name: str


@dataclass(frozen=True)
class Arm:
    """A variant with the suite's settings filled in. Paths are from the root."""

    variant: Variant
    harness: str
    harness_version: str | None
    model: str | None
    command: tuple[str | StudyFile, ...]
    args: tuple[str | StudyFile, ...]
    files: str | None

    @property
    def id(self) -> str:
        return self.variant.id

    @property
    def inputs(self) -> list[str]:
        named = [item.name for item in (*self.command, *self.args) if isinstance(item, StudyFile)]
        return [*named, self.files] if self.files else named


@dataclass(frozen=True)
class PlacedJudge:
    """`agent` has its outcome's id. The cap is in micro-dollars."""

    agent: Arm
    rubric: str
    cap_microusd: int | None

    @property
    def inputs(self) -> list[str]:
        return [self.rubric, *self.agent.inputs]


def arm_of(variant: Variant, methodology_file: str, suite: Suite, suite_file: str) -> Arm:
    harness = variant.harness or suite.harness or "command"
    # The suite's command and pinned version describe the suite's harness, not another one.
    same_harness = harness == suite.harness
    pin = variant.harness_version or (suite.harness_version if same_harness else None)
    # People paste the whole line that --version prints.
    number = re.search(VERSION_NUMBER, pin) if pin and harness != "command" else None
    return Arm(
        variant=variant,
        harness=harness,
        harness_version=number[0] if number else pin,
        model=variant.model or suite.model,
        command=_argv(variant.command, methodology_file) or _argv(suite.command if same_harness else (), suite_file),
        args=_argv(variant.args, methodology_file),
        files=variant.files and declared_path(variant.files, methodology_file),
    )


def _argv(items: tuple[str, ...], file: str) -> tuple[str | StudyFile, ...]:
    return tuple(StudyFile(declared_path(item, file)) if is_file_relative(item) else item for item in items)
