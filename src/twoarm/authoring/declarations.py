"""Writing declarations: from commented templates, as JSON Schemas, and by editing one value in place."""

import json
import re
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import jinja2
import yaml

from twoarm.authoring.tasks.strata import SizeBand
from twoarm.core.documents import Json, as_json
from twoarm.core.errors import Finding, Refused
from twoarm.core.files import decoded, replace_whole
from twoarm.study.fields import Declared
from twoarm.study.methodology import Methodology
from twoarm.study.protocols import Protocols
from twoarm.study.suite import Suite
from twoarm.study.task import Task
from twoarm.study.yaml_file import parse_yaml, read_yaml

_PLAIN = re.compile(r"(\.\.?/|[A-Za-z_]|\.[A-Za-z]{4})[\w./+-]*", re.ASCII)
# YAML 1.1 readers, which editors may be, take the last six for truth values too.
_WORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
MODELS: dict[str, type[Declared]] = {"methodology": Methodology, "suite": Suite, "task": Task, "protocols": Protocols}
WIDTH = 120


def as_yaml(value: object) -> str:
    """One line that reads back as the value, in a block or between brackets."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    if not isinstance(value, str):
        return repr(value).removesuffix(".0")
    if _PLAIN.fullmatch(value) and value.lower() not in _WORDS:
        return value
    if value != value.encode(errors="replace").decode():
        raise Refused(Finding("bad_encoding", f"'{value}' is not UTF-8 text, which a declaration must be. Rename it."))
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).strip()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("twoarm.authoring"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["yaml"] = as_yaml
    return environment


def declaration(template: str, /, **values: object) -> bytes:
    return _templates().get_template(f"{template}.yaml.j2").render(values).encode()


def json_schema(kind: str) -> Json:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **MODELS[kind].model_json_schema()}


def schema_file(kind: str) -> str:
    """From the study's folder."""
    return f"schemas/{kind}.json"


def schema_files() -> dict[str, bytes]:
    return {schema_file(kind): f"{json.dumps(json_schema(kind), indent=2)}\n".encode() for kind in MODELS}


@dataclass(frozen=True)
class Replacement:
    """`value` is a list or a text. `comment` goes above it, in place of any that `outdated` matches."""

    keys: tuple[str, ...]
    value: Sequence[str] | Sequence[SizeBand] | Sequence[int]
    comment: str | None = None
    outdated: re.Pattern[str] | None = None


def replace_lists(path: Path, name: str, replacements: Sequence[Replacement]) -> None:
    """The new file takes the old one's place only if it reads back as the old data with just these lists changed."""
    expected, original = read_yaml(path, name)[0].value, decoded(path.read_bytes())
    assert original, "read_yaml refuses what is no text"
    text = original.text.replace("\r\n", "\n")
    try:
        for replacement in replacements:
            text = _replaced(text, replacement)
            expected = _with(expected, replacement.keys, as_json(replacement.value))
        text = text.replace("\n", "\r\n") if "\r\n" in original.text else text
        content = text.encode("utf_8_sig" if original.marked and original.encoding == "utf_8" else original.encoding)
        written, duplicates = parse_yaml(content, name)
        if duplicates or written.value != expected:
            raise ValueError
    except (ValueError, yaml.YAMLError, Refused):
        message = (
            f"`{replacements[0].keys[-1]}` cannot be replaced without changing something else, as with an alias or a "
            "key given twice. Give it once, as [], and try again. The file is unchanged."
        )
        raise Refused(Finding("cannot_edit", message, name)) from None
    replace_whole({path.resolve(): content})


def _with(data: Json, keys: tuple[str, ...], value: object) -> Json:
    return {**data, keys[0]: _with(data[keys[0]], keys[1:], value) if keys[1:] else value}


def _replaced(text: str, replacement: Replacement) -> str:
    mapping: Any = next(iter(yaml.compose_all(text, yaml.SafeLoader)))
    for name in replacement.keys[:-1]:
        mapping = _entries(mapping)[name][1]
    name = replacement.keys[-1]
    if not mapping.value:
        inside = mapping.end_mark.index - 1
        return _replaced(f"{text[:inside]}{name}: []{text[inside:]}", replacement)
    if name not in _entries(mapping):
        last = mapping.value[-1][0].start_mark
        gap = ", " if mapping.flow_style else "\n" + " " * last.column
        return _replaced(f"{text[: last.index]}{name}: []{gap}{text[last.index :]}", replacement)
    key, value = _entries(mapping)[name]
    start, end = key.end_mark.index, _end_of(value)
    if end < start:
        raise ValueError
    if not mapping.flow_style:
        end = f"{text}\n".index("\n", end)
    indent = " " * (key.start_mark.column + 2)
    outdated = replacement.outdated
    comments = [each for each in _comments(text, start, end) if not (outdated and outdated.match(each))]
    comments += [replacement.comment] if replacement.comment else []
    if _is_short(replacement.value) and len(comments) < 2 and not mapping.flow_style:
        return " ".join([f"{text[:start]}:", as_yaml(replacement.value), *comments]) + text[end:]
    lines = [indent + comment for comment in comments] + _laid_out(replacement.value, indent, mapping.flow_style)
    return "\n".join([f"{text[:start]}:", *lines]) + text[end:]


def _is_short(value: Sequence[object]) -> bool:
    return isinstance(value, str) or all(isinstance(each, int) for each in value)


def _entries(mapping: Any) -> dict[str, tuple[Any, Any]]:
    return {key.value: (key, value) for key, value in mapping.value}


def _end_of(node: Any) -> int:
    """A block's own end mark lies past the comments that follow it, which belong to the next key."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _comments(text: str, start: int, end: int) -> list[str]:
    spans = sorted((token.start_mark.index, token.end_mark.index) for token in yaml.scan(text, yaml.SafeLoader))
    gaps = (text[max(before, start) : min(after, end)] for (_, before), (after, _) in pairwise(spans))
    return [comment for gap in gaps for comment in re.findall("#.*", gap)]


def _laid_out(value: Sequence[Any], indent: str, between_brackets: bool) -> list[str]:
    if _is_short(value):
        return [indent + as_yaml(value)]
    if isinstance(value[0], str):
        return _wrapped(as_yaml(value), indent) if between_brackets else [f"{indent}- {as_yaml(id_)}" for id_ in value]
    if between_brackets:
        strata = (f"{{id: {as_yaml(stratum.id)}, tasks: {as_yaml(stratum.tasks)}}}" for stratum in value)
        return _wrapped(f"[{', '.join(strata)}]", indent)
    return [
        line
        for stratum in value
        for line in (
            f"{indent}- id: {as_yaml(stratum.id)}",
            f"{indent}  tasks:",
            *_laid_out(stratum.tasks, f"{indent}    ", False),
        )
    ]


def _wrapped(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        text, WIDTH, initial_indent=indent, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
