"""The environments, by the suite's `sandbox`."""

import tempfile
from collections.abc import Callable
from importlib import import_module

from twoarm.sandbox.base import Environment, SandboxConfig, SandboxInstance, Unavailable
from twoarm.sandbox.bubblewrap import Bubblewrap
from twoarm.sandbox.host import Host

ENVIRONMENTS: dict[str, Callable[[SandboxConfig, str], Environment]] = {
    "none": lambda *_: Host(),
    "bubblewrap": Bubblewrap,
    "docker": lambda *settings: import_module("twoarm.sandbox.docker").Docker(*settings),
}


class _Missing(Host):
    """Stands in for a sandbox that cannot be had, and runs nothing."""

    def instance(self, top: str, variables: object, *_: object) -> SandboxInstance:
        raise Unavailable("the sandbox is not available")


def environment_for(config: SandboxConfig, scratch: str) -> tuple[Environment, str | None]:
    """The one that is wanted, or else why it cannot be had."""
    try:
        return ENVIRONMENTS[config.wanted](config, scratch), None
    except Unavailable as fault:
        return _Missing(), str(fault)


def bubblewrap_fault() -> str | None:
    """Why bubblewrap cannot run on this machine, if it cannot."""
    with tempfile.TemporaryDirectory() as scratch:
        return environment_for(SandboxConfig("bubblewrap", (), ()), scratch)[1]
