"""What a job needs of the place where its commands run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
)


@dataclass(frozen=True)
class Walls:
    """What the sandbox is to do, by absolute paths. `programs` are the absolute paths in an argv."""

    wanted: str
    hidden: tuple[str, ...]
    expose: tuple[str, ...]
    programs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Container:
    """With `build`, a folder of the private copy, `image` is the name that its result gets.

    A `whole` container is itself the task: every file and service in it stays from the agent to the tests.
    """

    image: str
    build: str | None = None
    cpus: float | None = None
    memory_mb: int | None = None
    workdir: str | None = None
    user: str | None = None
    variables: tuple[tuple[str, str], ...] = ()
    whole: bool = False


class Unavailable(Exception):
    """Why an environment does not work on this machine."""


class Launch(Protocol):
    """One command's start: `prefix` goes before its argv, and `descriptors` stay open in it."""

    prefix: Sequence[str]
    descriptors: Sequence[int]

    def interrupt(self, leader: int) -> None:
        """As Ctrl-C would, so that an agent can still report its cost."""

    def close(self) -> bool:
        """Once its processes are dead. False if the command itself never began."""


class Environment(Protocol):
    name: str
    argv: bool

    def launch(self, folder: str, writable: Sequence[str], readable: Sequence[str]) -> Launch: ...
