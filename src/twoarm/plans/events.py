"""What a journal says. Money is in micro-dollars, and `digest` is that of the entry once it is written."""

from msgspec import Struct


class _Event(Struct, frozen=True, kw_only=True, tag_field="event", omit_defaults=True):
    digest: str = ""


class Launch(_Event, frozen=True, tag="launch"):
    job: str
    attempt: int
    cap_microusd: int


class Recorded(_Event, frozen=True, tag="record"):
    """`record` is the record's digest."""

    job: str
    attempt: int
    record: str
    reported_microusd: int
    charged_microusd: int


class Voided(_Event, frozen=True, tag="void"):
    job: str
    attempt: int
    cause: str
    message: str
    started: bool
    reported_microusd: int
    charged_microusd: int


class Skip(_Event, frozen=True, tag="skip"):
    job: str
    why: str


Event = Launch | Recorded | Voided | Skip
