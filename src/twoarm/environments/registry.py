"""The environments, by the suite's `sandbox`."""

import tempfile
from collections.abc import Callable
from importlib import import_module

from twoarm.environments.bubblewrap import Bubblewrap
from twoarm.environments.host import Host
from twoarm.environments.protocol import Environment, Unavailable, Walls

ENVIRONMENTS: dict[str, Callable[[Walls, str], Environment]] = {
    "none": lambda *_: Host(),
    "auto": Bubblewrap,
    "bubblewrap": Bubblewrap,
    "docker": lambda *settings: import_module("twoarm.environments.docker").Docker(*settings),
}


def environment_for(walls: Walls, scratch: str) -> tuple[Environment, str | None]:
    """The one that is wanted, or else the host and the reason."""
    try:
        return ENVIRONMENTS[walls.wanted](walls, scratch), None
    except Unavailable as fault:
        return Host(), str(fault)


def can_limit_network(sandbox: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        return environment_for(Walls(sandbox, (), ()), scratch)[0].limits_network
