"""The keys that are read of Codex's events and logs."""

from msgspec import Struct

from twoarm.harnesses.foreign import Count, Name, Text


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


class Payload(Struct):
    type: Name
    id: Name
    cli_version: Name
    thread_settings: dict[str, Name]
    thread_id: Name
    response_id: Name
    model: Name
    usage: Used
    thread_token_usage: Used
    action: Notice
    output: Text
    error: Notice | None


class Logged(Struct):
    type: Name
    payload: Payload
