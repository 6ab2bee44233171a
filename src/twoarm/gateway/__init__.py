"""The gateway: it stands between an agent and its model, holds the real key, and meters what it forwards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from twoarm.harnesses.protocol import Agent, Report, Route, Session


@dataclass(frozen=True)
class GatewaySpec:
    """What a session's gateway needs. `host` is the name by which the agent reaches this machine's loopback.

    `on_spend` is given each new total in micro-dollars, before the agent can act on it. With `sought`, nothing is
    behind the gateway: every request is refused, and the first that holds those bytes is kept.
    """

    route: Route
    agent: Agent
    session: Session
    host: str
    on_spend: Callable[[int], object] | None = None
    sought: bytes | None = None


class Status(NamedTuple):
    """Whether the agent has sent any request, and whether it should now be stopped."""

    used: bool = False
    stopped: bool = False


@dataclass(frozen=True)
class Metered:
    """What a gateway saw of a whole session."""

    report: Report
    used: bool
    refused: Mapping[str, int]
    unpriced_model: str | None
    first_request: bytes | None
