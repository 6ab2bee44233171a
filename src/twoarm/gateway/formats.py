"""The four APIs that the gateway speaks: which paths are whose, what a request asks, and what an answer holds."""

import json
import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec
from genai_prices.data import providers

from twoarm.harnesses import endings
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.logs import MAX_STEPS, MAX_TEXT_LENGTH
from twoarm.harnesses.prices import Request
from twoarm.harnesses.protocol import Tokens
from twoarm.harnesses.shapes import AsText, Count, Name, Shape, name

# No path that matches these can hold an escape, or a segment that leads upwards.
_MODEL = r"\w[\w.@-]*"
_PREFIX = r"(/v\d\w*)?((/projects/[\w-]+/locations/[\w-]+)?/publishers/google)?"
_FREE = {
    "GET": rf"/models(/{_MODEL})?",
    "POST": rf"/messages/count_tokens|/responses/input_tokens|/models/{_MODEL}:countTokens",
}
_PROVIDER_TOOL = re.compile(r"web_?(search|fetch)|google_?search|url_?context|^mcp(_toolset)?$", re.IGNORECASE)
# A file that is named by its URL is fetched by the provider.
_FILE_BY_URL = re.compile(rb'"(?:file_?[uU]r[li]"\s*:\s*"http|source"\s*:\s*\{[^{}]{0,2000}?"type"\s*:\s*"url")')
# For a request that sets no limit on its answer.
_USUAL_OUTPUT_LIMIT = 32_000
_PROVIDERS = {provider.id: provider for provider in providers}
# Most of a stream's lines, which need not be read.
MERE_TEXT = re.compile(
    rb'data: ?\{"type": ?"(response\.\w+\.delta"|content_block_delta".{0,40}"(text|thinking)_delta")'
)


class _Call(Shape):
    """A call of a tool in any of the APIs, or a piece of one."""

    type: str
    id: str
    call_id: str
    name: str
    arguments: AsText
    input: AsText
    args: AsText
    partial_json: str


class Answer:
    """What the events of one answer have shown so far. An answer that is not streamed is one event."""

    path: ClassVar[str]
    # Where genai-prices has the way to read its usage: the provider, the API's flavour, and the key.
    extractor: ClassVar[tuple[str, str, str]]

    def __init__(self) -> None:
        self.model = ""
        self.calls: dict[Hashable, tuple[str, str]] = {}  # each tool's name and arguments
        self.error: Cause | None = None
        self.begun = self.finished = self.has_final_usage = False
        # A rough count of its output, in case no usage comes.
        self.guessed_tokens = 0
        self._usage: dict[str, Any] = {}
        self._searches: set[str] = set()
        self._tier = ""

    def take(self, document: object) -> bool:
        """Read one event, and return whether it had usage."""
        before = self._usage
        if isinstance(document, dict) and (document.get("error") or document.get("type") == "error"):
            self._fail(document.get("error") or document)
        else:
            self._read(document)
        return self._usage is not before

    def _read(self, document: object) -> None:
        raise NotImplementedError

    def _fail(self, error: object) -> None:
        code = error.get("code") if isinstance(error, dict) else None
        self.error = endings.failed_request(code if isinstance(code, int) else 200, AsText(error))

    def _note(self, model: str, usage: dict[str, Any], *, final: bool) -> None:
        self.model = model or self.model
        if usage:
            # A later event may leave out, or give as null, what an earlier one counted.
            self._usage = usage | {key: value for key, value in self._usage.items() if not usage.get(key)}
            self.has_final_usage |= final

    def _call(self, key: Hashable, tool: str, more_arguments: str) -> None:
        known, arguments = self.calls.get(key, (tool, ""))
        if known and len(self.calls) <= MAX_STEPS:
            self.calls[key] = known[:200], (arguments + more_arguments)[: 2 * MAX_TEXT_LENGTH]

    def request(self, model: str) -> Request | None:
        """Its usage so far, to be priced as this model's. None if that cannot be read."""
        provider, flavour, key = self.extractor
        try:
            usage = vars(_PROVIDERS[provider].extract_usage({key: self._usage}, api_flavor=flavour)[1])
        except ValueError:
            return None
        kinds = "input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens"
        whole, written, read, output, hour, searches = (
            min(int(usage.get(kind, 0)), 10**10) for kind in (*kinds, "cache_write_1h_tokens", "web_searches")
        )
        tokens = Tokens(max(0, whole - written - read), written, read, output)
        return Request(model, tokens, hour, searches or len(self._searches), self._tier)


class _Message(Shape):
    model: Name
    usage: dict[str, Any]
    content: list[_Call]


class _MessagesEvent(_Message):
    type: str
    index: Count
    message: _Message
    content_block: _Call
    delta: _Call


class Messages(Answer):
    """Anthropic's. A stream has the input's usage in its first event, and the output's in `message_delta`."""

    path, extractor = r"/messages", ("anthropic", "default", "usage")

    def _read(self, document: object) -> None:
        event = _MessagesEvent(document)
        self.begun |= event.type != "ping"
        self.finished |= (final := event.type in ("message", "message_delta"))
        self._note(event.model or event.message.model, event.usage or event.message.usage, final=final)
        self._tier = "fast" if self._usage.get("speed") == "fast" else ""
        for index, block in (*enumerate(event.content), (event.index, event.content_block)):
            if block.type in ("tool_use", "server_tool_use"):
                self._call(index, block.name, block.input.removeprefix("{}"))
        self._call(event.index, "", event.delta.partial_json)


class _Response(Shape):
    model: Name
    usage: dict[str, Any]
    service_tier: Name
    output: list[_Call]
    error: dict[str, Any]


class _ResponsesEvent(_Response):
    type: str
    item: _Call
    response: _Response


class Responses(Answer):
    """OpenAI's Responses. Only the last event has usage, and one that fails at once has generated nothing."""

    path, extractor = r"/responses(/compact)?", ("openai", "responses", "usage")

    def _read(self, document: object) -> None:
        event = _ResponsesEvent(document)
        response, stage = event.response if event.type else event, event.type.removeprefix("response.")
        self.begun |= stage not in ("created", "queued", "in_progress", "failed", "keepalive")
        self.finished |= (final := stage in ("", "completed", "incomplete", "failed"))
        self._note(response.model, response.usage, final=final)
        self._tier = response.service_tier or self._tier
        if response.error:
            self._fail(response.error)
        for item in [event.item] if stage == "output_item.done" else response.output * final:
            if item.type.endswith("_call") and (key := item.call_id or item.id) not in self.calls:
                self._call(key, item.name or item.type, item.arguments or item.input)
                self._searches |= {key} if item.type == "web_search_call" else set()


class _ToolCall(Shape):
    index: Count | None
    function: _Call


class _Delta(Shape):
    tool_calls: list[_ToolCall]


class _Choice(Shape):
    index: Count
    delta: _Delta
    message: _Delta | None
    finish_reason: str


class _ChatEvent(_Response):
    choices: list[_Choice]


class ChatCompletions(Answer):
    """OpenAI's Chat Completions. A stream has usage only if the request asks for it."""

    path, extractor = r"/chat/completions", ("openai", "chat", "usage")

    def _read(self, document: object) -> None:
        event, self.begun = _ChatEvent(document), True
        for choice in event.choices:
            self.finished |= bool(choice.finish_reason or choice.message)
            for place, call in enumerate((choice.message or choice.delta).tool_calls):
                key = choice.index, place if call.index is None else call.index
                self._call(key, call.function.name, call.function.arguments)
        self._note(event.model, event.usage, final=self.finished or not event.choices)
        self._tier = event.service_tier or self._tier


class _Part(Shape):
    function_call: _Call


class _Content(Shape):
    parts: list[_Part]


class _Candidate(Shape):
    content: _Content
    finish_reason: str
    grounding_metadata: dict[str, Any]


class _GeminiEvent(Shape):
    candidates: list[_Candidate]
    prompt_feedback: dict[str, Any]
    usage_metadata: dict[str, Any]
    model_version: Name


class GenerateContent(Answer):
    """Gemini's. Every event may have the usage so far."""

    path = rf"/models/(?P<model>{_MODEL}):(streamG|g)enerateContent"
    extractor = "google", "default", "usageMetadata"

    def _read(self, document: object) -> None:
        event, self.begun = _GeminiEvent(document), True
        self.finished |= "blockReason" in event.prompt_feedback
        for candidate in event.candidates:
            self.finished |= bool(candidate.finish_reason)
            self._searches |= {"search"} if candidate.grounding_metadata.get("webSearchQueries") else set()
            for part in candidate.content.parts:
                self._call(len(self.calls), part.function_call.name, part.function_call.args)
        self._note(event.model_version, event.usage_metadata, final=self.finished)


@dataclass(frozen=True)
class Asked:
    """A request that is to be paid for. With `adds_usage`, its `body` now asks for usage that the agent did not."""

    api: type[Answer]
    model: str
    body: bytes
    has_provider_tool: bool
    adds_usage: bool
    output_limit: int


class _Body(msgspec.Struct):
    """The keys that matter here. The rest, which is nearly all of a request, is skipped unparsed."""

    model: str = ""
    stream: object = None
    stream_options: dict[str, object] | None = None
    tools: list[dict[str, Any]] | dict[str, Any] | None = None
    web_search_options: object = None
    mcp_servers: object = None
    plugins: object = None
    max_tokens: object = None
    max_completion_tokens: object = None
    max_output_tokens: object = None
    generation_config: dict[str, object] | None = msgspec.field(name="generationConfig", default=None)


def is_free(method: str, path: str) -> bool:
    """Whether this counts tokens or lists models. `path` is what follows the base URL."""
    return method in _FREE and bool(re.fullmatch(f"{_PREFIX}({_FREE[method]})", path, re.ASCII))


def api_at(method: str, path: str) -> tuple[type[Answer], str] | None:
    """The API that this path is for, and the model if the path names it."""
    for api in (Messages, Responses, ChatCompletions, GenerateContent) if method == "POST" else ():
        if match := re.fullmatch(_PREFIX + api.path, path, re.ASCII):
            return api, match.groupdict().get("model", "")
    return None


def read_request(api: type[Answer], model_in_path: str, content: bytes) -> Asked | None:
    """None unless it is a JSON object that names a model."""
    try:
        body = _decoded(content)
        if (
            adds := api is ChatCompletions
            and bool(body.stream)
            and not (body.stream_options or {}).get("include_usage")
        ):
            options = (body.stream_options or {}) | {"include_usage": True}
            content = json.dumps(json.loads(content) | {"stream_options": options}, separators=(",", ":")).encode()
    except (ValueError, RecursionError):
        return None
    if not (model := name(model_in_path or body.model)):
        return None
    tools = [body.tools] if isinstance(body.tools, dict) else body.tools or []
    kinds = [str(kind) for tool in tools for kind in (tool.get("type"), *tool)]
    searches = body.web_search_options is not None or body.mcp_servers or body.plugins
    searches = searches or any(map(_PROVIDER_TOOL.search, kinds)) or re.search(r"-search-|:online$", model)
    limits = body.max_tokens, body.max_completion_tokens, body.max_output_tokens
    limits_given = (
        each for each in (*limits, (body.generation_config or {}).get("maxOutputTokens")) if type(each) is int
    )
    limit = min(max(next(limits_given, _USUAL_OUTPUT_LIMIT), 0), 10**7)
    return Asked(api, model, content, bool(searches or _FILE_BY_URL.search(content)), adds, limit)


def _decoded(content: bytes) -> _Body:
    # JavaScript can write half of a surrogate pair, as when it cuts a text, and msgspec refuses that.
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(content, type=_Body)
    return msgspec.convert(json.loads(content), _Body)
