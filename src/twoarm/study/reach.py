"""What a limited network lets through. It stands apart so that a job's process need not load the declarations."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reach:
    """These hosts, and for sessions perhaps their provider's."""

    hosts: tuple[str, ...] = ()
    provider: bool = False
