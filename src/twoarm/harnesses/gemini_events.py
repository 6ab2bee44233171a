"""The keys that are read of Gemini CLI's events and chat logs."""

from msgspec import Struct

from twoarm.harnesses.foreign import Argument, Count, Name, Prose, Text


class Totals(Struct):
    input_tokens: Count
    cached: Count
    total_tokens: Count


class Stats(Struct):
    models: dict[str, Totals]


class Event(Struct):
    type: Name
    timestamp: Name
    role: Name
    status: Name
    message: Text
    error: dict[str, Text]
    stats: Stats


class Used(Struct):
    input: Count
    cached: Count
    output: Count
    thoughts: Count
    tool: Count


class Response(Struct):
    response: dict[str, Text]


class Result(Struct, rename="camel"):
    function_response: Response


class Call(Struct):
    name: Text
    args: dict[str, Argument]
    status: Name
    result: list[Result]


class Logged(Struct, rename="camel"):
    """A message, which is logged again whenever it changes, or the first line of a log."""

    kind: Name
    type: Name
    id: Name
    timestamp: Name
    content: Prose
    model: Name
    tokens: Used
    tool_calls: list[Call]
