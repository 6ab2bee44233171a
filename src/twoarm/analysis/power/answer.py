"""What `power` answers. The fields are its JSON keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from twoarm.stats.decision_table import Rule
from twoarm.stats.models import CostModel


@dataclass(frozen=True)
class OperatingCharacteristics:
    """How a design ends under one truth. `chances` has each decision's reason, and `undecided`."""

    effect: float
    bill: float
    chances: Mapping[str, float]
    right: float
    jobs: float
    cost_usd: float | None


@dataclass(frozen=True)
class Design:
    """A trial's size. `tasks` is None where no number of them is enough, and `cost_usd` is that of every job."""

    tasks: int | None
    repetitions: int
    looks: int
    mde: float | None = None
    power: float | None = None
    cost_usd: float | None = None
    prospects: Sequence[OperatingCharacteristics] = ()

    @property
    def right(self) -> float:
        """The chance of a right decision, with the truths taken to be equally likely."""
        return fmean(under.right for under in self.prospects)

    @property
    def jobs(self) -> float:
        return fmean(under.jobs for under in self.prospects)


@dataclass(frozen=True)
class Recommendation:
    """Whether to run a design. `chance` is that of a right decision or, with none to make, of a verdict at `effect`."""

    action: Literal["go_on", "change_this", "do_not_run"]
    reason: Literal["chance", "power", "ceiling", "min_repetitions", "pilot"]
    chance: float
    effect: float | None
    instead: Design | None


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
    """The planned suite's own size. It is `unchanged` if no flag supposes anything else of it."""

    tasks: int
    repetitions: int
    ceiling_usd: float
    unchanged: bool


@dataclass(frozen=True, kw_only=True)
class PowerAnswer(Design):
    """The design that was asked about, or a budget's best, with the advice and all that it rests on."""

    schema: str = "twoarm-power/v1"
    advice: Recommendation
    outcome: str
    unit: str
    scale: str
    better: str
    alpha: float
    test: str
    about: str
    treatments: int
    decision: Rule | None
    fewest_tasks: int
    wanted_power: float
    effect: float | None
    tasks_needed: int | None
    min_repetitions: int
    assumptions: Mapping[str, float]
    cost_spread: CostModel | None
    job_cost_usd: float | None
    budget_usd: float | None
    designs: Sequence[Design]
    tasks_available: int | None
    with_more_tasks: Design | None
    pilot: PilotFacts | None
    pilots_set_aside: Sequence[str]
    tasks_in_study: int | None
    suite: str | None
    registered: Registered | None
    faulty_suites: Sequence[str]
    mde_block: Mapping[str, float] | None
