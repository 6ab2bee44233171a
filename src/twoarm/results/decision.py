"""Whether to adopt or reject a treatment, by its acceptance and its bill."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from twoarm.results.comparison import Comparison
from twoarm.results.evidence import ByJob, Evidence
from twoarm.results.observations import TaskJobs
from twoarm.results.verdict import verdict_of
from twoarm.stats.decision import CHEAPER, NOT_WORTH_IT, UNDECIDED, Action, Decision, Reason, Rule, more_tasks_needed
from twoarm.study.outcomes import ACCEPTANCE, BILL


@dataclass(frozen=True)
class DecisionSensitivity:
    jobs: int
    action: Action
    reason: Reason | None
    survives: bool


@dataclass(frozen=True)
class ToSettle:
    """More `tasks`, and their cost in the two arms. An ended trial cannot grow, so `trial_usd` is for all of them."""

    tasks: int
    usd: float
    repetitions: int
    trial_usd: float


@dataclass(frozen=True)
class Decided:
    """`bill` leaves out the pairs with `unknown_costs`. Where there are any, a decision that rests on the bill rests
    on `bill_at_worst`, which sets them against it."""

    action: Action
    reason: Reason | None
    about: str
    look: int
    bill: Comparison
    unknown_costs: int
    bill_at_worst: Comparison | None
    sensitivity: DecisionSensitivity | None
    to_settle: ToSettle | None


class _Reading:
    """The decision that some observations give."""

    def __init__(self, evidence: Evidence, rule: Rule, observations: ByJob) -> None:
        compare, tasks = evidence.compare, evidence.paired(observations)
        self.bill = compare.described(BILL, tasks)
        # With unknown costs set against adopting, and against rejecting.
        self.tasks_at_worst, self.bills_at_worst = [tasks, tasks], [self.bill, self.bill]
        if self.bill.pairs_left_out:
            arms = reversed(evidence.contrast)
            self.tasks_at_worst = [evidence.paired(evidence.costs_against((arm,), observations)) for arm in arms]
            self.bills_at_worst = [compare.described(BILL, each) for each in self.tasks_at_worst]
        to_adopt, to_reject = (each.interval for each in self.bills_at_worst)
        self.decision: Decision = rule.decide(compare.described(ACCEPTANCE, tasks).interval, to_adopt, to_reject)


def decision_of(evidence: Evidence, rule: Rule) -> Decision:
    return _Reading(evidence, rule, evidence.observations).decision


def ends_trial(evidence: Evidence) -> bool:
    """A look stops at a decision or, where the plan makes none, at a verdict."""
    if rule := evidence.plan.rule:
        return decision_of(evidence, rule) != UNDECIDED
    return verdict_of(evidence.compare.described(evidence.plan.primary, evidence.tasks)) != "inconclusive"


def decided(evidence: Evidence, rule: Rule) -> Decided:
    reading = _Reading(evidence, rule, evidence.observations)
    decision, unknown = reading.decision, evidence.unknown_costs if reading.bill.pairs_left_out else 0
    at_worst = dict(zip((CHEAPER, NOT_WORTH_IT), reading.bills_at_worst, strict=True))
    return Decided(
        action=decision.action,
        reason=decision.reason,
        about=evidence.plan.method.about,
        look=evidence.look,
        bill=reading.bill,
        unknown_costs=unknown,
        bill_at_worst=at_worst.get(decision) if unknown else None,
        sensitivity=_sensitivity(evidence, rule, decision),
        to_settle=_to_settle(evidence, rule, reading.tasks_at_worst) if decision == UNDECIDED else None,
    )


def _sensitivity(evidence: Evidence, rule: Rule, decision: Decision) -> DecisionSensitivity | None:
    if decision == UNDECIDED or not evidence.doubtful:
        return None
    then = _Reading(evidence, rule, evidence.doubts_against(evidence.contrast[decision.action == "adopt"])).decision
    return DecisionSensitivity(len(evidence.doubtful), then.action, then.reason, then.action == decision.action)


def _to_settle(evidence: Evidence, rule: Rule, tasks_at_worst: Sequence[list[TaskJobs]]) -> ToSettle | None:
    plan, alpha, tasks = evidence.plan, evidence.compare.alpha, evidence.tasks
    to_adopt, to_reject = (
        plan.method.estimate([task.values(BILL.id) for task in each], binary=False, scale=BILL.scale, alpha=alpha)
        for each in tasks_at_worst
    )
    accepted = [task.values(ACCEPTANCE.id) for task in tasks]
    if not (more := more_tasks_needed(rule, accepted, to_adopt, to_reject, plan.method.about, alpha)):
        return None
    charged = evidence.paired(evidence.costs_against(evidence.contrast, evidence.observations))
    spent = math.fsum(cost for task in charged for arm in task.values(BILL.id) for cost in arm)
    pairs = sum(len(task.control) for task in tasks)
    repetitions = math.ceil(pairs / len(tasks))
    each = repetitions * spent / pairs
    return ToSettle(more, round(more * each, 2), repetitions, round((len(tasks) + more) * each, 2))
