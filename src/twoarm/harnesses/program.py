"""What the harnesses of installed agent programs share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from twoarm.harnesses import endings
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.ignored_files import Reading, ignored, taken_in
from twoarm.harnesses.logs import Steps, Tools
from twoarm.harnesses.prices import Bill, load_list
from twoarm.harnesses.protocol import Agent, Harness, Report, Session

STUB_KEY = "twoarm-dummy-key"
NO_PROVIDER_TOOLS = "it cannot search or fetch at its provider unless the network is open"
PROMPT_AS_TEXT = "its prompt arrives as text"


class Program(Harness):
    executable: str
    npm_package: str

    def preload(self) -> None:
        load_list()

    def program(self, agent: Agent) -> Sequence[str]:
        return agent.command or (self.executable,)

    def version_argv(self, agent: Agent) -> Sequence[str]:
        return (*self.program(agent), "--version")

    def install_hint(self) -> str:
        return f"install it with `npm install -g {self.npm_package}`, or give its path as the suite's `command`"

    @abstractmethod
    def reading(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> Reading: ...

    @abstractmethod
    def aimed_at(self, url: str, agent: Agent, folder: Path) -> tuple[Sequence[str], Mapping[str, str]] | None:
        """More `args` and variables that send its requests to a stub, with `STUB_KEY`. None if it cannot be done."""

    def complaints(self, folder: Path) -> list[str]:
        """What a session that was aimed at a stub logged in its folder about files that it passed over."""
        return []

    def unread(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> list[str]:
        return ignored(self.reading(agent, workspace, differing), workspace, differing, agent.args)

    def taken_in(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> object:
        return taken_in(self.reading(agent, workspace, differing), workspace, differing)


class ProgramConversation:
    """What has been learnt of a session so far, and the report that follows from it."""

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], session: Session, tools: Tools) -> None:
        self.argv, self.environment, self.stdin = argv, environment, session.prompt.encode()
        self._steps = Steps(session, tools)
        self._ended: Cause | None = None
        self._retrying: Cause | None = None
        self._delegated_outage: Cause | None = None
        self._answered_by: set[str] = set()
        self._warnings: set[str] = set()
        self._version = ""

    def _report(
        self, cause: Cause | None, exit_code: int | None, bill: Bill, *, complete: bool, answered: bool, turns: int
    ) -> Report:
        usage, cause = bill.settled(complete=complete), self._delegated_outage or cause
        if cause is None or (cause == endings.FINISHED and (exit_code or not answered)):
            cause = endings.unexplained(exit_code, answered=answered)
        return Report(
            cause.ending,
            usage,
            endings.detail(cause, bill, usage),
            turns=turns,
            version=self._version or None,
            answered_by=tuple(sorted(self._answered_by - {""})),
            warnings=tuple(sorted(self._warnings | endings.warnings(cause, answered=answered))),
            steps=self._steps.in_order(),
            last_message=self._steps.last_message,
        )
