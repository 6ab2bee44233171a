"""YAML with 1.2 scalars, line numbers and limits.

Values are built from the parser's events: PyYAML's own composer recurses without bound, keeps the last of two equal
keys and reads `no` as false.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml

from twoarm.core.errors import Finding, Refused

MAX_BYTES = 16_000_000
MAX_LEVELS = 32
MAX_ENTRIES = 100_000
MAX_VALUES = 300_000

_TOO_DEEP = f"A declaration may nest {MAX_LEVELS} levels at most. Flatten it."
_REMEDIES = {
    "\t": "Indent with spaces, not tabs.",
    "\u00a0": "Here or just above is a no-break space, as web pages have. Type a plain space in its place.",
    "```": "Remove the ``` lines: they belong to the page that this was copied from.",
}
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
_BASED_INTEGER = re.compile(r"0o[0-7]{1,300}|0x[0-9a-fA-F]{1,300}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


@dataclass(slots=True)
class Node:
    """A value, where it stands, and how a scalar was spelled. Sizes count aliases as if written out."""

    value: Any
    line: int
    spelling: str = ""
    children: Any = None
    values: int = 1
    characters: int = 0
    levels: int = 0


def read_yaml(path: Path, name: str) -> tuple[Node, list[Finding]]:
    """The document and its duplicate keys. Anything that leaves no document to check is raised."""
    if not path.is_file():
        raise Refused(Finding("missing_file", "There is no such file. Create it.", name))
    try:
        with path.open("rb") as file:
            content = file.read(min(path.stat().st_size, MAX_BYTES) + 1)
    except OSError as error:
        raise Refused(Finding("unreadable_file", f"It cannot be read: {error.strerror}.", name)) from None
    return parse_yaml(content, name)


def parse_yaml(content: bytes, name: str) -> tuple[Node, list[Finding]]:
    if len(content) > MAX_BYTES:
        raise Refused(Finding("too_large", "A declaration may hold 16 MB at most. Keep long text in files.", name, 1))
    try:
        builder = _Builder(content, name)
        return builder.document(), builder.duplicates
    except yaml.reader.ReaderError as error:
        message = f"This is not UTF-8 or UTF-16 text ({error.reason}). Save the file with the encoding UTF-8."
        raise Refused(Finding("bad_encoding", message, name, content.count(b"\n", 0, error.position) + 1)) from None
    except yaml.MarkedYAMLError as error:
        raise Refused(_syntax_finding(error, content, name)) from None


def _syntax_finding(error: yaml.MarkedYAMLError, content: bytes, name: str) -> Finding:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "nesting depth" in str(error.problem):
        return Finding("too_deep", _TOO_DEEP, name, line)
    # The parser often notices a fault one line late.
    text = b"".join(content.split(b"\n", line)[max(0, line - 2) : line])
    remedy = next(
        (remedy for sign, remedy in _REMEDIES.items() if sign.encode() in text),
        "Check the indentation and brackets, and quote text that holds ': ' or starts with a symbol such as *.",
    )
    began = f" ({error.context} on line {error.context_mark.line + 1})" if error.context and error.context_mark else ""
    return Finding("yaml_syntax", f"This is not valid YAML: {error.problem}{began}. {remedy}", name, line)


def _plain_scalar(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    if _BASED_INTEGER.fullmatch(text):
        return int(text, 0)
    return float(text) if _FLOAT.fullmatch(text) else text


class _Builder:
    def __init__(self, content: bytes, name: str) -> None:
        self.next_event: Any = _LOADER(content).get_event
        self.name = name
        self.anchors: dict[str, Node] = {}
        self.duplicates: list[Finding] = []
        self.values_read = 0

    def refuse(self, code: str, message: str, line: int) -> NoReturn:
        raise Refused(Finding(code, message, self.name, line))

    def document(self) -> Node:
        self.next_event()
        if isinstance(self.next_event(), yaml.StreamEndEvent):
            self.refuse("empty_file", "The file is empty. Fill it in, or delete it.", 1)
        root = self.node(self.next_event(), 0)
        self.next_event()
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if self.node(self.next_event(), 0).value is not None:
                self.refuse(
                    "yaml_syntax", "A second document starts here. Remove the '---'.", event.start_mark.line + 1
                )
            self.next_event()
        return root

    def node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        self.values_read += 1
        if self.values_read > MAX_VALUES:
            self.refuse("too_large", f"A declaration may hold {MAX_VALUES:,} values at most. Split it.", line)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"'*{event.anchor}' names no earlier, finished anchor. Quote it if it is text."
                self.refuse("yaml_syntax", message, line)
            return self.anchors[event.anchor or ""]
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            self.refuse(
                "yaml_syntax", f"The tag '{event.tag}' has no meaning here. Remove it, or quote the text.", line
            )
        if isinstance(event, yaml.ScalarEvent):
            plain = event.tag is None and not event.style
            node = Node(_plain_scalar(event.value) if plain else event.value, line, event.value)
            node.characters = len(event.value)
        else:
            node = self.collection(isinstance(event, yaml.MappingStartEvent), line, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def collection(self, keyed: bool, line: int, depth: int) -> Node:
        node = Node({}, line, children={}, levels=1) if keyed else Node([], line, children=[], levels=1)
        while depth + node.levels - 1 <= MAX_LEVELS:
            if isinstance(event := self.next_event(), yaml.CollectionEndEvent):
                return node
            child = self.node(event, depth)
            if keyed:
                child = self.add_entry(node, child, self.node(self.next_event(), depth))
            else:
                node.value.append(child.value)
                node.children.append(child)
            node.values += child.values
            node.characters += child.characters
            if child.levels >= node.levels:
                node.levels = child.levels + 1
            if len(node.value) > MAX_ENTRIES:
                self.refuse("too_large", f"A list may hold {MAX_ENTRIES:,} entries at most. Shorten it.", line)
            if node.values > MAX_VALUES or node.characters > MAX_BYTES:
                message = f"With its aliases written out, this passes the limit of 16 MB or {MAX_VALUES:,} values."
                self.refuse("too_large", f"{message} Use fewer aliases.", line)
        raise Refused(Finding("too_deep", _TOO_DEEP, self.name, line))

    def add_entry(self, mapping: Node, key: Node, child: Node) -> Node:
        if key.children is not None:
            self.refuse("yaml_syntax", "A key must be plain text. Quote it if it holds brackets.", key.line)
        mapping.characters += key.characters
        if first := mapping.children.get(key.spelling):
            message = f"'{key.spelling}' is given twice, first on line {first.line}. Keep one."
            self.duplicates.append(Finding("duplicate_key", message, self.name, key.line))
        else:
            mapping.value[key.spelling] = child.value
            mapping.children[key.spelling] = Node(child.value, key.line, child.spelling, child.children)
        return child
