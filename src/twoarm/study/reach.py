"""What a limited network lets through. It stands apart so that a job's process need not load the declarations."""

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

_SCHEME_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Reach:
    """These hosts, and for sessions perhaps their provider's."""

    hosts: tuple[str, ...] = ()
    provider: bool = False


class Address(NamedTuple):
    """With no port, any."""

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
