"""The environments, by the suite's `sandbox`."""

import tempfile
from collections.abc import Callable
from importlib import import_module

from twoarm.sandbox.base import Environment, Room, Unavailable, Walls
from twoarm.sandbox.bubblewrap import Bubblewrap
from twoarm.sandbox.host import Host

ENVIRONMENTS: dict[str, Callable[[Walls, str], Environment]] = {
    "none": lambda *_: Host(),
    "bubblewrap": Bubblewrap,
    "docker": lambda *settings: import_module("twoarm.sandbox.docker").Docker(*settings),
}


class _Missing(Host):
    """Stands in for a sandbox that cannot be had, and runs nothing."""

    def room(self, *_: object) -> Room:
        raise Unavailable("the sandbox is not available")


def environment_for(walls: Walls, scratch: str) -> tuple[Environment, str | None]:
    """The one that is wanted, or else why it cannot be had."""
    try:
        return ENVIRONMENTS[walls.wanted](walls, scratch), None
    except Unavailable as fault:
        return _Missing(), str(fault)


def bubblewrap_fault() -> str | None:
    """Why bubblewrap cannot run on this machine, if it cannot."""
    with tempfile.TemporaryDirectory() as scratch:
        return environment_for(Walls("bubblewrap", (), ()), scratch)[1]
