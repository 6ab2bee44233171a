"""Arms and judges with their suite's settings filled in. Jobs run on these values, so this imports no declaration."""

import hashlib
import posixpath
from collections.abc import Callable
from dataclasses import dataclass

from twoarm.harnesses.protocol import Agent, Price


@dataclass(frozen=True)
class StudyFile:
    """A file or folder of the study, by its path from the root."""

    name: str

    @property
    def stored(self) -> str:
        """Its path in a run's private copy. The folder's name is hashed, since it may name a task or an arm."""
        folder, base = posixpath.split(self.name)
        return f"{hashlib.sha256(folder.encode()).hexdigest()[:20]}/{base if base.strip('.') else '_'}"


@dataclass(frozen=True)
class Treatment:
    """All of an arm that shapes its starting workspace."""

    remove: tuple[str, ...] = ()
    files: StudyFile | None = None
    setup: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Arm:
    """One way to set the agent up: a variant, or a judge under its outcome's id."""

    id: str
    treatment: Treatment
    prompt_prefix: str
    uptake: str | None
    harness: str
    harness_version: str | None
    model: str | None
    command: tuple[str | StudyFile, ...]
    args: tuple[str | StudyFile, ...]
    prices: tuple[tuple[str, Price], ...]
    gateway: str | None = None

    def agent(self, path: Callable[[str | StudyFile], str] = str) -> Agent:
        """As its harness takes it. `path` says where a file of the study is, if the agent is to run."""
        command, args = (tuple(map(path, items)) for items in (self.command, self.args))
        return Agent(self.harness, self.model, command, args, dict(self.prices), self.gateway)

    @property
    def inputs(self) -> list[str]:
        return [item.name for item in (*self.command, *self.args, self.treatment.files) if isinstance(item, StudyFile)]


@dataclass(frozen=True)
class JudgeAgent:
    """The agent that scores one outcome, its rubric, and its cap for one try."""

    agent: Arm
    rubric: StudyFile
    cap_microusd: int | None

    @property
    def inputs(self) -> list[str]:
        return [self.rubric.name, *self.agent.inputs]
