"""What `power` answers. The fields are its JSON keys (docs/planning.md)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Sized:
    """A design. `tasks` is None where no number of them is enough."""

    tasks: int | None
    repetitions: int
    mde: float | None
    power: float | None
    cost_usd: float | None


@dataclass(frozen=True)
class PilotFacts:
    control: str
    treatment: str
    tasks: int
    tasks_left_out: int
    has_repeats: bool
    roughness: Sequence[float] | None
    notes: Sequence[str]


@dataclass(frozen=True)
class Registered:
    tasks: int
    repetitions: int
    ceiling_usd: float


@dataclass(frozen=True, kw_only=True)
class Advice(Sized):
    schema: str = "twoarm-power/v1"
    outcome: str
    unit: str
    scale: str
    better: str
    alpha: float
    wanted_power: float
    effect: float | None
    tasks_needed: int | None
    min_repetitions: int
    assumptions: Mapping[str, float]
    job_cost_usd: float | None
    budget_usd: float | None
    designs: Sequence[Sized]
    pilot: PilotFacts | None
    suite: str | None
    registered: Registered | None
    mde_block: Mapping[str, float] | None
