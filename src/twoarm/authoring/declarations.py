"""Writing declarations: from commented templates, as JSON Schemas, and by editing values in place."""

import io
import json
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple, cast

import jinja2
import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedBase, CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from ruamel.yaml.tokens import CommentToken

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
    """A schema's path, from the study's folder."""
    return f"schemas/{kind}.json"


def schema_files() -> dict[str, bytes]:
    return {schema_file(kind): f"{json.dumps(json_schema(kind), indent=2)}\n".encode() for kind in MODELS}


class KeyComment(NamedTuple):
    """A comment to put above a key, if it has a `text`, in place of the lines that `outdated` matches."""

    keys: tuple[str, ...]
    text: str | None
    outdated: re.Pattern[str]


def edit_declaration(
    path: Path, name: str, values: Mapping[tuple[str, ...], object], comment: KeyComment | None = None
) -> None:
    """Set some values, each named by its keys. All comments and the encoding stay.

    The new file takes the old one's place only if it reads back as the old data with just these values changed.
    """
    expected, original = read_yaml(path, name)[0].value, decoded(path.read_bytes())
    assert original, "read_yaml refuses what is no text"
    text, editor, output = original.text.replace("\r\n", "\n"), YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, sys.maxsize
    editor.indent(mapping=2, sequence=4, offset=2)
    try:
        document = editor.load(comment.outdated.sub("", text) if comment else text)
        for keys, value in values.items():
            _set(reduce(getitem, keys[:-1], document), keys[-1], as_json(value))
            expected = _with(expected, keys, as_json(value))
        if comment and comment.text:
            parent = reduce(getitem, comment.keys[:-1], document)
            parent.fa.set_block_style()
            parent.yaml_set_comment_before_after_key(comment.keys[-1], comment.text, 2 * len(comment.keys) - 2)
        editor.dump(document, output)
        text = output.getvalue().replace("\n", "\r\n" if "\r\n" in original.text else "\n")
        content = text.encode("utf_8_sig" if original.marked and original.encoding == "utf_8" else original.encoding)
        if parse_yaml(content, name)[0].value != expected:
            raise ValueError
    except (ValueError, YAMLError, Refused):
        message = (
            f"`{next(iter(values))[-1]}` cannot be replaced without changing something else, as with an alias or a "
            "key given twice. Give it once, as [], and try again. The file is unchanged."
        )
        raise Refused(Finding("cannot_edit", message, name)) from None
    replace_whole({path.resolve(): content})


def _with(data: Json, keys: tuple[str, ...], value: object) -> Json:
    return {**data, keys[0]: _with(data[keys[0]], keys[1:], value) if keys[1:] else value}


def _set(mapping: CommentedMap, key: str, value: object) -> None:
    """Set a key. ruamel keeps the comments that follow a block inside it, so the old value's go after the new one."""
    if isinstance(kept := mapping.get(key), CommentedSeq) and isinstance(value, list) and value[-len(kept) :] == kept:
        for item in reversed(value[: -len(kept)]):
            kept.insert(0, _node(item))
    if kept == value:
        return
    old = [_comments_in(mapping.get(key)), mapping.ca.items.get(key, [])[2:]]
    tokens = sorted({id(each): each for each in _tokens(old)}.values(), key=lambda token: token.start_mark.index)
    mapping[key] = _node(value)
    holder: Any = mapping
    place: str | int = key
    mapping.ca.items.setdefault(key, [None] * 4)[2:] = [None, None]
    while isinstance(inner := holder[place], CommentedBase) and not inner.fa.flow_style():
        holder, place = inner, (len(inner) - 1 if isinstance(inner, list) else list(cast(CommentedMap, inner))[-1])
    if tokens:
        first, *rest = (token.value.rstrip(" ") for token in tokens)
        rest = [each if each.startswith("#") else each.removeprefix("\n") for each in rest]
        token = CommentToken(first + "".join(rest), CommentMark(0))
        holder.ca.items.setdefault(place, [None] * 4)[0 if isinstance(holder, list) else 2] = token


def _node(value: object) -> object:
    """Lists of names or of mappings are blocks, and all else is one line."""
    if isinstance(value, str):
        return value if as_yaml(value) == value else DoubleQuotedScalarString(value)
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node, parts = CommentedMap((key, _node(each)) for key, each in value.items()), list(value.values())
    elif isinstance(value, list):
        node, parts = CommentedSeq(map(_node, value)), value
    else:
        return value
    if all(isinstance(each, int) for each in parts):
        node.fa.set_flow_style()
    return node


def _comments_in(node: object) -> list[object]:
    if not isinstance(node, CommentedMap | CommentedSeq):
        return []
    inner = map(_comments_in, node.values() if isinstance(node, dict) else node)
    return [node.ca.comment, *node.ca.items.values(), node.ca.end, *inner]


def _tokens(nested: object) -> Iterator[CommentToken]:
    if isinstance(nested, CommentToken):
        yield nested
    elif isinstance(nested, list):
        yield from (token for each in nested for token in _tokens(each))
