"""What a job needs of the place where its commands run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from twoarm.core.network import Address
from twoarm.sandbox.installations import Packages
from twoarm.sandbox.network import Proxy

CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
)
# The folders in a job's own folder. Only the last has the same path for its commands as for twoarm.
WORK, HOME, TMP, SHARED = "work", "home", "tmp", "shared"
# The private copy of the inputs, in the run's scratch folder.
INPUTS = "in"
# As a command's user: the image's own, whoever the task's is.
IMAGE_USER = "<image>"


@dataclass(frozen=True)
class SandboxConfig:
    """What the sandbox is to do for a whole run, by absolute paths.

    `programs` are the absolute paths in an argv. `agents` are the built-in harnesses' programs, and `commands` those of
    other agents. With `gateway`, some sessions need a port of this machine's loopback.
    """

    wanted: str
    hidden: tuple[str, ...]
    expose: tuple[str, ...]
    programs: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    harnesses: tuple[str, ...] = ()
    gateway: bool = False


@dataclass(frozen=True)
class Container:
    """A task's container. With `build`, a folder of the private copy, `image` is the name that its result gets.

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


@dataclass(frozen=True)
class Command:
    """A command to launch, by this machine's paths. With a `proxy`, that is all the network that it has.

    A `preparing` command is one of `prepare` or `setup`. Installed copies of the `project` are to be hidden. It must
    reach the `forwarded` ports of this machine's loopback, whatever its network.
    """

    argv: Sequence[str]
    variables: Mapping[str, str]
    writable: Sequence[str] = ()
    readable: Sequence[str] = ()
    proxy: Proxy | None = None
    user: str | None = None
    preparing: bool = False
    project: Packages | None = None
    forwarded: Sequence[Address] = ()


def as_seen(text: str, places: Mapping[str, str]) -> str:
    """The text, with the paths of a job's folders as its commands see them."""
    for path, seen in places.items():
        text = text.replace(path, seen)
    return text


class Unavailable(Exception):
    """Why commands cannot be run. The message is published; `output` is the engine's own, and never is."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class LaunchStatus(Enum):
    RAN = auto()
    NEVER_BEGAN = auto()
    LOST = auto()


class SandboxLaunch(Protocol):
    """The process that stands for one command. `descriptors` stay open in it.

    A `dies_with_parent` one enters the workspace itself, and what it starts dies with the process that supervises it.
    """

    argv: Sequence[str]
    variables: Mapping[str, str]
    descriptors: Sequence[int]
    dies_with_parent: bool

    def interrupt(self, leader: int) -> None:
        """Interrupt it as Ctrl-C would, so that an agent can still write its logs."""

    def end(self, leader: int | None, code: int | None) -> LaunchStatus:
        """Once the leader is dead, kill what is left. `code` is None if it did not exit by itself."""


# Runs a launch under a supervisor, with this timeout. Returns the end of its output if it failed.
Supervise = Callable[[SandboxLaunch, float], str | None]


class SandboxInstance(Protocol):
    """Where one job's commands run. The paths are as they see them, and `variables` are those that they all get."""

    work: str
    home: str
    variables: Mapping[str, str]
    # A folder whose WORK and HOME the job starts from, if they do not start empty.
    image_files: str | None

    def launch(self, command: Command) -> SandboxLaunch: ...

    def save(self, key: str) -> None:
        """Keep what commands have changed outside the job's folders, for `restore`, and go on from there."""

    def restore(self, key: str) -> None: ...

    def reset(self) -> None:
        """Undo what commands have changed outside the job's folders since the start, or the last `save`."""

    def close(self) -> None: ...


class Environment(Protocol):
    """A kind of sandbox. With `same_paths`, all jobs see the same paths, so that one can start from another's copy."""

    name: str
    same_paths: bool
    limits_network: bool
    # The name by which its commands reach a forwarded port.
    loopback: str

    def instance(
        self, top: str, variables: Mapping[str, str], container: Container | None, supervise: Supervise
    ) -> SandboxInstance:
        """The sandbox of the job whose folder is `top`. `variables` are those of this machine that it may have."""

    def close(self) -> None:
        """Clear up once the run has ended, however it did."""
