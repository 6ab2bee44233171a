"""The events of a journal, each with the `digest` of its entry once that is written.

Money is in micro-dollars: what an attempt `reported`, the part of that which a gateway `metered`, and its `charged`.
"""

from typing import Literal

from msgspec import Struct

from twoarm.core.money import dollars, to_usd
from twoarm.harnesses.protocol import Price

# The cause of a void whose task no longer works. Only a job that failed can find that out.
TASK_BROKEN = "task_broken"
CAP_NOT_HELD, WRONG_MODEL, UNPRICED_MODEL = "cap_not_held", "wrong_model", "unpriced_model"


class Try(Struct, frozen=True):
    """An earlier try of a trial's arms on its tasks.

    `status` is a trial's, `unregistered`, or `unknown` where its records are gone. `conclusions` has each treatment's
    verdict and decision, if it had ended and they are known. One seal can be run twice, so `launches` has the digests
    of its first and its last launch, where they are known.
    """

    suite: str
    version: int | None
    seal_digest: str | None
    found_in: Literal["runs", ".twoarm", "git"]
    status: str
    jobs: int
    conclusions: dict[str, list[str]] = {}
    launches: tuple[str, ...] = ()

    def is_same(self, other: "Try") -> bool:
        one_run = not (self.launches and other.launches) or not set(self.launches).isdisjoint(other.launches)
        return (self.suite, self.seal_digest) == (other.suite, other.seal_digest) and one_run


class _Event(Struct, frozen=True, kw_only=True, tag_field="event", omit_defaults=True):
    digest: str = ""


class Launch(_Event, frozen=True, tag="launch"):
    job: str
    attempt: int
    cap_microusd: int


class Recorded(_Event, frozen=True, tag="record"):
    """An attempt ended in a record, which has the digest `record`."""

    job: str
    attempt: int
    record: str
    reported_microusd: int
    charged_microusd: int
    metered_microusd: int = 0


class Voided(_Event, frozen=True, tag="void"):
    """An attempt ended with no record. If `unbounded`, it had neither cost nor cap, and may have spent more."""

    job: str
    attempt: int
    cause: str
    message: str
    started: bool
    reported_microusd: int
    charged_microusd: int
    unbounded: bool = False
    metered_microusd: int = 0


class Skip(_Event, frozen=True, tag="skip"):
    job: str
    why: str


class Look(_Event, frozen=True, tag="look"):
    """Which treatments go on, and nothing of how they fare."""

    look: int
    go_on: tuple[str, ...]


class Amend(_Event, frozen=True, tag="amend"):
    """A higher ceiling, a task to withdraw, or the price of a model that had none."""

    why: str
    ceiling_microusd: int | None = None
    withdraw: str | None = None
    prices: dict[str, Price] = {}

    @property
    def change(self) -> str:
        """What it did, as the start of a sentence."""
        for model, price in self.prices.items():
            rates = f"${price.input:g} in, ${price.cached_input:g} cached and ${price.output:g} out"
            return f"The model {model} was priced at {rates} for a million tokens"
        if self.withdraw:
            return f"The task {self.withdraw} was withdrawn"
        return f"The ceiling was raised to {dollars(to_usd(self.ceiling_microusd or 0))}"


class Pause(_Event, frozen=True, tag="pause_at_ceiling"):
    """While it is on, the ceiling halts a run and does not end the trial."""

    on: bool


class Halted(_Event, frozen=True, tag="halt"):
    """A run halted for a cause that halts a trial only once."""

    code: str


class Tried(_Event, frozen=True, tag="earlier_tries"):
    """Those that came after the seal."""

    tries: tuple[Try, ...]


class JudgeLaunch(_Event, frozen=True, tag="judge"):
    job: str
    outcome: str
    attempt: int
    cap_microusd: int


class Judged(_Event, frozen=True, tag="judged"):
    """The end of a judge's try. One that is `void`, for that cause, is made again. `message` says why no value came."""

    job: str
    outcome: str
    attempt: int
    reported_microusd: int
    charged_microusd: int
    value: int | float | None = None
    void: str | None = None
    message: str = ""
    metered_microusd: int = 0


OfJob = Launch | Recorded | Voided | Skip
Event = OfJob | Look | Amend | Pause | Halted | Tried | JudgeLaunch | Judged
