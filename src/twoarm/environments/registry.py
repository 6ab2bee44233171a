"""The environments, by the suite's `sandbox`."""

from collections.abc import Callable

from twoarm.environments.bubblewrap import Bubblewrap
from twoarm.environments.host import Host
from twoarm.environments.protocol import Environment, Unavailable, Walls

ENVIRONMENTS: dict[str, Callable[[Walls, str], Environment]] = {
    "none": lambda *_: Host(),
    "auto": Bubblewrap,
    "bubblewrap": Bubblewrap,
}


def environment_for(walls: Walls, scratch: str) -> tuple[Environment, str | None]:
    """The one that is wanted, or else the host and the reason."""
    try:
        return ENVIRONMENTS[walls.wanted](walls, scratch), None
    except Unavailable as fault:
        return Host(), str(fault)
