"""Each treatment's whole result: whether to adopt or reject it, and whether it goes on at a look."""

import math
from dataclasses import dataclass

from twoarm.analysis.comparison import Comparison, StratumResult
from twoarm.analysis.verdict import ByJob, Evidence, Primary, primary_of, verdict_of
from twoarm.stats.decision_table import (
    AMPLE,
    CHEAPER,
    NOT_WORTH_IT,
    UNDECIDED,
    Action,
    Condition,
    Decision,
    Reason,
    Rule,
    more_tasks_needed,
)
from twoarm.study.outcomes import ACCEPTANCE, BILL
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.stopping import Progress


@dataclass(frozen=True)
class DecisionSensitivity:
    jobs: int
    action: Action
    reason: Reason | None
    survives: bool


@dataclass(frozen=True)
class ToSettle:
    """A new trial of the two arms, which costs `trial_usd` in all. `tasks` are those added, and `usd` their share."""

    tasks: int
    usd: float
    repetitions: int
    trial_usd: float


@dataclass(frozen=True)
class UnmetCondition:
    """What kept an undecided trial from the row whose intervals fit."""

    condition: Condition
    row: Reason | None
    required: float
    found: float


@dataclass(frozen=True)
class Decided:
    """`bill` leaves out the pairs with `unknown_costs`. Where there are any, a decision that rests on the bill rests
    on `bill_at_worst`, which sets them against it."""

    action: Action
    reason: Reason | None
    about: str
    look: int
    pairs: int
    bill: Comparison
    unknown_costs: int
    bill_at_worst: Comparison | None
    sensitivity: DecisionSensitivity | None
    to_settle: ToSettle | None
    unmet_conditions: list[UnmetCondition]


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
        accepted = compare.described(ACCEPTANCE, tasks)
        self.basis = compare.method.basis(accepted.control or 0, sum(len(task.control) for task in tasks))
        self.decision: Decision = rule.decide(accepted.interval, to_adopt, to_reject, self.basis)
        self.by_intervals_alone = rule.decide(accepted.interval, to_adopt, to_reject, AMPLE)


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
        pairs=sum(len(task.control) for task in evidence.tasks),
        bill=reading.bill,
        unknown_costs=unknown,
        bill_at_worst=at_worst.get(decision) if unknown else None,
        sensitivity=_sensitivity(evidence, rule, decision),
        to_settle=_to_settle(evidence, rule, reading) if decision == UNDECIDED else None,
        unmet_conditions=_unmet(rule, reading) if decision == UNDECIDED else [],
    )


def _unmet(rule: Rule, reading: _Reading) -> list[UnmetCondition]:
    row, basis = reading.by_intervals_alone, reading.basis
    return [
        UnmetCondition(each, row.reason, getattr(rule.least, each), getattr(basis, each))
        for each in rule.unmet(row, basis)
    ]


def _sensitivity(evidence: Evidence, rule: Rule, decision: Decision) -> DecisionSensitivity | None:
    if decision == UNDECIDED or not evidence.doubtful:
        return None
    then = _Reading(evidence, rule, evidence.doubts_against(evidence.contrast[decision.action == "adopt"])).decision
    return DecisionSensitivity(len(evidence.doubtful), then.action, then.reason, then.action == decision.action)


def _to_settle(evidence: Evidence, rule: Rule, reading: _Reading) -> ToSettle | None:
    method, alpha, tasks, basis = evidence.plan.method, evidence.compare.alpha, evidence.tasks, reading.basis
    accepted = method.acceptance_with([task.values(ACCEPTANCE.id) for task in tasks], alpha)
    to_adopt, to_reject = (
        method.bill_with([task.values(BILL.id) for task in each], alpha) for each in reading.tasks_at_worst
    )

    def decision_with(copies: float) -> Decision:
        larger = basis._replace(pairs=basis.pairs * copies)
        return rule.decide(accepted(copies), to_adopt(copies), to_reject(copies), larger)

    if not tasks or not (more := more_tasks_needed(len(tasks), decision_with)):
        return None
    charged = evidence.paired(evidence.costs_against(evidence.contrast, evidence.observations))
    spent = math.fsum(cost for task in charged for arm in task.values(BILL.id) for cost in arm)
    pairs = sum(len(task.control) for task in tasks)
    repetitions = math.ceil(pairs / len(tasks))
    each = repetitions * spent / pairs
    return ToSettle(more, round(more * each, 2), repetitions, round((len(tasks) + more) * each, 2))


@dataclass(frozen=True)
class ContrastResult:
    treatment: str
    primary: Primary
    secondary: list[Comparison]
    strata: list[StratumResult]
    decision: Decided | None

    @property
    def conclusions(self) -> list[str]:
        """The verdict, and the decision if there is one."""
        return [self.primary.verdict, *([self.decision.action] if self.decision else [])]


def results_of(plan: RegisteredPlan, progress: Progress, observations: ByJob) -> list[ContrastResult]:
    return [_result(Evidence(plan, progress, observations, treatment)) for treatment in plan.treatments]


def _result(evidence: Evidence) -> ContrastResult:
    plan, compare, tasks = evidence.plan, evidence.compare, evidence.tasks
    return ContrastResult(
        treatment=evidence.contrast.treatment,
        primary=primary_of(evidence),
        secondary=[compare.described(outcome, tasks) for outcome in plan.outcomes[1:]],
        strata=compare.strata((each.id for each in plan.registration.strata), plan.primary, tasks),
        decision=decided(evidence, plan.rule) if plan.rule else None,
    )


def going_on(plan: RegisteredPlan, progress: Progress, observations: ByJob, look: int) -> tuple[str, ...]:
    """After a look that is due, or that was taken."""
    reached = (arm for arm in plan.treatments if progress.stopped_at.get(arm, look) >= look)
    return tuple(arm for arm in reached if not ends_trial(Evidence(plan, progress, observations, arm, look)))
