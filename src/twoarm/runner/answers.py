"""What `check`, the dry run and `register` answer."""

from dataclasses import dataclass

from twoarm.core.errors import Finding
from twoarm.trial.events import Try
from twoarm.trial.order import Job


@dataclass(frozen=True)
class CheckedSuite:
    id: str
    registration_digest: str | None


@dataclass(frozen=True)
class Checked:
    findings: tuple[Finding, ...]
    suites: list[CheckedSuite]
    tasks: int


@dataclass(frozen=True)
class Order:
    """`sealed_order` says whether this registration and order are the sealed ones. It is None with no seal."""

    registration_digest: str | None
    jobs: list[Job]
    sealed_order: bool | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class PrimaryOutcome:
    outcome: str
    scale: str
    unit: str


@dataclass(frozen=True)
class Sealed:
    """`written` is false where the trial has begun, and its seal stands."""

    registration_digest: str
    plan_digest: str
    power: float
    suite: str
    version: int
    file: str
    seal_digest: str
    written: bool
    primary: PrimaryOutcome
    effect: float
    mde: float | None
    underpowered: bool
    power_assumptions: str | None
    power_pilot: str | None
    tasks: int
    proved_tasks: int
    jobs: int
    worst_case_usd: float
    ceiling_usd: float
    warnings: list[str]
    earlier_tries: tuple[Try, ...]
