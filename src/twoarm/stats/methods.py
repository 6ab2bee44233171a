"""The statistical methods, by name and version. A seal names one, so a change to a method is a new version."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

from twoarm.stats import score
from twoarm.stats.compare import Estimate, Task, compare, paired_tasks
from twoarm.stats.decision_table import AMPLE, BETTER, Basis
from twoarm.stats.intervals import Interval
from twoarm.stats.looks import Boundary, Size, look_sizes
from twoarm.stats.models import AcceptanceModel, Model
from twoarm.stats.settings import DEFAULT_SETTINGS, Settings

# What needs numpy is imported where it is used, so that loading a study stays quick.
if TYPE_CHECKING:
    from twoarm.stats.bill import Ends

# Version 2 corrects the score test, supposes a dear task at each end of a cost's interval, gives every outcome that is
# 0 or 1 the score test, and puts conditions on the decision.
VERSIONS = (1, 2)
# Of an outcome other than acceptance. An `amount` is a built-in one: dollars, tokens, time or a count.
Kind = Literal["number", "amount", "binary"]


@dataclass(frozen=True)
class Method(ABC):
    """A test with its interval and its power. `about` is what its results speak of, one of its `scopes`.

    Only a trial that is not yet sealed is planned, so power is that of the newest version.
    """

    about: str = "similar_tasks"
    settings: Settings = DEFAULT_SETTINGS
    version: int = VERSIONS[-1]

    name: ClassVar[str]
    label: ClassVar[str]
    scopes: ClassVar[tuple[str, ...]] = ("similar_tasks",)

    def estimate(
        self, tasks: Sequence[Task], *, binary: bool, scale: str, alpha: float, kind: Kind = "number"
    ) -> Estimate:
        """Compare the arms on one outcome. Tests differ only on acceptance, the `binary` one."""
        if binary:
            return self._of_acceptance(tasks, alpha)
        if scale == "total_ratio":
            from twoarm.stats.bill import total_ratio

            return total_ratio(tasks, alpha, self._ends)
        kind = kind if self.version > 1 and scale == "difference" else "number"
        if kind == "binary" and only_0_or_1(tasks):
            return score.score_estimate(tasks, "similar_tasks", alpha)
        ratio, skewed = scale == "ratio", kind == "amount"
        return compare(tasks, binary=False, ratio=ratio, alpha=alpha, skewed=skewed, settings=self.settings)

    def cost_per_accepted(self, spend: Sequence[Task], accepted: Sequence[Task], alpha: float) -> Estimate:
        from twoarm.stats.bill import cost_per_accepted

        return cost_per_accepted(spend, accepted, alpha, self._ends)

    def basis(self, control_rate: float, pairs: float) -> Basis:
        """What the decision's conditions are to see."""
        return Basis(control_rate, pairs) if self.version > 1 else AMPLE

    def acceptance_with(self, tasks: Sequence[Task], alpha: float) -> Callable[[float], Interval | None]:
        """The score test's interval, given some copies of each task."""
        evidence = score.evidence_of(tasks, self.about, self.version > 1)
        return lambda copies: evidence.interval(alpha, copies) if evidence else None

    def bill_with(self, tasks: Sequence[Task], alpha: float) -> Callable[[float], Interval | None]:
        """The bill's interval, given some copies of each task."""
        from twoarm.stats.bill import scaled_interval, total_ratio

        if self.version > 1:
            return lambda copies: total_ratio(tasks, alpha, self._ends, copies).interval
        return partial(scaled_interval, total_ratio(tasks, alpha, self._ends))

    @property
    def _ends(self) -> "Ends":
        return "jackknife" if self.version == 1 else "these_tasks" if self.about == "these_tasks" else "similar_tasks"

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
    name, label = "sign_flip", "sign-flip test"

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
        return normal_power(round(model.shift(effect), 10), size.tasks, alpha, model.skewed)


class Score(Method):
    name, label = "score", "score test"
    scopes = ("similar_tasks", "these_tasks")

    def _of_acceptance(self, tasks: Sequence[Task], alpha: float) -> Estimate:
        return score.score_estimate(tasks, self.about, alpha, corrected=self.version > 1)

    def fewest_tasks(self, alpha: float, repetitions: int) -> int:
        return score.fewest_tasks(self.about, alpha, repetitions, corrected=self.version > 1)

    def power(self, model: Model, size: Size, effect: float, boundary: Boundary) -> float:
        if not isinstance(model, AcceptanceModel):
            return SignFlip(settings=self.settings).power(model, size, effect, boundary)
        if not self.can_reject(size, boundary) or look_sizes(*size, boundary.looks, self.about) is None:
            return 0.0
        from twoarm.stats.simulation import Truth, forecast

        return forecast(Truth(model, effect), size, self.about, boundary, rule=None).chances[BETTER]


METHODS: tuple[type[Method], ...] = (SignFlip, Score)


def only_0_or_1(tasks: Sequence[Task]) -> bool:
    return all(value in (0, 1) for task in paired_tasks(tasks) for arm in task for value in arm)


def method_for(
    name: str, version: int | None = None, *, about: str = "similar_tasks", settings: Settings = DEFAULT_SETTINGS
) -> Method | None:
    """The newest version unless one is named; None for a name, version or scope that this release lacks."""
    version = VERSIONS[-1] if version is None else version
    known = [each for each in METHODS if each.name == name and about in each.scopes]
    return known[0](about, settings, version) if known and version in VERSIONS else None
