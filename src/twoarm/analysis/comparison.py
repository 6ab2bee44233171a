"""One outcome, compared between two arms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from msgspec import Struct, structs

from twoarm.analysis.observations import TaskJobs
from twoarm.stats.methods import Method
from twoarm.study.outcomes import BILL, Outcome


class ArmTotals(Struct, frozen=True):
    control: float | None
    treatment: float | None


class Comparison(Struct, frozen=True):
    """Two arms' means of an outcome, and their difference. It has no p-value, where none was planned."""

    outcome: str
    unit: str
    scale: str
    better: str
    level: float
    tasks: int
    tasks_left_out: int
    control: float | None
    treatment: float | None
    difference: float | None
    interval: tuple[float, float] | None
    totals: ArmTotals
    pairs_left_out: int

    @property
    def of(self) -> Outcome:
        return Outcome(self.outcome, self.unit, self.better, self.scale)


class Tested(Comparison, frozen=True):
    p_value: float | None
    method: str | None


class StratumResult(Comparison, frozen=True):
    id: str


@dataclass(frozen=True)
class Comparer:
    method: Method
    alpha: float

    def tested(self, outcome: Outcome, tasks: Sequence[TaskJobs]) -> Tested:
        values = [task.values(BILL.id if outcome.per_accepted else outcome.id) for task in tasks]
        method, alpha = self.method, self.alpha
        if outcome.per_accepted:
            estimate = method.cost_per_accepted(
                values, [task.values("acceptance", beside=BILL.id) for task in tasks], alpha
            )
        else:
            if outcome.scale == "total_ratio" and not all(task.in_pairs(outcome.id) for task in tasks):
                method = replace(method, about="similar_tasks")
            estimate = method.estimate(
                values, binary=outcome.binary, scale=outcome.scale, alpha=alpha, kind=outcome.kind
            )
        pairs = zip(tasks, values, strict=True)
        return Tested(
            outcome=outcome.id,
            unit=outcome.unit,
            scale=outcome.scale,
            better=outcome.better,
            level=round(1 - self.alpha, 12),
            tasks=estimate.tasks,
            tasks_left_out=estimate.left_out,
            control=estimate.control,
            treatment=estimate.treatment,
            difference=estimate.difference,
            interval=estimate.interval,
            totals=ArmTotals(estimate.control_total, estimate.treatment_total),
            pairs_left_out=sum(len(task.control) - len(known[0]) for task, known in pairs if task.matched),
            p_value=estimate.p_value,
            method=estimate.method,
        )

    def described(self, outcome: Outcome, tasks: Sequence[TaskJobs]) -> Comparison:
        return Comparison(*structs.astuple(self.tested(outcome, tasks))[: len(Comparison.__struct_fields__)])

    def strata(self, names: Iterable[str], outcome: Outcome, tasks: Sequence[TaskJobs]) -> list[StratumResult]:
        members: defaultdict[str | None, list[TaskJobs]] = defaultdict(list)
        for task in tasks:
            members[task.stratum].append(task)
        return [StratumResult(id=name, **structs.asdict(self.described(outcome, members[name]))) for name in names]
