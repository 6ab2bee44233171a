"""What a suite is to run, and how a registered one is analysed. It is read once, from a seal or from the suite."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from twoarm.core.digests import digest
from twoarm.core.money import to_micro
from twoarm.stats.decision_table import Rule
from twoarm.stats.looks import Boundary, look_sizes
from twoarm.stats.methods import Method, method_for
from twoarm.study.outcomes import Outcome
from twoarm.study.resolved import ResolvedSuite
from twoarm.study.suite import Registration
from twoarm.trial.order import Contrast, Job, declared_order, seeded_order


@dataclass(frozen=True)
class Plan:
    """What a suite is to run.

    The control is the first of `arms`. Money is in micro-dollars; `caps` has each task's for a whole job, or 0.
    `judges` has each model-judged outcome's cap for one try, or 0.
    """

    suite: str
    version: int
    arms: tuple[str, ...]
    order: Sequence[Job]
    caps: Mapping[str, int]
    ceiling: int | None
    judges: Mapping[str, int]

    @property
    def control(self) -> str:
        return self.arms[0]

    @property
    def treatments(self) -> tuple[str, ...]:
        return self.arms[1:]

    @property
    def contrasts(self) -> list[Contrast]:
        return [Contrast(self.control, treatment) for treatment in self.treatments]

    @property
    def blocks(self) -> Iterator[Sequence[Job]]:
        return (self.order[start : start + len(self.arms)] for start in range(0, len(self.order), len(self.arms)))

    @property
    def block_count(self) -> int:
        return len(self.order) // len(self.arms)

    @property
    def barriers(self) -> list[int]:
        """How many jobs of the order come before each look, the last included."""
        return [len(self.order)]


@dataclass(frozen=True)
class RegisteredPlan(Plan):
    """A plan with its analysis. `written` is the registration before any default; the primary outcome is first."""

    registration: Registration
    written: object
    registration_digest: str
    outcomes: tuple[Outcome, ...]
    method: Method

    @property
    def primary(self) -> Outcome:
        return self.outcomes[0]

    @property
    def alpha(self) -> float:
        return self.registration.analysis.alpha

    @property
    def boundary(self) -> Boundary:
        return Boundary(self.alpha, self.registration.stopping.looks, len(self.treatments))

    @property
    def rule(self) -> Rule | None:
        decision = self.registration.decision
        return Rule(decision.margin, decision.saving) if decision else None

    @property
    def barriers(self) -> list[int]:
        stopping = self.registration.stopping
        if (sizes := look_sizes(len(self.caps), stopping.repetitions, stopping.looks, self.method.about)) is None:
            raise ValueError("the looks do not fit the design")
        return [tasks * repetitions * len(self.arms) for tasks, repetitions in sizes]


def registered_order(registration: Registration, arms: Sequence[str]) -> list[Job]:
    strata = {stratum.id: stratum.tasks for stratum in registration.strata}
    return seeded_order(strata, registration.stopping.repetitions, registration.run_order.seed, arms)


def plan_of(resolved: ResolvedSuite, ceiling: int | None = None) -> Plan:
    """A suite's plan. `ceiling` is that of one run of a suite with no registration."""
    suite = resolved.suite
    if suite.registration:
        return registered_plan(resolved, suite.registration)
    order = declared_order(suite.tasks, suite.repetitions, suite.arm_ids)
    return Plan(suite.id, suite.version, suite.arm_ids, order, _job_caps(resolved), ceiling, _judge_caps(resolved))


def registered_plan(resolved: ResolvedSuite, registration: Registration) -> RegisteredPlan:
    suite, method = resolved.suite, method_for(registration.analysis.test, about=registration.analysis.about)
    assert method, "the load admits only known tests"
    listed = sorted(registration.outcomes, key=lambda each: each.role != "primary")
    return RegisteredPlan(
        suite=suite.id,
        version=suite.version,
        arms=suite.arm_ids,
        order=registered_order(registration, suite.arm_ids),
        caps=_job_caps(resolved),
        ceiling=to_micro(registration.stopping.budget_ceiling_usd),
        judges=_judge_caps(resolved),
        registration=registration,
        written=resolved.written_registration,
        registration_digest=digest(resolved.written_registration),
        outcomes=tuple(resolved.outcome(each.id, each.scale) for each in listed),
        method=method,
    )


def _judge_caps(resolved: ResolvedSuite) -> dict[str, int]:
    return {name: judge.cap_microusd or 0 for name, judge in resolved.judges.items()}


def _job_caps(resolved: ResolvedSuite) -> dict[str, int]:
    return {name: (resolved.cap_microusd or 0) * len(task.prompts) for name, task in resolved.tasks.items()}
