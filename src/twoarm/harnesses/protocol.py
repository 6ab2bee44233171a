"""What the rest of twoarm knows of an agent program. A harness starts no process itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Price:
    """Dollars a million tokens."""

    input: float
    cached_input: float
    output: float


@dataclass(frozen=True)
class Agent:
    """One arm's agent, as declared. `command` is empty where the harness's own program is meant.

    Only a `command` agent has a `gateway`, which is a key of `PROVIDERS`.
    """

    harness: str
    model: str | None = None
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    prices: Mapping[str, Price] = field(default_factory=dict)
    gateway: str | None = None

    @property
    def words(self) -> tuple[str, ...]:
        """All of the argv that the study gives."""
        return (*self.command, *self.args)


@dataclass(frozen=True)
class Route:
    """An agent's way to its model, which the gateway then stands in. `url` is the base URL behind the gateway.

    In a session, `url_variables` hold the gateway's URL and `key_variables` hold keys made for that session. The
    `headers_variable` is taken away, and its lines are sent by the gateway. `model_prefix` is what the agent's name
    for a model has before the name that it sends.
    """

    url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]
    headers_variable: str = ""
    model_prefix: str = ""

    def as_set_in(self, environment: Mapping[str, str]) -> "Route":
        """With the user's own base URL, if there is one."""
        return replace(self, url=next(filter(None, map(environment.get, self.url_variables)), self.url))


# Each provider's usual variables.
PROVIDERS = {
    "anthropic": Route(
        "https://api.anthropic.com",
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "openai": Route("https://api.openai.com/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("OPENAI_API_KEY",)),
    "google": Route(
        "https://generativelanguage.googleapis.com", ("GOOGLE_GEMINI_BASE_URL",), ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    ),
}


@dataclass(frozen=True)
class Session:
    """One invocation. `home` is shared by a job's sessions; `folder` is this session's own, empty and writable.

    These paths are the host's. `seen_workspace` is where the agent sees its workspace, if that is elsewhere.
    Without an `open_network`, the agent must get no tool that searches or fetches at its provider.
    With a `gateway_url`, that is the base URL to which it must send its requests.
    """

    prompt: str
    cap_microusd: int | None
    seed: int
    workspace: Path
    home: Path
    folder: Path
    sandboxed: bool
    environment: Mapping[str, str]
    seen_workspace: Path | None = None
    open_network: bool = False
    gateway_url: str | None = None

    @property
    def places(self) -> tuple[Path, ...]:
        """Each path by which the agent may know its workspace."""
        return (self.seen_workspace,) if self.seen_workspace else (self.workspace, self.workspace.resolve())


@dataclass(frozen=True)
class Tokens:
    """Four counts that do not overlap, named as in `economics-run/v1`."""

    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Usage:
    """Everything so far, delegated work included. A cost of None is unknown, which is not zero."""

    cost_microusd: int | None = None
    tokens_by_model: Mapping[str, Tokens] = field(default_factory=dict)


class Ending(StrEnum):
    FINISHED = "success"
    FAILED = "error"
    CAP = "cap"
    TIMEOUT = "timeout"
    VOID = "void"
    RATE_LIMITED = "rate_limited"


class StepKind(StrEnum):
    MESSAGE = "message"
    COMMAND = "command"
    READ = "read"
    EDIT = "edit"
    SKILL = "skill"
    TOOL = "tool"


@dataclass(frozen=True)
class Step:
    """A message, or one call of a tool.

    `text` is the message, the command line, the skill's name, the files' paths in the workspace (one a line), or
    another tool's name and input. `result` is a short form of what came back. Both are the agent's words, unmasked.
    """

    kind: StepKind
    text: str
    result: str = ""
    failed: bool = False
    delegated: bool = False


@dataclass(frozen=True)
class Report:
    """How a session ended. `detail` and `warnings` are in the harness's words, never the agent's: they are published.

    `answered_by` are the models that answered the main conversation, as the provider named them. `warnings` say where
    the agent may have lacked something that its arm was meant to have. `steps` are in order, delegated ones included,
    and None where the harness cannot tell. `last_message` is the main conversation's last, in the agent's own words.
    """

    ending: Ending
    usage: Usage
    detail: str = ""
    turns: int | None = None
    version: str | None = None
    answered_by: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    steps: tuple[Step, ...] | None = None
    last_message: str | None = None


class Conversation(Protocol):
    """One session, from its argv to its report."""

    argv: Sequence[str]
    environment: Mapping[str, str]  # laid over the session's
    stdin: bytes

    def hear(self, line: bytes) -> None:
        """Take one line of standard output. Lines past 16 MB are not passed on."""

    def usage(self) -> Usage:
        """The usage so far. With no gateway it is asked ten times a second, so that the caller can hold the cap."""

    def report(self, exit_code: int | None) -> Report:
        """How the session ended. It is asked once, when every process is dead.

        `exit_code` is None if the caller stopped the agent (SIGINT, then SIGKILL). The caller then turns any ending
        but VOID and RATE_LIMITED into its own reason, so an agent stopped while it waited out an outage is void.
        """


class Harness(ABC):
    """A kind of agent. Only `begin` must be written: the other answers here suit one of which nothing is known."""

    # The key that an arm must have, and what `init` writes as its `model`.
    needs = "model"
    usual_model: str | None = None
    # Files of instructions in the program's order of choice, and those that it reads too but that are one person's.
    instructions: Sequence[str] = ("AGENTS.md", "CLAUDE.md")
    personal_instructions: Sequence[str] = ()
    # The folders in which it finds <name>/SKILL.md, the usual one first, and its files of settings.
    skill_folders: Sequence[str] = ()
    settings_files: Sequence[str] = ()
    # Each change since the first release to how the agent is run or scored, oldest first. A seal holds their number.
    revisions: Sequence[str] = ()
    # Variables that sessions inherit. The values of `credentials` are masked wherever they appear.
    credentials: Sequence[str] = ()
    settings: Sequence[str] = ()

    def preload(self) -> None:  # noqa: B027 - most have nothing to load
        """Import what sessions will need, so that the processes of jobs, which are forked later, share it."""

    def program(self, agent: Agent) -> Sequence[str]:
        """The start of the argv."""
        return agent.command

    def version_argv(self, agent: Agent) -> Sequence[str] | None:
        """A free command whose output holds the version number, if there is one."""
        return None

    def install_hint(self) -> str:
        return "Install it, or correct `command`. A script of the study starts with ./ or ../ and needs its run bit."

    def unpriced(self, agent: Agent) -> str | None:
        """Why this agent's cost could not be known, with the remedy. Needs no program or credentials."""
        return None

    def lacks_credentials(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        """The remedy, if a session with this environment could not log in."""
        return None

    def unread(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> list[str]:
        """For each of this arm's files that differ from the other arm's and that the agent would ignore: why."""
        return []

    def taken_in(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> object:
        """Equal for two workspaces that differ in these paths and yet tell the agent the same. None if unknown."""
        return None

    def skill_uptake(self, skill: str) -> str | None:
        """A regex for the line that the program prints when the agent takes up this skill."""
        return None

    def route(self, agent: Agent, environment: Mapping[str, str]) -> Route | None:
        """The route of a session with this environment, if the gateway can carry it. Otherwise it goes direct."""
        return None

    def provider_urls(self, agent: Agent, environment: Mapping[str, str]) -> Sequence[str]:
        """All that a session which goes direct must reach, as scheme://host[:port][/path]. Empty if unknown."""
        return ()

    @abstractmethod
    def begin(self, agent: Agent, session: Session) -> Conversation: ...
