"""The statistical methods, by name and version. A seal names one, so a change to a method is a new version."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from twoarm.stats import score
from twoarm.stats.bill import total_ratio
from twoarm.stats.compare import Estimate, Task, compare
from twoarm.stats.decision import BETTER
from twoarm.stats.looks import Boundary, Size, look_sizes
from twoarm.stats.models import AcceptanceModel, Model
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

    def estimate(self, tasks: Sequence[Task], *, binary: bool, scale: str, alpha: float) -> Estimate:
        """Each task is its (control values, treatment values). Methods differ only on `binary` outcomes."""
        if binary:
            return self._of_acceptance(tasks, alpha)
        if scale == "total_ratio":
            return total_ratio(tasks, alpha)
        return compare(tasks, binary=False, ratio=scale == "ratio", alpha=alpha, settings=self.settings)

    @abstractmethod
    def _of_acceptance(self, tasks: Sequence[Task], alpha: float) -> Estimate: ...

    @abstractmethod
    def fewest_tasks(self, alpha: float, repetitions: int) -> int:
        """With fewer, no result could give a verdict."""

    @abstractmethod
    def power(self, model: Model, size: Size, effect: float, boundary: Boundary) -> float:
        """The chance of a favourable verdict. `effect` is a size in the better direction, and relative for a ratio."""

    def can_reject(self, size: Size, boundary: Boundary) -> bool:
        """Whether any result could give a verdict. The last look has the most jobs and the lowest bar."""
        return size.tasks >= self.fewest_tasks(boundary.last_alpha, size.repetitions)


class SignFlip(Method):
    name, version, label = "sign_flip", 1, "sign-flip test"

    def _of_acceptance(self, tasks: Sequence[Task], alpha: float) -> Estimate:
        return compare(tasks, binary=True, ratio=False, alpha=alpha, settings=self.settings)

    def fewest_tasks(self, alpha: float, repetitions: int) -> int:
        """With n tasks, p is at least 2 / 2^n."""
        return 2 - math.frexp(alpha)[1]

    def power(self, model: Model, size: Size, effect: float, boundary: Boundary) -> float:
        if not self.can_reject(size, boundary):
            return 0.0
        from twoarm.stats.simulation import acceptance_power, normal_power

        alpha = boundary.last_alpha
        if isinstance(model, AcceptanceModel):
            return acceptance_power(model, *size, effect, alpha)
        if size.tasks > self.settings.enumerated_tasks and alpha < 1 / (self.settings.draws_for(size.tasks) + 1):
            return 0.0
        # Rounded, so that searches that differ only in `sd`, as a budget's do, share their simulations.
        return normal_power(round(model.shift(effect), 10), size.tasks, alpha)


class Score(Method):
    name, version, label = "score", 1, "score test"
    scopes = ("similar_tasks", "these_tasks")

    def _of_acceptance(self, tasks: Sequence[Task], alpha: float) -> Estimate:
        return score.score_estimate(tasks, self.about, alpha)

    def fewest_tasks(self, alpha: float, repetitions: int) -> int:
        return score.fewest_tasks(self.about, alpha, repetitions)

    def power(self, model: Model, size: Size, effect: float, boundary: Boundary) -> float:
        if not isinstance(model, AcceptanceModel):
            return SignFlip(settings=self.settings).power(model, size, effect, boundary)
        if not self.can_reject(size, boundary) or look_sizes(*size, boundary.looks, self.about) is None:
            return 0.0
        from twoarm.stats.forecast import Truth, forecast

        return forecast(Truth(model, effect), size, self.about, boundary, rule=None).chances[BETTER]


METHODS: tuple[type[Method], ...] = (SignFlip, Score)


def method_for(
    name: str, version: int | None = None, *, about: str = "similar_tasks", settings: Settings = DEFAULT_SETTINGS
) -> Method | None:
    """The newest version unless one is named; None for a name, version or scope that this release lacks."""
    known = [each for each in METHODS if each.name == name and version in (None, each.version) and about in each.scopes]
    return max(known, key=lambda each: each.version)(about, settings) if known else None
