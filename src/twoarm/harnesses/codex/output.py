"""A Codex session's cost, ending and steps, from what it prints and what it logs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from twoarm.harnesses import endings, prices
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.logs import LogFolder, Steps
from twoarm.harnesses.prices import Request
from twoarm.harnesses.program import ProgramConversation
from twoarm.harnesses.protocol import Agent, Report, Session, StepKind, Tokens, Usage
from twoarm.harnesses.shapes import AsText, Count, Name, Prose, Shape, name, parse

TOOLS = {"exec_command": (StepKind.COMMAND, "cmd"), "view_image": (StepKind.READ, "path")}
_SKILL = re.compile(r"(?:^|/)skills/(?:.+/)?([^/]+)/SKILL\.md$")
_LOG_LINES = (
    rb'"(token_usage_record|session_meta|thread_settings_applied|task_complete|item_completed'
    rb'|(web_search|function|custom_tool)_call(_output)?)"'
)


class Used(Shape):
    input_tokens: Count
    cached_input_tokens: Count
    cache_write_input_tokens: Count
    output_tokens: Count
    total_tokens: Count


class Notice(Shape):
    type: Name
    message: str
    codex_error_info: str


class Event(Notice):
    thread_id: Name
    item: Notice
    error: Notice
    usage: Used


class CommandPart(Shape):
    type: Name
    path: str


class Item(Shape):
    type: Name
    id: str
    status: Name
    content: Prose
    command: list[str]
    parsed_cmd: list[CommandPart]
    aggregated_output: str
    changes: dict[str, Any]
    stdout: str
    stderr: str


class Action(Shape):
    type: Name
    query: str
    url: str


class Payload(Shape):
    type: Name
    id: Name
    cli_version: Name
    parent_thread_id: Name
    thread_settings: dict[str, AsText]
    thread_id: Name
    response_id: Name
    model: Name
    usage: Used
    thread_token_usage: Used
    action: Action
    item: Item
    call_id: str
    name: str
    namespace: str
    arguments: str
    input: str
    output: Prose
    error: Notice | None


class Logged(Shape):
    timestamp: Name
    type: Name
    payload: Payload


class CodexSteps:
    """Steps from its log. A call is logged as it is made, so one that never ends counts; its item then explains it."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._explained: set[str] = set()

    def note(self, line: Logged, *, delegated: bool) -> None:
        payload, at, steps = line.payload, line.timestamp, self._steps
        key = payload.call_id or payload.item.id
        match payload.type:
            case "item_completed" if explained := _explain(payload.item):
                kind, text, result = explained
                steps.add(key, kind, text, at, delegated=delegated)
                steps.finish(key, result, failed=payload.item.status in ("failed", "declined"))
                if steps.whole:
                    self._explained.add(key)
            case _ if key in self._explained:
                pass
            case "function_call":
                tool = f"{payload.namespace}__{payload.name}" if payload.namespace.startswith("mcp") else payload.name
                steps.call(key, tool, parse(payload.arguments), at, delegated=delegated)
            case "custom_tool_call":
                steps.call(key, payload.name, {"input": payload.input}, at, delegated=delegated)
            case "function_call_output" | "custom_tool_call_output":
                steps.finish(key, payload.output, failed=False)
            case "web_search_call":
                sought = payload.action.query or payload.action.url
                steps.add(payload.id or at, StepKind.TOOL, f"web_search {sought}", at, delegated=delegated)


def _explain(item: Item) -> tuple[StepKind, str, str] | None:
    """An item's kind, text and result. Codex reads files with commands, and marks those that do no more."""
    match item.type:
        case "AgentMessage":
            return StepKind.MESSAGE, item.content, ""
        case "FileChange":
            return StepKind.EDIT, "\n".join(item.changes), item.stdout + item.stderr
        case "CommandExecution" if {part.type for part in item.parsed_cmd} == {"read"}:
            paths = [part.path for part in item.parsed_cmd]
            if skills := [match[1] for path in paths if (match := _SKILL.search(path[-1000:]))]:
                return StepKind.SKILL, "\n".join(skills), item.aggregated_output
            return StepKind.READ, "\n".join(paths), item.aggregated_output
        case "CommandExecution":
            return StepKind.COMMAND, "".join(item.command[-1:]), item.aggregated_output
    return None


class CodexConversation(ProgramConversation):
    """A session. Its output leaves out delegated work, and has no usage after a failure, so its logs give the cost."""

    tools = TOOLS

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], agent: Agent, session: Session) -> None:
        super().__init__(argv, environment, agent, session)
        self._logs = LogFolder(session.home / ".codex" / "sessions", _LOG_LINES)
        self._step_reader = CodexSteps(self._steps)
        self._tiers: dict[str, str] = {}
        self._thread = ""
        self._answered = False
        self._printed_tokens = 0
        self._logged_failure: Cause | None = None

    def hear(self, line: bytes) -> None:
        event = Event.read(line)
        match event.type:
            case "thread.started":
                self._thread = self._thread or event.thread_id
            case "item.started" | "item.completed" if event.item.type != "error":
                self._answered, self._retrying = True, None
            # Codex logs a request under the model that it asked for, so only this notice names another.
            case "item.completed" if rerouted := re.match(r"model rerouted: \S+ -> (\S+)", event.item.message):
                self._note_answer(name(rerouted[1]))
            case "error" if event.message.startswith("Reconnecting"):
                self._retrying = _failure(event)
            case "turn.failed":
                self._ended = _failure(event.error)
            case "turn.completed":
                self._ended, self._printed_tokens = endings.FINISHED, prices.total(_tokens(event.usage))

    def usage(self) -> Usage:
        for path, document in self._logs.new_lines():
            line = Logged(document)
            self._read(path, line.type, line.payload)
            self._step_reader.note(line, delegated=path in self._delegated_logs)
        return self._bill.so_far()

    def _read(self, path: str, kind: str, payload: Payload) -> None:
        match kind, payload.type:
            case "session_meta", _:
                self._version = self._version or payload.cli_version
                self._delegated_logs |= {path} if payload.parent_thread_id else set()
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
                else:
                    self._note_delegated(_failure(payload.error))

    def report(self, exit_code: int | None) -> Report:
        self.usage()
        bill = self._bill
        resumed = "resume" in self.argv  # Then the printed usage holds the earlier sessions too.
        whole = (bool(bill) or not self._answered) and (resumed or bill.tokens >= self._printed_tokens)
        # A program that was stopped as it started has a thread, and may have no log yet.
        begun = self._logs.has_grown or not self._thread or exit_code is None
        complete = whole and begun and not self._logs.damaged
        self._steps.whole &= begun and not self._logs.damaged
        # The log names the kind of a failure, where standard output has only its message.
        cause = (
            self._ended if self._ended == endings.FINISHED else self._logged_failure or self._ended or self._retrying
        )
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
