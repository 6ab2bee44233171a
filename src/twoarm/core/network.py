"""What a limited network lets through. It stands apart so that a job's process need not load the declarations."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from twoarm.core.errors import listing

_SCHEME_PORTS = {"http": 80, "https": 443}
# A `network` as it is declared: open, provider, none, or hosts.
NetworkSetting = str | tuple[str, ...]


class Isolation(NamedTuple):
    """Where a suite's jobs run and what they reach, with the defaults filled in."""

    sandbox: str
    network: NetworkSetting

    @classmethod
    def of(cls, sandbox: str, network: NetworkSetting | None) -> "Isolation":
        default = "open" if sandbox == "none" else "provider"
        return cls("bubblewrap" if sandbox == "auto" else sandbox, default if network is None else network)


@dataclass(frozen=True)
class Reach:
    """These hosts, and for sessions perhaps their provider's."""

    hosts: tuple[str, ...] = ()
    provider: bool = False

    @classmethod
    def of(cls, *networks: NetworkSetting | None) -> "Reach | None":
        """What all of these let through. None if none of them is a limit."""
        if not (limits := [each for each in networks if each not in (None, "open")]):
            return None
        lists = [{host: Address.of(host) for host in limit} if isinstance(limit, tuple) else {} for limit in limits]
        hosts = {
            host
            for listed in lists
            for host, address in listed.items()
            if all(any(rule.covers(address) for rule in each.values()) for each in lists)
        }
        return cls(tuple(sorted(hosts)), provider="none" not in limits)

    def __str__(self) -> str:
        return listing([*["the agent's provider"] * self.provider, *self.hosts]) or "nothing"

    def refusal(self, hosts: Iterable[str]) -> str:
        """Names hosts that were refused, and the line that would allow them."""
        refused = sorted(hosts)
        # A port is asked for, since the name alone would open every service of this machine.
        added = [f"{host}:PORT" if host in ("localhost", "127.0.0.1") else host for host in refused]
        line = f"network: {json.dumps([*self.hosts, *added])}"
        return f"the network refused {listing(refused)}; to allow that, write in the suite: {line}"


class Address(NamedTuple):
    """A host and its port, or with None any port."""

    host: str
    port: int | None

    @classmethod
    def of(cls, text: str) -> "Address":
        """From a host, `*.domain`, either with a port, or a URL."""
        parts = urlsplit(text if "://" in text else f"//{text}")
        return cls((parts.hostname or "").rstrip("."), parts.port or _SCHEME_PORTS.get(parts.scheme))

    def covers(self, other: "Address") -> bool:
        named = self.host == other.host or (self.host.startswith("*.") and other.host.endswith(self.host[1:]))
        return named and self.port in (None, other.port)
