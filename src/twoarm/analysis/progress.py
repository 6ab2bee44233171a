"""How far a suite has come and what it has cost. None of this tells of an outcome."""

from collections import Counter
from dataclasses import dataclass

from msgspec import Struct

from twoarm.core.money import to_usd
from twoarm.trial.events import JudgeLaunch, Launch
from twoarm.trial.order import Block, job_id
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.stopping import Progress


@dataclass(frozen=True)
class Note:
    code: str
    message: str


@dataclass(frozen=True)
class Spend:
    """A suite's money. `in_flight_usd` is what attempts that are running, or that a dead runner left, may add.

    `unbounded_attempts` were void at an unknown cost with no cap, so that the sums may be too low.
    """

    reported_usd: float
    charged_usd: float
    ceiling_usd: float | None
    void_usd: float
    in_flight_usd: float
    unbounded_attempts: int
    judges_usd: float
    self_reported_usd: float


@dataclass(frozen=True)
class Account:
    spend: Spend
    void_attempts: dict[str, int]
    void_causes: dict[str, int]


class MissingPair(Struct, frozen=True, omit_defaults=True):
    """A planned pair that lacks a record. Its `treatment` is named only where there are several."""

    task: str
    repetition: int
    lacks: list[str]
    reason: str
    treatment: str | None = None


@dataclass(frozen=True)
class Pairs:
    planned: int
    complete: int


def account_of(progress: Progress) -> Account:
    flying: list[Launch | JudgeLaunch] = [*progress.in_flight.values(), *progress.judging.in_flight.values()]
    spend = Spend(
        reported_usd=to_usd(progress.reported),
        charged_usd=to_usd(progress.charged),
        ceiling_usd=None if progress.ceiling is None else to_usd(progress.ceiling),
        void_usd=to_usd(sum(void.charged_microusd for void in progress.voids)),
        in_flight_usd=to_usd(sum(launch.cap_microusd for launch in flying)),
        unbounded_attempts=sum(void.unbounded for void in progress.voids),
        judges_usd=to_usd(progress.judging.charged),
        self_reported_usd=to_usd(max(0, progress.reported - progress.metered)),
    )
    by_arm = Counter(void.job.split("--")[1] for void in progress.voids_by_job)
    causes = Counter(void.cause for void in progress.voids)
    return Account(spend, {arm: by_arm[arm] for arm in progress.plan.arms}, dict(sorted(causes.items())))


def concealed_blocks(progress: Progress) -> set[Block]:
    """Those that nothing counts yet: which job of a broken task's block has a record would tell which had failed."""
    return set() if progress.finished else progress.broken_blocks


def missing_pairs(plan: RegisteredPlan, progress: Progress) -> dict[str | None, list[MissingPair]]:
    """The missing pairs by stratum, in the run order."""
    missing: dict[str | None, list[MissingPair]] = {stratum.id: [] for stratum in plan.registration.strata}
    unrun, contrasts = "ceiling" if progress.status == "stopped_at_ceiling" else "pending", plan.contrasts
    finished = progress.finished
    concealed = concealed_blocks(progress)
    for block in plan.blocks:
        first = block[0]
        lacking = {job.variant for job in block if job.id not in progress.recorded or first.block in concealed}
        for contrast in contrasts if lacking else ():
            if lacks := [arm for arm in contrast if arm in lacking]:
                reason = progress.dropped.get(job_id(first.task, contrast.treatment, first.repetition), unrun)
                # That a treatment has stopped is a result too.
                reason = unrun if reason == "look" and not finished else reason
                named = contrast.treatment if len(contrasts) > 1 else None
                missing[first.stratum].append(MissingPair(first.task, first.repetition, lacks, reason, named))
    return missing
