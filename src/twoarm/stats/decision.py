"""From the intervals of acceptance and of the bill to adopting or rejecting a treatment (docs/method.md)."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self, TypeVar

from twoarm.stats.bill import change_of
from twoarm.stats.compare import Estimate, Task
from twoarm.stats.interval import Interval
from twoarm.stats.models import MOST_TASKS
from twoarm.stats.score import evidence_of

Action = Literal["adopt", "reject", "undecided"]
Reason = Literal["worse", "better", "cheaper_and_no_worse", "not_worth_it"]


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


@dataclass(frozen=True)
class Rule:
    """`margin` is the change in acceptance too small to matter, and `saving` the share of the bill worth a change."""

    margin: float
    saving: float

    def decide(
        self, acceptance: Interval | None, bill_to_adopt: Interval | None, bill_to_reject: Interval | None
    ) -> Decision:
        """The bill comes twice, with unknown costs set against adopting and against rejecting."""
        rows = table(self, _beyond(acceptance), _beyond(bill_to_adopt), _beyond(bill_to_reject))
        return next((decision for decision, fits in rows if fits), UNDECIDED)

    def is_right(self, decision: Decision, effect: float, bill: float) -> bool:
        """Whether the decision's statement is true of this true effect and change in the bill."""
        truth = _beyond((bill, bill))
        return (decision, True) in table(self, _beyond((effect, effect)), truth, truth)


USUAL_RULE = Rule(margin=0.1, saving=0.2)


def table(
    rule: Rule | None, acceptance: Beyond[Holds], bill_to_adopt: Beyond[Holds], bill_to_reject: Beyond[Holds]
) -> list[tuple[Decision, Holds]]:
    """Each row and whether it fits; the first that does decides. With no rule, only a verdict ends a trial."""
    rows = [(WORSE, acceptance(-1, 0)), (BETTER, acceptance(1, 0))]
    if rule is None:
        return rows
    return [
        *rows,
        (CHEAPER, acceptance(1, -rule.margin) & bill_to_adopt(-1, 0)),
        (NOT_WORTH_IT, acceptance(-1, rule.margin) & bill_to_reject(1, -rule.saving)),
    ]


def _beyond(interval: Interval | None) -> Beyond[bool]:
    return lambda side, value: interval is not None and (interval[0] > value if side > 0 else interval[1] < value)


def more_tasks_needed(
    rule: Rule, acceptance: Sequence[Task], bill_to_adopt: Estimate, bill_to_reject: Estimate, about: str, alpha: float
) -> int | None:
    """How many more tasks, run as often and with results like these, would decide; None past `MOST_TASKS` in all.

    Estimates move, so a trial of that size has about an even chance.
    """
    if (evidence := evidence_of(acceptance, about)) is None:
        return None

    def decides(tasks: int) -> bool:
        times = tasks / evidence.tasks
        bills = _narrowed(bill_to_adopt, times), _narrowed(bill_to_reject, times)
        return rule.decide(evidence.interval(alpha, times), *bills) != UNDECIDED

    sizes = range(evidence.tasks, MOST_TASKS + 1)
    more = bisect_left(sizes, True, key=decides)
    return more if more < len(sizes) else None


def _narrowed(bill: Estimate, times: float) -> Interval | None:
    if bill.interval is None or bill.difference is None or bill.difference <= -1:
        return bill.interval
    centre = math.log1p(bill.difference)
    margin = (math.log1p(bill.interval[1]) - centre) / math.sqrt(times)
    return change_of(centre - margin), change_of(centre + margin)
