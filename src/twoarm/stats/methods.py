"""The statistical methods, by name and version. A seal names one, so a change to a method is a new version."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from twoarm.stats import power as sign_flip_power
from twoarm.stats.compare import Estimate, Task, compare
from twoarm.stats.models import Model
from twoarm.stats.settings import DEFAULT_SETTINGS, Settings

__all__ = ["METHODS", "Estimate", "Method", "Task", "method_for"]


@dataclass(frozen=True)
class Method(ABC):
    """A test with its interval and its power. `about` is what its results speak of, one of its `scopes`."""

    about: str = "similar_tasks"
    settings: Settings = DEFAULT_SETTINGS

    name: ClassVar[str]
    version: ClassVar[int]
    label: ClassVar[str]
    scopes: ClassVar[tuple[str, ...]] = ("similar_tasks",)

    @abstractmethod
    def estimate(self, tasks: Sequence[Task], *, binary: bool, scale: str, alpha: float) -> Estimate:
        """Each task is its (control values, treatment values)."""

    @abstractmethod
    def fewest_tasks(self, alpha: float, repetitions: int) -> int:
        """With fewer, no result could give a verdict."""

    @abstractmethod
    def power(self, model: Model, *, tasks: int, repetitions: int, effect: float, alpha: float) -> float:
        """The chance of a favourable verdict."""


class SignFlip(Method):
    name, version, label = "sign_flip", 1, "sign-flip test"

    def estimate(self, tasks: Sequence[Task], *, binary: bool, scale: str, alpha: float) -> Estimate:
        return compare(tasks, binary=binary, ratio=scale == "ratio", alpha=alpha, settings=self.settings)

    def fewest_tasks(self, alpha: float, repetitions: int) -> int:
        return sign_flip_power.fewest_tasks(alpha)

    def power(self, model: Model, *, tasks: int, repetitions: int, effect: float, alpha: float) -> float:
        return sign_flip_power.power(model, tasks=tasks, repetitions=repetitions, effect=effect, alpha=alpha)


METHODS: tuple[type[Method], ...] = (SignFlip,)


def method_for(
    name: str, version: int | None = None, *, about: str = "similar_tasks", settings: Settings = DEFAULT_SETTINGS
) -> Method | None:
    """The newest version unless one is named; None for a name, version or scope that this release lacks."""
    known = [each for each in METHODS if each.name == name and version in (None, each.version) and about in each.scopes]
    return max(known, key=lambda each: each.version)(about, settings) if known else None
