"""The keys that are read of Codex's events and logs."""

from msgspec import Struct

from twoarm.harnesses.foreign import Count, Given, Name, Prose, Text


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
