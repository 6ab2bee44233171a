"""A Gemini CLI session's cost, ending and steps, from what it prints and what it logs."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from itertools import islice, product
from os.path import commonprefix
from typing import Any

from twoarm.core.files import ends_of
from twoarm.harnesses import endings, prices
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.logs import LogFolder
from twoarm.harnesses.prices import Request
from twoarm.harnesses.program import ProgramConversation
from twoarm.harnesses.protocol import Agent, Ending, Report, Session, StepKind, Tokens, Usage
from twoarm.harnesses.shapes import AsText, Count, Name, Prose, Shape, name

DEBUG_LOG = "debug.log"
TOOLS = {
    "run_shell_command": (StepKind.COMMAND, "command"),
    "read_file": (StepKind.READ, "file_path"),
    "replace": (StepKind.EDIT, "file_path"),
    "write_file": (StepKind.EDIT, "file_path"),
    "activate_skill": (StepKind.SKILL, "name"),
}
_RETRY = re.compile(r"^\[(\S+)\] \[WARN\] Attempt \d+ failed(.*)", re.MULTILINE)
_WARNINGS = {
    r"^\[\S+\] .{0,40}Error (during discovery|connecting|discovering).{0,40}MCP": endings.NO_MCP_SERVER,
    r"^\[\S+\] \[WARN\] Hook execution for Session\w+: \d+ succeeded, [1-9]": "a hook failed",
}


class Totals(Shape):
    input_tokens: Count
    cached: Count
    total_tokens: Count


class Stats(Shape):
    models: dict[str, Totals]


class Event(Shape):
    type: Name
    timestamp: Name
    role: Name
    status: Name
    message: str
    error: dict[str, AsText]
    stats: Stats


class Used(Shape):
    input: Count
    cached: Count
    output: Count
    thoughts: Count
    tool: Count


class Response(Shape):
    response: dict[str, AsText]


class Result(Shape):
    function_response: Response


class Call(Shape):
    name: str
    args: dict[str, Any]
    status: Name
    result: list[Result]


class Logged(Shape):
    """A message, which is logged again whenever it changes, or the first line of a log."""

    kind: Name
    type: Name
    id: Name
    timestamp: Name
    content: Prose
    model: Name
    tokens: Used
    tool_calls: list[Call]


class GeminiConversation(ProgramConversation):
    """A session. Its logs have each request as it is answered, but only its last event has side requests."""

    tools = TOOLS

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], agent: Agent, session: Session) -> None:
        super().__init__(argv, environment, agent, session)
        self._prices, self._debug_log = agent.prices, session.folder / DEBUG_LOG
        self._logs = LogFolder(session.home / ".gemini" / "tmp", rb'"type": ?"gemini"|"kind": ?"subagent"')
        self._result: Event | None = None
        self._answered_at = self._notice = ""

    def hear(self, line: bytes) -> None:
        event = Event.read(line)
        if event.type == "tool_use" or (event.type, event.role) == ("message", "assistant"):
            self._answered_at = max(self._answered_at, event.timestamp)
        elif event.type == "error":
            self._notice = event.message
        elif event.type == "result":
            self._result = event

    def usage(self) -> Usage:
        for path, document in self._logs.new_lines():
            if (line := Logged(document)).kind == "subagent":
                self._delegated_logs.add(path)
            elif line.type == "gemini":
                self._read(line, delegated=path in self._delegated_logs)
        return self._bill.so_far()

    def _read(self, line: Logged, *, delegated: bool) -> None:
        used, model = line.tokens, line.model or self._model
        if prices.total(tokens := _tokens(used.input + used.tool, used.cached, used.output + used.thoughts)):
            searches = sum(call.name == "google_web_search" for call in line.tool_calls)
            self._bill.add(line.id, Request(model, tokens, web_searches=searches))
            self._answered_at = max(self._answered_at, line.timestamp)
            if not delegated:
                self._note_answer(model)
        self._steps.add(line.id, StepKind.MESSAGE, line.content, line.timestamp, delegated=delegated)
        for index, call in enumerate(line.tool_calls):
            self._steps.call((line.id, index), call.name, call.args, line.timestamp, delegated=delegated)
            output = _output_of(call)
            exited = call.name == "run_shell_command" and bool(re.search(r"^Exit Code: [1-9]", output, re.MULTILINE))
            self._steps.finish((line.id, index), output, failed=exited or call.status in ("error", "cancelled"))
            # A subagent also fails for reasons of its own, which name no status and no connection.
            lost = re.match(
                r"""Subagent '.*' failed\. Error: (.*("code": ?\d{3}|fetch failed).*)""", output[:4000], re.S
            )
            if call.name == "invoke_agent" and lost:
                self._note_delegated(_failure(lost[1]))

    def _priced_as(self, model: str) -> str:
        """The name under which to price a model: a numbered version has the price that the suite gives its model."""
        unnumbered = re.sub(r"(-\d+)+$", "", model)
        return unnumbered if model not in self._prices and unnumbered in self._prices else model

    def report(self, exit_code: int | None) -> Report:
        logged, turns = self.usage().tokens_by_model, len(self._bill)
        unlogged, answered_as = _matched(self._result.stats.models if self._result else {}, logged)
        self._answered_by = {name(each) for asked in self._answered_by for each in answered_as[asked] or {asked}}
        for model, rest in unlogged.items():
            if prices.total(rest):
                self._bill.add(("rest", model), Request(self._priced_as(name(model)) or self._model, rest))
        debug_log = ends_of(self._debug_log)
        self._warnings |= {warning for sign, warning in _WARNINGS.items() if re.search(sign, debug_log, re.MULTILINE)}
        retries = [_failure(error) for at, error in _RETRY.findall(debug_log)[-1:] if at > self._answered_at]
        cause = self._ending(exit_code) or next(iter(retries), None)
        answered = bool(self._bill or self._answered_at)
        self._steps.whole &= not self._logs.damaged and (bool(turns) or not answered)
        complete = (self._result is not None or self._steps.whole) and (bool(self._bill) or not answered)
        return self._report(cause, exit_code, self._bill, complete=complete, answered=answered, turns=turns)

    def _ending(self, exit_code: int | None) -> Cause | None:
        if self._result is None:
            return None
        kind, message = self._result.error.get("type", ""), self._result.error.get("message", "")
        if "Cancel" in kind:
            return None
        if kind == "FatalTurnLimitedError" or self._notice.startswith("Maximum session turns"):
            return Cause(Ending.FAILED, "the session reached its limit of turns")
        if self._notice.startswith("Loop detected"):
            return Cause(Ending.FAILED, "the program stopped the model in a loop")
        if self._result.status == "success":
            return endings.FINISHED
        if not message or kind == "INVALID_STREAM":
            return endings.REFUSED
        # It exits with the HTTP status, of which an exit code keeps the low byte.
        return _failure(message, exit_code + 256 if exit_code and exit_code >= 400 - 256 else 0)


def _matched(
    totals: Mapping[str, Totals], logged: Mapping[str, Tokens]
) -> tuple[dict[str, Tokens], defaultdict[str, set[str]]]:
    """What the totals hold beyond the logs, and the names that each logged model has in the totals.

    The logs name the model that was asked for, and the totals the one that answered.
    """
    # Thinking is in the total alone.
    rest = {
        model: _tokens(used.input_tokens, used.cached, max(0, used.total_tokens - used.input_tokens))
        for model, used in islice(totals.items(), prices.MAX_MODELS + 1)
    }
    left, answered_as = dict(logged), defaultdict(set)

    def distance(pair: tuple[str, str]) -> tuple[bool, bool, int]:
        asked, answered = pair
        return asked != answered, _less(left[asked], rest[answered]) != Tokens(), -len(commonprefix(pair))  # noqa: RUF071

    for asked, answered in sorted(product(left, rest), key=distance):
        if (still := _less(left[asked], rest[answered])) != left[asked]:
            answered_as[asked].add(answered)
            left[asked], rest[answered] = still, _less(rest[answered], left[asked])
    return rest, answered_as


def _less(tokens: Tokens, taken: Tokens) -> Tokens:
    return Tokens(*(max(0, have - gone) for have, gone in zip(astuple(tokens), astuple(taken), strict=True)))


def _tokens(prompt: int, cached: int, output: int) -> Tokens:
    return Tokens(max(0, prompt - cached), 0, min(cached, prompt), output)


def _output_of(call: Call) -> str:
    responses = (result.function_response.response for result in call.result)
    output = "\n".join(response.get("output") or response.get("error", "") for response in responses)
    return re.sub(r"</?untrusted_context>\n?", "", output)


def _failure(message: str, status: int = 0) -> Cause:
    named = re.search(r"""(?:status|"code\\?":) ?([45]\d\d)\b""", message[:4000])
    return endings.failed_request(status or (int(named[1]) if named else 0), message)
