"""The keys that are read of Claude Code's events and transcripts."""

from msgspec import Struct, field

from twoarm.harnesses.foreign import Amount, Argument, Count, Flag, Given, Name, Prose, Text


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
