"""The keys that are read of Claude Code's events and transcripts."""

from msgspec import Struct, field

from twoarm.harnesses.foreign import Amount, Count, Flag, Given, Name, Text


class MessageUsage(Struct):
    input_tokens: Count
    cache_creation_input_tokens: Count
    cache_read_input_tokens: Count
    output_tokens: Count
    cache_creation: dict[str, Count]
    server_tool_use: dict[str, Count]
    speed: Name


class Message(Struct):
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


class Event(Struct):
    type: Name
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
    # assistant
    message: Message
    requested_model: Name = field(name="requestedModel")
    is_api_error_message: Given
    error: Text
    api_error: Text
    api_error_status: Count
    api_error_params: dict[str, Text]
    # result
    is_error: Flag
    num_turns: Count
    terminal_reason: Name
    result: Text
    usage_in_all: dict[str, ModelUsage] = field(name="modelUsage")
    model_usage_since_last_result: dict[str, ModelUsage] | None
