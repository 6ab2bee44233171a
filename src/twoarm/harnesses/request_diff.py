"""How two arms' first requests to the model differ, and which of an arm's files left no trace in its own."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from twoarm.core.errors import counted, listing
from twoarm.harnesses.ignored_files import Kind
from twoarm.harnesses.shapes import Shape, parse, strings_in

MAX_LINES_SHOWN = 4
# The model never sees these keys.
_BOOKKEEPING = frozenset(
    {"metadata", "client_metadata", "prompt_cache_key", "id", "create_time", "cache_control", "type", "role"}
)
# Ids and times differ between any two sessions. A commit's hash and a drawing of the folder differ with any file.
_INCIDENTAL = re.compile(
    r"\b[0-9a-f]{7,}(-[0-9a-f]{4,})*\b|\d{4}-\d\d-\d\dT[\d:.]+|^[│ ]*[├└]─.*|^x-anthropic-billing.*"
)
_DESCRIPTION = re.compile(r"""^description:[ >|+-]*\s*["']?([^"'\\\n]{1,60})""", re.MULTILINE)


class _Function(Shape):
    name: str


class _Tool(_Function):
    function: _Function
    function_declarations: list[_Function]


class _Request(Shape):
    tools: list[_Tool]


@dataclass(frozen=True)
class FirstRequest:
    """An arm's first request, with the kind and text of the `files` that any arm lays for this agent to read."""

    lines: tuple[str, ...]
    tools: frozenset[str]
    files: Mapping[str, tuple[Kind, str]]


def first_request(body: bytes, folders: Iterable[str], files: Mapping[str, tuple[Kind, str]]) -> FirstRequest:
    """Read a request's body, without the names of the job's own `folders`, which are no part of a treatment."""
    request = parse(body)
    # Tools come last, so that what is shown of a difference is not their wording.
    text = "\n".join(strings_in(dict(sorted(request.items(), key=lambda item: item[0] == "tools")), _BOOKKEEPING))
    for folder in folders:
        text = text.replace(folder, "JOB").replace(re.sub(r"[^A-Za-z0-9]", "-", folder), "JOB")
    tools = [
        each.name for tool in _Request(request).tools for each in (tool, tool.function, *tool.function_declarations)
    ]
    return FirstRequest(_lines(text), frozenset(filter(None, tools)), files)


def _lines(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (" ".join(_INCIDENTAL.sub("", line).split()) for line in text.splitlines())))


def difference(control: FirstRequest, treatment: FirstRequest) -> str:
    """Describe the difference, if any. A line that only moved is none: programs list skills in the disk's order."""
    added, removed = (
        Counter(one.lines) - Counter(other.lines) for one, other in ((treatment, control), (control, treatment))
    )
    if not added and not removed:
        return ""
    counts = [f"{counted(added.total(), 'line')} added, {removed.total():,} removed"]
    for verb, tools in (("gained", treatment.tools - control.tools), ("lost", control.tools - treatment.tools)):
        counts += [f"tools {verb}: {listing(sorted(tools))}"] if tools else []
    shown = [
        f"{sign} {line}" for sign, lines in (("+", added), ("-", removed)) for line in list(lines)[:MAX_LINES_SHOWN]
    ]
    return "; ".join(counts) + "." + "".join(f"\n    {printable(line, 110)}" for line in shown)


def printable(text: str, most: int) -> str:
    return "".join(filter(str.isprintable, text[:most]))


def absent_files(own: FirstRequest, other: FirstRequest) -> list[str]:
    """The instructions, skills and agents that are new or changed here, and of whose new text nothing was sent."""
    sent, absent = " ".join(own.lines), []
    for path, (kind, text) in own.files.items():
        before = other.files.get(path, (kind, ""))[1]
        described, was_described = (_DESCRIPTION.findall(each)[:1] for each in (text, before))
        # Of a skill or an agent, the model is first given the description alone.
        if kind is Kind.SKILL and described and described != was_described:
            new = set(_lines(described[0]))
        else:
            new = set(_lines(text)) - set(_lines(before))
        # A fence or a rule is in any request, and an import may be replaced by its text.
        new = {line for line in new if re.search(r"\w", line) and not re.fullmatch(r"@\S+", line)}
        telling = {line for line in new if len(line) > 20} or new
        if kind is not Kind.SETTINGS and telling and not any(line in sent for line in telling):
            absent.append(path)
    return absent
