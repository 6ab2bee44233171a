"""A Claude Code session's cost, ending and steps, from what it prints and what it logs."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from twoarm.harnesses import endings, prices
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.logs import LogFolder
from twoarm.harnesses.prices import Bill, Request
from twoarm.harnesses.program import ProgramConversation
from twoarm.harnesses.protocol import Agent, Ending, Report, Session, StepKind, Tokens, Usage
from twoarm.harnesses.shapes import Amount, AsText, Count, Name, Prose, Shape, name

TOOLS = {
    "Bash": (StepKind.COMMAND, "command"),
    "Monitor": (StepKind.COMMAND, "command"),
    "Read": (StepKind.READ, "file_path"),
    "Edit": (StepKind.EDIT, "file_path"),
    "Write": (StepKind.EDIT, "file_path"),
    "NotebookEdit": (StepKind.EDIT, "notebook_path"),
    "Skill": (StepKind.SKILL, "skill"),
}


class Used(Shape):
    """The usage of one message, or of one model."""

    input_tokens: Count
    cache_creation_input_tokens: Count
    cache_read_input_tokens: Count
    output_tokens: Count
    cache_creation: dict[str, Count]
    server_tool_use: dict[str, Count]
    speed: Name
    cost_basis: Name
    cost_usd: Amount | None

    @property
    def tokens(self) -> Tokens:
        return Tokens(
            self.input_tokens, self.cache_creation_input_tokens, self.cache_read_input_tokens, self.output_tokens
        )


class Block(Shape):
    type: Name
    text: str
    id: str
    name: str
    input: dict[str, Any]
    tool_use_id: str
    content: Prose
    is_error: bool


class Message(Shape):
    content: list[Block]
    id: Name
    model: Name
    usage: Used


class Server(Shape):
    status: Name


class Event(Shape):
    """A line of its output, or of a transcript."""

    type: Name
    uuid: Name
    timestamp: Name
    message: Message
    is_api_error_message: bool
    error: str
    api_error: str
    api_error_type: str
    api_error_status: Count
    api_error_params: dict[str, AsText]
    requested_model: Name
    is_sidechain: bool
    subtype: Name
    parent_tool_use_id: Name
    # system
    claude_code_version: Name
    model: Name
    mcp_servers: list[Server]
    plugin_errors: list[Any]
    exit_code: Count
    decision_reason_type: Name
    error_status: Count
    # result
    is_error: bool | None
    num_turns: Count
    terminal_reason: Name
    result: str
    model_usage_since_last_result: dict[str, Used] | None
    model_usage: dict[str, Used]


class ClaudeConversation(ProgramConversation):
    """A session. Its `result` event has the whole cost but comes last, if at all; its transcripts are live, but leave
    out side requests such as compaction."""

    tools = TOOLS

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], agent: Agent, session: Session) -> None:
        super().__init__(argv, environment, agent, session)
        # Without this mark it would run a leading `/name`, and read in each `@path`.
        message = {"type": "user", "message": {"role": "user", "content": session.prompt}, "text_not_typed": True}
        self.stdin = json.dumps(message).encode() + b"\n"
        self._model = plain(agent.model)
        self._prices = {**{plain(model): price for model, price in agent.prices.items()}, **agent.prices}
        self._transcripts = LogFolder(session.home / ".claude" / "projects", rb'"(usage|tool_result)"')
        self._bill, self._results = Bill(self._prices, self._model), Bill(self._prices, self._model)
        self._result_count = self._turns = 0
        self._guessed = self._compacted = False
        self._failure: Cause | None = None
        self._calls: dict[str, tuple[str, int]] = {}  # the latest step with each id, which a gateway may repeat
        self._logged: dict[str, bool] = {}  # whether each message's usage came from a transcript

    def hear(self, line: bytes) -> None:
        event = Event.read(line)
        self._warnings.update(_warnings(event))
        self._note_steps(event, delegated=bool(event.parent_tool_use_id))
        match event.type, event.subtype:
            case "system", "init":
                self._version = event.claude_code_version
                if self._model in self._prices:  # An alias's price is that of the model that it stands for.
                    self._prices.setdefault(plain(event.model), self._prices[self._model])
            case "system", "compact_boundary":
                self._compacted = True
            case "system", "api_retry":
                self._retrying = endings.failed_request(event.error_status, event.error)
            case "assistant", _ if event.is_api_error_message or event.error:
                self._retrying = None
                if not event.parent_tool_use_id:
                    self._failure = _failure(event)
                # Here a delegated failure lacks its status. The transcript has it, but may lag.
                elif (cause := _failure(event)) in (endings.RATE_LIMIT, endings.QUOTA):
                    self._delegated_outage = cause
            case "assistant", _:
                self._retrying = None
                self._count_message(event, logged=False)
                if not event.parent_tool_use_id:
                    self._failure = self._ended = None
                    self._note_answer(event.message.model)
            case "result", _:
                self._hear_result(event)

    def _note_steps(self, entry: Event, *, delegated: bool) -> None:
        """Take steps from both sources: the output lacks some delegated work, and a kill can cut a transcript."""
        for index, block in enumerate(entry.message.content):
            key = entry.uuid, index
            match entry.type, block.type:
                case "assistant", "text" if not entry.is_api_error_message:
                    self._steps.add(key, StepKind.MESSAGE, block.text, entry.timestamp, delegated=delegated)
                case "assistant", "tool_use" if self._steps.whole:
                    self._calls[block.id] = key
                    self._steps.call(key, block.name, block.input, entry.timestamp, delegated=delegated)
                case "user", "tool_result":
                    self._steps.finish(self._calls.get(block.tool_use_id), block.content, failed=block.is_error)

    def _hear_result(self, event: Event) -> None:
        self._turns += event.num_turns
        if event.subtype == "error_max_budget_usd":
            self._ended = endings.AT_CAP
        elif event.subtype == "error_max_turns":
            self._ended = Cause(Ending.FAILED, "the session reached its limit of turns")
        elif event.is_error is False:
            # A retry that brought an empty answer is followed by no `assistant` event.
            self._ended, self._retrying = endings.FINISHED, None
        elif event.terminal_reason == "api_error":
            self._ended = self._failure or endings.failed_request(event.api_error_status, event.result)
        else:
            self._ended = self._failure
        # `modelUsage` is cumulative, and after --continue it holds the earlier sessions too.
        new = event.model_usage_since_last_result
        self._result_count += new is not None
        for model, used in (event.model_usage if new is None else new).items():
            listed = used.cost_basis != "unknown" and used.cost_usd is not None
            self._guessed |= not listed and plain(model) not in self._prices
            # Twelve places drop the float's noise, which could tip a half micro-dollar either way.
            usd = Decimal(f"{used.cost_usd:.12f}") if listed else None
            self._results.add((self._result_count, name(model)), Request(plain(model), used.tokens, reported_usd=usd))

    def _count_message(self, event: Event, *, logged: bool) -> None:
        used, key = event.message.usage, event.message.id
        if prices.total(tokens := used.tokens):
            request = Request(
                plain(event.requested_model or event.message.model),
                tokens,
                hour_cache_writes=used.cache_creation.get("ephemeral_1h_input_tokens", 0),
                web_searches=used.server_tool_use.get("web_search_requests", 0),
                tier="fast" if used.speed == "fast" else "",
            )
            self._bill.add(key, request)
            if not self._bill.overflowed:
                self._logged[key] = logged or self._logged.get(key, False)

    def usage(self) -> Usage:
        for _, line in self._transcripts.new_lines():
            entry = Event(line)
            self._note_steps(entry, delegated=entry.is_sidechain)
            if entry.type == "assistant":
                self._count_message(entry, logged=True)
                if entry.is_sidechain and entry.is_api_error_message:
                    self._note_delegated(_failure(entry))
        return self._fullest().so_far()

    def _fullest(self) -> Bill:
        live, results = self._bill, self._results
        # In place of a guess, the list's price is applied to each request rather than to their sum.
        if not results or (self._guessed and live.tokens >= results.tokens):
            return live
        dearer = live.unpriced_model or (live.so_far().cost_microusd or 0) > (results.so_far().cost_microusd or 0)
        return live if live.tokens > results.tokens and dearer else results

    def report(self, exit_code: int | None) -> Report:
        self.usage()
        bill, cause = self._fullest(), self._retrying or self._ended or self._failure
        # Standard output has only placeholders for the output tokens.
        logged = not self._transcripts.damaged and all(self._logged.values())
        complete = bill is self._results or (logged and not self._compacted)
        if cause == endings.FINISHED and exit_code is None and bill:
            cause = Cause(Ending.FINISHED, "it had ended its turn, and was waiting for work in the background")
        self._steps.whole &= not self._transcripts.damaged
        turns = self._turns or len(self._bill)
        return self._report(cause, exit_code, bill, complete=complete, answered=bool(bill), turns=turns)


def _failure(entry: Event) -> Cause:
    words = entry.api_error_params.get("server_message") or " ".join(block.text for block in entry.message.content)
    cause = endings.failed_request(
        entry.api_error_status, f"{entry.error} {entry.api_error} {entry.api_error_type} {words}"
    )
    # No request failed: the program itself gave up on the model's answers, as after a refusal.
    gave_up = entry.error == "invalid_request" and not entry.api_error_status and not entry.api_error_type
    return endings.REFUSED if gave_up and cause == endings.CONNECTION else cause


def _warnings(event: Event) -> Iterator[str]:
    """Faults after which the session goes on, and can end in `success`."""
    match event.type, event.subtype:
        case "system", "init":
            if any(server.status in ("failed", "pending", "needs-auth") for server in event.mcp_servers):
                yield endings.NO_MCP_SERVER
            if event.plugin_errors:
                yield "a plugin did not load"
        case "system", "hook_response" if event.exit_code in (126, 127):
            yield "a hook's command was not found or could not be run"
        # These others are an arm's own denials.
        case "system", "permission_denied" if event.decision_reason_type not in ("rule", "hook", "subcommandResults"):
            yield "a tool call that needed a person's approval was denied"


def plain(model: str | None) -> str:
    """The model's name without a suffix such as `[1m]`, which picks a context window."""
    return re.sub(r"\[\w+\]$", "", name(model)) or "unknown"
