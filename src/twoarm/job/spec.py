"""A job's instructions as plain values that hold on any machine: their files are read from the private copy."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from twoarm.core.network import Reach
from twoarm.sandbox.base import Container
from twoarm.study.arms import Arm, StudyFile, Treatment
from twoarm.study.test_lists import Expectations, ExpectedTests


@dataclass(frozen=True)
class GitTree:
    """A tree in the private copy's repository. `withheld` are the study's own files in it.

    `submodules` has each one's path and tree.
    """

    id: str
    withheld: tuple[str, ...]
    submodules: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Fixture:
    """All of a task that shapes its starting workspace."""

    source: StudyFile | GitTree | None
    patch: StudyFile | None
    prepare: tuple[str, ...]
    container: Container | None = None


@dataclass(frozen=True)
class HarborSpec:
    """How a Harbor task is graded. `solution` is the reference's folder, and `script` its name there."""

    verifier_user: str | None
    verifier_env: tuple[tuple[str, str], ...]
    solution: StudyFile | None
    script: str
    solution_env: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Part:
    """What judges a task. A batch has one for each member, under that member's `id`."""

    verify: str
    acceptance: StudyFile
    acceptance_into: str
    reference: StudyFile | None
    expected: ExpectedTests | None = None
    id: str = ""

    @property
    def deciding(self) -> ExpectedTests | None:
        return self.expected if self.expected and self.expected.decide_alone else None


@dataclass(frozen=True)
class TaskSpec:
    """A task as a job needs it, with no declaration at hand."""

    fixture: Fixture
    prompts: tuple[str | StudyFile, ...]
    parts: tuple[Part, ...]
    protected: tuple[str, ...]
    timeout_s: float
    reach: Reach | None = None
    harbor: HarborSpec | None = None
    session_timeout_s: float | None = None

    @property
    def references(self) -> list[StudyFile]:
        """In the order to apply them. There are none unless every part has one."""
        references = [part.reference for part in self.parts if part.reference]
        return references if len(references) == len(self.parts) else []

    @property
    def knows_its_tests(self) -> bool:
        return bool(self.harbor) or all(part.expected for part in self.parts)

    @property
    def learnt_tests(self) -> Expectations:
        return tuple(None if part.expected and part.expected.listed else part.expected for part in self.parts)

    def expecting(self, expected: Iterable[ExpectedTests | None]) -> "TaskSpec":
        """The task with these tests expected of its parts. None leaves a part as it is."""
        parts = (
            replace(part, expected=tests or part.expected) for part, tests in zip(self.parts, expected, strict=True)
        )
        return replace(self, parts=tuple(parts))


@dataclass(frozen=True)
class Check:
    """A gate or a custom outcome. Built-in gates have no command."""

    id: str
    command: str | None = None


@dataclass(frozen=True)
class StepCount:
    id: str
    kind: str | None
    matches: str | None


@dataclass(frozen=True)
class Rules:
    """What is the same for every job of a suite."""

    gates: tuple[Check, ...]
    outcomes: tuple[Check, ...] = ()
    cap_microusd: int | None = None
    session_timeout_s: float = 0
    pass_env: tuple[str, ...] = ()
    step_counts: tuple[StepCount, ...] = ()
    asks_status: bool = False
    # Whether every task with a reference was shown to start unsolved.
    proved: bool = False
    # Every arm's, where there is a judge.
    kept_from_judges: tuple[Treatment, ...] = ()


@dataclass(frozen=True)
class JudgeQuestion:
    rubric: StudyFile
    diff: bytes


@dataclass(frozen=True)
class JobSpec:
    """All that one attempt needs. With a `question` it is a judge's try, and `arm` is that judge."""

    task: TaskSpec
    arm: Arm
    rules: Rules
    seed: int
    question: JudgeQuestion | None = None


class Void(Exception):
    """A failure around the agent. `message` is published; `output` may hold anyone's text, and never is."""

    def __init__(self, cause: str, message: str, output: str = "") -> None:
        super().__init__(cause, message, output)
        self.cause, self.message, self.output = cause, message, output
