"""A Codex session's cost, ending and steps, from what it prints and what it logs."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from twoarm.harnesses import endings, prices
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.lenient_json import Argument, Count, Given, Name, Prose, Text, name, read
from twoarm.harnesses.logs import LogFolder, Steps
from twoarm.harnesses.prices import Bill, Request
from twoarm.harnesses.program import ProgramConversation
from twoarm.harnesses.protocol import Agent, Report, Session, StepKind, Tokens, Usage

TOOLS = {"exec_command": (StepKind.COMMAND, "cmd"), "view_image": (StepKind.READ, "path")}
_SKILL = re.compile(r"(?:^|/)skills/(?:.+/)?([^/]+)/SKILL\.md$")
_LOG_LINES = (
    rb'"(token_usage_record|session_meta|thread_settings_applied|task_complete|item_completed'
    rb'|(web_search|function|custom_tool)_call(_output)?)"'
)


class Used(Struct):
    input_tokens: Count
    cached_input_tokens: Count
    cache_write_input_tokens: Count
    output_tokens: Count
    total_tokens: Count


class Notice(Struct):
    type: Name
    message: Text
    codex_error_info: Text


class Event(Notice):
    thread_id: Name
    item: Notice
    error: Notice
    usage: Used


class CommandPart(Struct):
    type: Name
    path: Text


class Item(Struct):
    type: Name
    id: Text
    status: Name
    content: Prose
    command: list[Text]
    parsed_cmd: list[CommandPart]
    aggregated_output: Text
    changes: dict[str, Given]
    stdout: Text
    stderr: Text


class Action(Struct):
    type: Name
    query: Text
    url: Text


class Payload(Struct):
    type: Name
    id: Name
    cli_version: Name
    parent_thread_id: Name
    thread_settings: dict[str, Name]
    thread_id: Name
    response_id: Name
    model: Name
    usage: Used
    thread_token_usage: Used
    action: Action
    item: Item
    call_id: Text
    name: Text
    namespace: Text
    arguments: Text
    input: Text
    output: Prose
    error: Notice | None


class Logged(Struct):
    timestamp: Name
    type: Name
    payload: Payload


class CodexSteps:
    """A call is logged as it is made, so that one which never ends still counts. Its item then says what it was."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._explained: set[str] = set()

    def note(self, line: Logged, *, delegated: bool) -> None:
        payload, at, steps = line.payload, line.timestamp, self._steps
        key = payload.call_id or payload.item.id
        match payload.type:
            case "item_completed" if found := _explain(payload.item):
                kind, text, result = found
                steps.add(key, kind, text, at, delegated=delegated)
                steps.finish(key, result, failed=payload.item.status in ("failed", "declined"))
                if steps.whole:
                    self._explained.add(key)
            case _ if key in self._explained:
                pass
            case "function_call":
                arguments = read(payload.arguments.encode(errors="replace"), dict[str, Argument])
                tool = f"{payload.namespace}__{payload.name}" if payload.namespace.startswith("mcp") else payload.name
                steps.call(key, tool, arguments, at, delegated=delegated)
            case "custom_tool_call":
                steps.call(key, payload.name, {"input": payload.input}, at, delegated=delegated)
            case "function_call_output" | "custom_tool_call_output":
                steps.finish(key, payload.output, failed=False)
            case "web_search_call":
                sought = payload.action.query or payload.action.url
                steps.add(payload.id or at, StepKind.TOOL, f"web_search {sought}", at, delegated=delegated)


def _explain(item: Item) -> tuple[StepKind, str, str] | None:
    """Codex reads files and skills with commands, and says itself which commands do no more than that."""
    match item.type:
        case "AgentMessage":
            return StepKind.MESSAGE, item.content, ""
        case "FileChange":
            return StepKind.EDIT, "\n".join(item.changes), item.stdout + item.stderr
        case "CommandExecution" if {part.type for part in item.parsed_cmd} == {"read"}:
            paths = [part.path for part in item.parsed_cmd]
            if skills := [found[1] for path in paths if (found := _SKILL.search(path[-1000:]))]:
                return StepKind.SKILL, "\n".join(skills), item.aggregated_output
            return StepKind.READ, "\n".join(paths), item.aggregated_output
        case "CommandExecution":
            return StepKind.COMMAND, "".join(item.command[-1:]), item.aggregated_output
    return None


class CodexConversation(ProgramConversation):
    """Cost comes from the logs alone: standard output leaves out delegated work, and has no usage after a failure."""

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], agent: Agent, session: Session) -> None:
        super().__init__(argv, environment, session, TOOLS)
        self._model = agent.model or ""
        self._logs = LogFolder(session.home / ".codex" / "sessions", _LOG_LINES)
        self._bill = Bill(agent.prices, self._model)
        self._step_reader = CodexSteps(self._steps)
        self._children: set[str] = set()
        self._tiers: dict[str, str] = {}
        self._thread = ""
        self._answered = False
        self._printed_tokens = 0
        self._logged_failure: Cause | None = None

    def hear(self, line: bytes) -> None:
        event = read(line, Event)
        match event.type:
            case "thread.started":
                self._thread = self._thread or event.thread_id
            case "item.started" | "item.completed" if event.item.type != "error":
                self._answered, self._retrying = True, None
            case "item.completed" if len(self._answered_by) < prices.MAX_MODELS:
                # Codex logs a request under the model that it asked for, so only this notice names another.
                if rerouted := re.match(r"model rerouted: \S+ -> (\S+)", event.item.message):
                    self._answered_by.add(name(rerouted[1]))
            case "error" if event.message.startswith("Reconnecting"):
                self._retrying = _failure(event)
            case "turn.failed":
                self._ended = _failure(event.error)
            case "turn.completed":
                self._ended, self._printed_tokens = endings.FINISHED, prices.total(_tokens(event.usage))

    def usage(self) -> Usage:
        for path, line in self._logs.news(Logged):
            self._read(path, line.type, line.payload)
            self._step_reader.note(line, delegated=path in self._children)
        return self._bill.so_far()

    def _read(self, path: str, kind: str, payload: Payload) -> None:
        match kind, payload.type:
            case "session_meta", _:
                self._version = self._version or payload.cli_version
                self._children |= {path} if payload.parent_thread_id else set()
            case "event_msg", "thread_settings_applied" if len(self._tiers) < prices.MAX_REQUESTS:
                self._tiers[path] = payload.thread_settings.get("service_tier", "")
            case "token_usage_record", _:
                # A forked thread's log may repeat its parent's lines, and a gateway may repeat a response's id.
                key = payload.thread_id, payload.response_id, payload.thread_token_usage.total_tokens
                tier = self._tiers.get(path, "")
                self._bill.add(key, Request(payload.model or self._model, _tokens(payload.usage), tier=tier))
            case "response_item", "web_search_call" if payload.action.type == "search":
                self._bill.add(payload.id or len(self._bill), Request(self._model, Tokens(), web_searches=1))
            # Standard output may leave such a command out.
            case "response_item", "function_call_output" if "\nOutput:\nbwrap: " in payload.output[:2000]:
                self._warnings.add("Codex's own sandbox could not run a command")
            case "event_msg", "task_complete" if payload.error:
                if path.endswith(f"{self._thread}.jsonl"):
                    self._logged_failure = _failure(payload.error)
                elif endings.is_outage(cause := _failure(payload.error)):
                    self._delegated_outage = cause

    def report(self, exit_code: int | None) -> Report:
        self.usage()
        bill = self._bill
        resumed = "resume" in self.argv  # Then the printed usage holds the earlier sessions too.
        whole = (bool(bill) or not self._answered) and (resumed or bill.tokens >= self._printed_tokens)
        # A program that was stopped as it started has a thread, and may have no log yet.
        begun = self._logs.found or not self._thread or exit_code is None
        complete = whole and begun and not self._logs.damaged
        self._steps.whole &= begun and not self._logs.damaged
        # The log names the kind of a failure, where standard output has only its message.
        cause = (
            self._ended if self._ended == endings.FINISHED else self._logged_failure or self._ended
        ) or self._retrying
        if answered := self._answered or bool(bill):
            self._answered_by.add(self._model)
        return self._report(cause, exit_code, bill, complete=complete, answered=answered, turns=len(bill))


def _tokens(used: Used) -> Tokens:
    read = min(used.cached_input_tokens, used.input_tokens)
    written = min(used.cache_write_input_tokens, used.input_tokens - read)
    return Tokens(used.input_tokens - read - written, written, read, used.output_tokens)


def _failure(error: Notice) -> Cause:
    if status := re.search(r"(?:unexpected status|last status:) ([1-5]\d\d)\b", error.message, re.ASCII):
        return endings.failed_request(int(status[1]), error.message)
    # Of a 400, Codex passes on the body alone.
    status_code = 400 if error.message.startswith("{") else 0
    return endings.failed_request(status_code, f"{error.codex_error_info} {error.message}")
