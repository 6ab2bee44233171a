"""Each treatment's whole result: whether to adopt or reject it, and whether it goes on at a look."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from twoarm.analysis.comparison import Comparison, StratumResult
from twoarm.analysis.verdict import ByJob, Evidence, Primary, primary_of, verdict_of
from twoarm.stats.decision_table import (
    AMPLE,
    CHEAPER,
    NOT_WORTH_IT,
    UNDECIDED,
    Action,
    Basis,
    Condition,
    Decision,
    Reason,
    Rule,
    more_tasks_needed,
)
from twoarm.stats.intervals import p_of, z_of
from twoarm.stats.methods import Method, Score
from twoarm.study.outcomes import ACCEPTANCE, BILL
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.stopping import Progress

# An interval that clears its line by this many standard errors is cleared again four times in five.
_LIKELY_Z = 0.8416
_MAX_REPETITIONS = 100


@dataclass(frozen=True)
class DecisionSensitivity:
    jobs: int
    action: Action
    reason: Reason | None
    survives: bool


@dataclass(frozen=True)
class ToSettle:
    """A new trial with more `tasks` and an even chance to decide. It costs `trial_usd`, and those tasks `usd` of it."""

    tasks: int
    usd: float
    repetitions: int
    trial_usd: float


@dataclass(frozen=True)
class NewTrial:
    """The smallest new trial of the same tasks and two arms that is likely to decide, and its whole cost."""

    tasks: int
    repetitions: int
    about: str
    usd: float


@dataclass(frozen=True)
class UnmetCondition:
    """What kept an undecided trial from the row whose intervals fit."""

    condition: Condition
    row: Reason | None
    required: float
    found: float


@dataclass(frozen=True)
class Decided:
    """A treatment's decision, and what it rests on.

    `bill` leaves out the pairs with `unknown_costs`, and `bill_at_worst` sets them against a decision that needs the
    bill. An undecided one `leans_to` the row that a larger trial with the same figures would reach first.
    """

    action: Action
    reason: Reason | None
    about: str
    look: int
    pairs: int
    bill: Comparison
    unknown_costs: int
    bill_at_worst: Comparison | None
    sensitivity: DecisionSensitivity | None
    unmet_conditions: list[UnmetCondition]
    leans_to: Reason | None
    to_settle: ToSettle | None
    new_trial: NewTrial | None


class _Reading:
    """The decision that some observations give, and those that larger trials with the same figures would."""

    def __init__(self, evidence: Evidence, rule: Rule, observations: ByJob) -> None:
        compare, tasks = evidence.compare, evidence.paired(observations)
        self.evidence, self.rule, self.tasks = evidence, rule, tasks
        self.pairs = sum(len(task.control) for task in tasks)
        self.bill = compare.described(BILL, tasks)
        # With unknown costs set against adopting, and against rejecting.
        self.tasks_at_worst, self.bills_at_worst = [tasks, tasks], [self.bill, self.bill]
        if self.bill.pairs_left_out:
            arms = reversed(evidence.contrast)
            self.tasks_at_worst = [evidence.paired(evidence.costs_against((arm,), observations)) for arm in arms]
            self.bills_at_worst = [compare.described(BILL, each) for each in self.tasks_at_worst]
        to_adopt, to_reject = (each.interval for each in self.bills_at_worst)
        accepted = compare.described(ACCEPTANCE, tasks)
        self.control_rate = accepted.control or 0
        self.basis: Basis = compare.method.basis(self.control_rate, self.pairs)
        self.decision: Decision = rule.decide(accepted.interval, to_adopt, to_reject, self.basis)
        self.by_intervals_alone = rule.decide(accepted.interval, to_adopt, to_reject, AMPLE)

    def projection(self, method: Method, alpha: float) -> Callable[[float], Decision]:
        """The decision of a trial with some copies of each pair."""
        accepted = method.acceptance_with([task.values(ACCEPTANCE.id) for task in self.tasks], alpha)
        to_adopt, to_reject = (
            method.bill_with([task.values(BILL.id) for task in each], alpha) for each in self.tasks_at_worst
        )
        return lambda copies: self.rule.decide(
            accepted(copies), to_adopt(copies), to_reject(copies), method.basis(self.control_rate, self.pairs * copies)
        )

    @cached_property
    def pair_usd(self) -> float:
        """What a pair was charged on average."""
        evidence = self.evidence
        charged = evidence.paired(evidence.costs_against(evidence.contrast, evidence.observations))
        return math.fsum(cost for task in charged for arm in task.values(BILL.id) for cost in arm) / self.pairs


def decision_of(evidence: Evidence, rule: Rule) -> Decision:
    return _Reading(evidence, rule, evidence.observations).decision


def ends_trial(evidence: Evidence) -> bool:
    """Whether a look stops: at a decision or, where the plan makes none, at a verdict."""
    if rule := evidence.plan.rule:
        return decision_of(evidence, rule) != UNDECIDED
    return verdict_of(evidence.compare.described(evidence.plan.primary, evidence.tasks)) != "inconclusive"


def decided(evidence: Evidence, rule: Rule) -> Decided:
    reading = _Reading(evidence, rule, evidence.observations)
    decision, unknown = reading.decision, evidence.unknown_costs if reading.bill.pairs_left_out else 0
    at_worst = dict(zip((CHEAPER, NOT_WORTH_IT), reading.bills_at_worst, strict=True))
    is_open = decision == UNDECIDED and bool(reading.tasks)
    to_settle, leaning = _to_settle(reading) if is_open else (None, UNDECIDED)
    unmet = _unmet(rule, reading) if is_open else []
    # More jobs give the pairs that a row lacks, but no higher rate in the control.
    if unmet and all(each.condition == "pairs" for each in unmet):
        leaning = reading.by_intervals_alone
    return Decided(
        action=decision.action,
        reason=decision.reason,
        about=evidence.plan.method.about,
        look=evidence.look,
        pairs=reading.pairs,
        bill=reading.bill,
        unknown_costs=unknown,
        bill_at_worst=at_worst.get(decision) if unknown else None,
        sensitivity=_sensitivity(evidence, rule, decision),
        unmet_conditions=unmet,
        leans_to=leaning.reason,
        to_settle=to_settle,
        new_trial=_new_trial(reading) if is_open else None,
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


def _to_settle(reading: _Reading) -> tuple[ToSettle | None, Decision]:
    """How many more tasks would decide, and how they would."""
    tasks, compare = len(reading.tasks), reading.evidence.compare
    decision_with = reading.projection(compare.method, compare.alpha)
    if not (more := more_tasks_needed(tasks, decision_with)):
        return None, UNDECIDED
    repetitions = math.ceil(reading.pairs / tasks)
    added_usd, trial_usd = (round(each * repetitions * reading.pair_usd, 2) for each in (more, tasks + more))
    return ToSettle(more, added_usd, repetitions, trial_usd), decision_with((tasks + more) / tasks)


def _new_trial(reading: _Reading) -> NewTrial | None:
    """A trial of all the plan's tasks, if this one reached only some; or else one with more repetitions.

    Repetitions lessen only the noise between runs, so they are sure to help only a result about these tasks.
    """
    plan, tasks = reading.evidence.plan, reading.evidence.usable_tasks
    alpha = p_of(z_of(plan.alpha) + _LIKELY_Z)

    def trial(repetitions: int, about: str) -> NewTrial:
        return NewTrial(tasks, repetitions, about, round(tasks * repetitions * reading.pair_usd, 2))

    if plan.method.about == "similar_tasks":
        decision_with = reading.projection(Score(), alpha)
        if decision_with(tasks / len(reading.tasks)) != UNDECIDED:
            return trial(math.ceil(reading.pairs / len(reading.tasks)), "similar_tasks")
    decision_with = reading.projection(Score("these_tasks"), alpha)
    numbers = range(max(2, math.ceil(reading.pairs / tasks)), _MAX_REPETITIONS + 1)
    at = bisect_left(numbers, True, key=lambda number: decision_with(tasks * number / reading.pairs) != UNDECIDED)
    return trial(numbers[at], "these_tasks") if at < len(numbers) else None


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
    """The treatments that go on after a look, whether it is due or was taken."""
    reached = (arm for arm in plan.treatments if progress.stopped_at.get(arm, look) >= look)
    return tuple(arm for arm in reached if not ends_trial(Evidence(plan, progress, observations, arm, look)))
