"""A Claude Code session's cost, ending and steps, from what it prints and what it logs."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from msgspec import Struct, field

from twoarm.harnesses import endings, prices
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.lenient_json import Amount, Argument, Count, Flag, Given, Name, Prose, Text, name, read
from twoarm.harnesses.logs import LogFolder
from twoarm.harnesses.prices import Bill, Request
from twoarm.harnesses.program import ProgramConversation
from twoarm.harnesses.protocol import Agent, Ending, Report, Session, StepKind, Tokens, Usage

_TOOLS = {
    "Bash": (StepKind.COMMAND, "command"),
    "Monitor": (StepKind.COMMAND, "command"),
    "Read": (StepKind.READ, "file_path"),
    "Edit": (StepKind.EDIT, "file_path"),
    "Write": (StepKind.EDIT, "file_path"),
    "NotebookEdit": (StepKind.EDIT, "notebook_path"),
    "Skill": (StepKind.SKILL, "skill"),
}


class MessageUsage(Struct):
    input_tokens: Count
    cache_creation_input_tokens: Count
    cache_read_input_tokens: Count
    output_tokens: Count
    cache_creation: dict[str, Count]
    server_tool_use: dict[str, Count]
    speed: Name


class Block(Struct):
    type: Name
    text: Text
    id: Text
    name: Text
    input: dict[str, Argument]
    tool_use_id: Text
    content: Prose
    is_error: Given


class Message(Struct):
    content: list[Block]
    id: Name
    model: Name
    usage: MessageUsage


class ModelUsage(Struct, rename="camel"):
    input_tokens: Count
    cache_creation_input_tokens: Count
    cache_read_input_tokens: Count
    output_tokens: Count
    cost_basis: Name
    cost_usd: Amount = field(name="costUSD")


class Server(Struct):
    status: Name


class Entry(Struct):
    """What an event and a line of a transcript have in common. The two spell some keys differently."""

    type: Name
    uuid: Name
    timestamp: Name
    message: Message
    is_api_error_message: Given
    error: Text
    api_error: Text
    api_error_type: Text
    api_error_status: Count
    api_error_params: dict[str, Text]
    requested_model: Name = field(name="requestedModel")


class Logged(Entry, rename="camel"):
    is_sidechain: Given
    is_api_error_message: Given
    api_error: Text
    api_error_type: Text
    api_error_status: Count
    api_error_params: dict[str, Text]


class Event(Entry):
    subtype: Name
    parent_tool_use_id: Name
    # system
    claude_code_version: Name
    model: Name
    mcp_servers: list[Server]
    plugin_errors: Given
    exit_code: Count
    decision_reason_type: Name
    error_status: Count
    # result
    is_error: Flag
    num_turns: Count
    terminal_reason: Name
    result: Text
    model_usage_since_last_result: dict[str, ModelUsage] | None
    usage_in_all: dict[str, ModelUsage] = field(name="modelUsage")


class ClaudeConversation(ProgramConversation):
    """Cost has two sources. The `result` event is whole but comes last, if at all; the transcripts are live, but
    leave out side requests such as compaction."""

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], agent: Agent, session: Session) -> None:
        super().__init__(argv, environment, session, _TOOLS)
        # Without this mark it would run a leading `/name`, and read in each `@path`.
        message = {"type": "user", "message": {"role": "user", "content": session.prompt}, "text_not_typed": True}
        self.stdin = json.dumps(message).encode() + b"\n"
        self._model = plain(agent.model)
        self._prices = {**{plain(model): price for model, price in agent.prices.items()}, **agent.prices}
        self._transcripts = LogFolder(session.home / ".claude" / "projects", rb'"(usage|tool_result)"')
        self._live, self._results = Bill(self._prices, self._model), Bill(self._prices, self._model)
        self._result_count = self._turns = 0
        self._guessed = self._compacted = False
        self._failure: Cause | None = None
        self._calls: dict[str, tuple[str, int]] = {}  # the latest step with each id, which a gateway may repeat
        self._logged: dict[str, bool] = {}  # whether each message's usage came from a transcript

    def hear(self, line: bytes) -> None:
        event = read(line, Event)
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
                    if len(self._answered_by) < prices.MAX_MODELS:
                        self._answered_by.add(event.message.model)
            case "result", _:
                self._hear_result(event)

    def _note_steps(self, entry: Entry, *, delegated: bool) -> None:
        """Standard output leaves out some delegated work, and a kill can cut the transcripts short."""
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
            self._ended = Cause(Ending.CAP, "the session reached its cap")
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
        for model, used in (event.usage_in_all if new is None else new).items():
            listed = used.cost_basis != "unknown" and used.cost_usd is not None
            self._guessed |= not listed and plain(model) not in self._prices
            # Twelve places drop the float's noise, which could tip a half micro-dollar either way.
            usd = Decimal(f"{used.cost_usd:.12f}") if listed else None
            self._results.add((self._result_count, name(model)), Request(plain(model), _tokens(used), reported_usd=usd))

    def _count_message(self, event: Entry, *, logged: bool) -> None:
        used, key = event.message.usage, event.message.id
        if prices.total(tokens := _tokens(used)):
            request = Request(
                plain(event.requested_model or event.message.model),
                tokens,
                hour_cache_writes=used.cache_creation.get("ephemeral_1h_input_tokens", 0),
                web_searches=used.server_tool_use.get("web_search_requests", 0),
                tier="fast" if used.speed == "fast" else "",
            )
            self._live.add(key, request)
            if not self._live.overflowed:
                self._logged[key] = logged or self._logged.get(key, False)

    def usage(self) -> Usage:
        for _, entry in self._transcripts.news(Logged):
            self._note_steps(entry, delegated=entry.is_sidechain)
            if entry.type == "assistant":
                self._count_message(entry, logged=True)
                if entry.is_sidechain and entry.is_api_error_message and endings.is_outage(cause := _failure(entry)):
                    self._delegated_outage = cause
        return self._fullest().so_far()

    def _fullest(self) -> Bill:
        live, results = self._live, self._results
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
        turns = self._turns or len(self._live)
        return self._report(cause, exit_code, bill, complete=complete, answered=bool(bill), turns=turns)


def _failure(entry: Entry) -> Cause:
    said = entry.api_error_params.get("server_message") or " ".join(block.text for block in entry.message.content)
    cause = endings.failed_request(
        entry.api_error_status, f"{entry.error} {entry.api_error} {entry.api_error_type} {said}"
    )
    # No request failed: the program itself gave up on the model's answers, as after a refusal.
    gave_up = entry.error == "invalid_request" and not entry.api_error_status and not entry.api_error_type
    return endings.REFUSED if gave_up and cause == endings.CONNECTION else cause


def _tokens(used: MessageUsage | ModelUsage) -> Tokens:
    return Tokens(used.input_tokens, used.cache_creation_input_tokens, used.cache_read_input_tokens, used.output_tokens)


def _warnings(event: Event) -> Iterator[str]:
    """After each of these the session goes on, and can end in `success`."""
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
    """Without a suffix such as `[1m]`, which picks a context window and is no part of the model's name."""
    return re.sub(r"\[\w+\]$", "", name(model)) or "unknown"
