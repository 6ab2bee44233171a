"""What the harnesses of the built-in agent programs share."""

import json
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from twoarm.core.files import read_small, replace_whole
from twoarm.harnesses import endings, prices
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.ignored_files import Reading, ignored, taken_in
from twoarm.harnesses.logs import Steps, Tools
from twoarm.harnesses.prices import Bill
from twoarm.harnesses.protocol import Agent, Harness, Report, Session
from twoarm.harnesses.shapes import parse

NO_PROVIDER_TOOLS = "it cannot search or fetch at its provider unless the network is open"
PROMPT_AS_TEXT = "its prompt arrives as text"
METERED = "its requests pass through twoarm's gateway, which meters them and holds the cap"
REPLACES_EVENTS = "would replace the events from which it is read"


class Program(Harness):
    """An installed program. Its prompt goes on standard input, and the arm's `args` come after twoarm's own."""

    executable: str
    npm_package: str
    # Flags that would take away its events or its logs, each with what it would do.
    refused_flags: Mapping[str, str]
    # Variables that would make jobs share settings and logs.
    refused_variables: Sequence[str]

    def preload(self) -> None:
        prices.load_list()

    def program(self, agent: Agent) -> Sequence[str]:
        return agent.command or (self.executable,)

    def version_argv(self, agent: Agent) -> Sequence[str]:
        return (*self.program(agent), "--version")

    def install_hint(self) -> str:
        return f"install it with `npm install -g {self.npm_package}`, or give its path as the suite's `command`"

    def unpriced(self, agent: Agent) -> str | None:
        if flags := flags_of(agent) & {*self.refused_flags}:
            return f"{min(flags)} {self.refused_flags[min(flags)]}. Take it out of `args`"
        if any(re.match(r"(-m|--model)$|(--model|model *)=", word) for word in agent.args):
            return "`args` names a model, whose price would go unchecked. Give it as the variant's `model`"
        return self.unpriced_model(agent)

    def unpriced_model(self, agent: Agent) -> str | None:
        return prices.unpriced(agent, agent.model or "")

    def lacks_credentials(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        if shared := next(filter(environment.get, self.refused_variables), None):
            return f"take {shared} out of `env` and `pass_env`: each job needs settings and logs of its own"
        remedy = self.missing_login(environment, agent)
        return remedy and f"{remedy}. Sessions have a fresh HOME, so they cannot see your login"

    @abstractmethod
    def missing_login(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        """Which variable to set, if none of its logins is there."""

    @abstractmethod
    def reading(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> Reading: ...

    def complaining_args(self, folder: Path) -> Sequence[str]:
        """More `args`, with which it logs its `complaints` in a session's folder."""
        return ()

    def complaints(self, folder: Path) -> list[str]:
        """What it logged about files that it passed over."""
        return []

    def unread(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> list[str]:
        return ignored(self.reading(agent, workspace, differing), workspace, differing, agent.args)

    def taken_in(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> object:
        return taken_in(self.reading(agent, workspace, differing), workspace, differing)


def flags_of(agent: Agent) -> set[str]:
    return {word.partition("=")[0] for word in agent.words}


def unless_set(defaults: Mapping[str, str], session: Session) -> dict[str, str]:
    """Variables whose value the user or the arm may replace."""
    return {name: session.environment.get(name, value) for name, value in defaults.items()}


def add_settings(home: Path, name: str, additions: Mapping[str, object]) -> None:
    """Add to a JSON file in a job's HOME, where `setup` may have written some and a session may have left links."""
    path = home / name
    for folder in (home / each for each in reversed(Path(name).parents)):
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
        folder.mkdir(exist_ok=True)
    replace_whole({path: json.dumps(_merged(parse(read_small(path, 4 << 20) or b""), additions)).encode()})


def _merged(old: object, new: object) -> object:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        return old + [item for item in new if item not in old]
    return new


class ProgramConversation:
    """What a program's output and logs have shown of a session so far, and the report that follows from it."""

    tools: Tools

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], agent: Agent, session: Session) -> None:
        self.argv, self.environment, self.stdin = argv, environment, session.prompt.encode()
        self._model = agent.model or ""
        self._bill = Bill(agent.prices, self._model)
        self._steps = Steps(session, self.tools)
        self._ended: Cause | None = None
        self._retrying: Cause | None = None
        self._delegated_outage: Cause | None = None
        self._delegated_logs: set[str] = set()
        self._answered_by: set[str] = set()
        self._warnings: set[str] = set()
        self._version = ""

    def _note_answer(self, model: str) -> None:
        """This model answered the main conversation."""
        if model and len(self._answered_by) < prices.MAX_MODELS:
            self._answered_by.add(model)

    def _note_delegated(self, failure: Cause | None) -> None:
        """Delegated work failed. An outage there voids the session, though its main conversation may finish."""
        if failure and endings.is_outage(failure):
            self._delegated_outage = failure

    def _report(
        self, cause: Cause | None, exit_code: int | None, bill: Bill, *, complete: bool, answered: bool, turns: int
    ) -> Report:
        usage, cause = bill.settled(complete=complete), self._delegated_outage or cause
        if cause is None or (cause == endings.FINISHED and (exit_code or not answered)):
            cause = endings.unexplained(exit_code, answered=answered)
        reason = f"{bill.unpriced_model} has no price" if bill.unpriced_model else "the log is incomplete or damaged"
        return Report(
            cause.ending,
            usage,
            endings.detail(cause.detail, reason if usage.cost_microusd is None else ""),
            turns=turns,
            version=self._version or None,
            answered_by=tuple(sorted(self._answered_by - {""})),
            warnings=tuple(sorted(self._warnings | endings.warnings(cause, answered=answered))),
            steps=self._steps.in_order(),
            last_message=self._steps.last_message,
        )
