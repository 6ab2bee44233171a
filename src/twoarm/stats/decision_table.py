"""From the intervals of acceptance and of the bill to adopting or rejecting a treatment (docs/method.md)."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar

from twoarm.stats.intervals import Interval
from twoarm.stats.models import MAX_TASKS

Action = Literal["adopt", "reject", "undecided"]
Reason = Literal["worse", "better", "cheaper_and_no_worse", "not_worth_it"]
Condition = Literal["control_rate", "pairs"]


class _Truth(Protocol):
    def __and__(self, other: Self, /) -> Self: ...


# A bool, or an array with one for each simulated trial.
Holds = TypeVar("Holds", bound=_Truth)
# Whether an interval lies wholly beyond a value: below it for a side of -1, and above it for 1.
Beyond = Callable[[int, float], Holds]


@dataclass(frozen=True)
class Decision:
    action: Action
    reason: Reason | None


WORSE, BETTER = Decision("reject", "worse"), Decision("adopt", "better")
CHEAPER, NOT_WORTH_IT = Decision("adopt", "cheaper_and_no_worse"), Decision("reject", "not_worth_it")
UNDECIDED = Decision("undecided", None)


class Basis(NamedTuple):
    """What the intervals rest on. `control_rate` is a number, or an array with one for each simulated trial."""

    control_rate: Any
    pairs: float


# It meets every condition, as the methods' first version supposes of any trial.
AMPLE = Basis(float("inf"), float("inf"))


@dataclass(frozen=True)
class Rule:
    """When to adopt or reject a treatment.

    `margin` is the change in acceptance too small to matter, and `saving` the share of the bill worth a change.
    """

    margin: float
    saving: float

    @property
    def least(self) -> Basis:
        """Where little is solved, "no worse" says nothing. With few pairs, the bill misses jobs that run away."""
        return Basis(control_rate=2 * self.margin, pairs=100)

    def conditions(self, basis: Basis) -> dict[Condition, Any]:
        """Whether each holds."""
        solves = basis.control_rate >= self.least.control_rate - 1e-12
        return {"control_rate": solves, "pairs": basis.pairs >= self.least.pairs - 1e-9}

    def decide(
        self, acceptance: Interval | None, to_adopt: Interval | None, to_reject: Interval | None, basis: Basis
    ) -> Decision:
        """The bill comes twice, with unknown costs set against adopting and against rejecting."""
        rows = table(self, _beyond(acceptance), _beyond(to_adopt), _beyond(to_reject), basis)
        return next((decision for decision, fits in rows if fits), UNDECIDED)

    def unmet(self, decision: Decision, basis: Basis) -> list[Condition]:
        """The conditions of that row which do not hold."""
        holds = self.conditions(basis)
        return [each for each in _NEEDS.get(decision, ()) if not holds[each]]

    def is_right(self, decision: Decision, effect: float, bill: float) -> bool:
        """Whether the decision's statement is true of this true effect and change in the bill."""
        truth = _beyond((bill, bill))
        return (decision, True) in table(self, _beyond((effect, effect)), truth, truth, AMPLE)


DEFAULT_RULE = Rule(margin=0.1, saving=0.2)
_NEEDS: dict[Decision, tuple[Condition, ...]] = {CHEAPER: ("control_rate", "pairs"), NOT_WORTH_IT: ("control_rate",)}


def table(
    rule: Rule | None, acceptance: Beyond[Holds], to_adopt: Beyond[Holds], to_reject: Beyond[Holds], basis: Basis
) -> list[tuple[Decision, Holds]]:
    """Each row and whether it fits; the first that does decides. With no rule, only a verdict ends a trial."""
    rows = [(WORSE, acceptance(-1, 0)), (BETTER, acceptance(1, 0))]
    if rule is None:
        return rows
    holds = rule.conditions(basis)
    for decision, fits in (
        (CHEAPER, acceptance(1, -rule.margin) & to_adopt(-1, 0)),
        (NOT_WORTH_IT, acceptance(-1, rule.margin) & to_reject(1, -rule.saving)),
    ):
        rows.append((decision, reduce(and_, (holds[each] for each in _NEEDS[decision]), fits)))
    return rows


def _beyond(interval: Interval | None) -> Beyond[bool]:
    return lambda side, value: interval is not None and (interval[0] > value if side > 0 else interval[1] < value)


def more_tasks_needed(tasks: int, decision_with: Callable[[float], Decision]) -> int | None:
    """How many more tasks would decide, given the decision with some copies of each; None past `MAX_TASKS` in all.

    Estimates move, so a trial of that size has about an even chance.
    """
    sizes = range(tasks, MAX_TASKS + 1)
    more = bisect_left(sizes, True, key=lambda size: decision_with(size / tasks) != UNDECIDED)
    return more if more < len(sizes) else None
