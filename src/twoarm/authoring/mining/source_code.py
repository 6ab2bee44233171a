"""A source file in any language, read just far enough to find its strings, comments and definitions."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import Literal

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.lexers.special import TextLexer
from pygments.token import Comment, String
from pygments.util import ClassNotFound

Kind = Literal["code", "string", "doc", "comment"]
_QUOTED = re.compile(r'''[a-zA-Z]{0,2}#*("""|\'\'\'|["'`/])((?:\\.|[^\\])*?)\1[a-z#]*''', re.DOTALL)
_MODIFIERS = r"(?:(?:export|default|pub\S*|public|private|protected|static|abstract|final|async|const|unsafe) +)*"
_CONTAINER = re.compile(
    rf"{_MODIFIERS}(?:(?:class|struct|enum|trait|interface|module|type) +|impl\b(?:<.*?>)? *(?:.* for )?)(\w+)"
)
_FUNCTION = re.compile(rf"{_MODIFIERS}(?:def|function\*?|func(?: \(.*?\))?|fn|fun) +(?:self\.)?(\w+)")
_TOP_LEVEL = re.compile(
    rf"(?:{_MODIFIERS}(?:const|let|var|static) +|[\w.]*\b(?:exports|prototype)\.)?(\w+) *(?::[^=]+)?=(?!=)"
)
_MEMBER = re.compile(r"(?:[\w<>\[\],.?]+ +)*?\*?(#?\w+) *(?:<[^(]*>)?[?!]? *(?:[(=:;,{]|$)")
_GO_FIELD = re.compile(r"(\w+)")
_ATTRIBUTE = re.compile(r"(?:self|this)\.(\w+) *(?::[^=]+)?=(?!=)")
_ASSIGNED_FUNCTION = re.compile(r"(?: *= *(?:async +)?(?:function\b[^(]*)?(?=\([^;]*?\)[^;\n]*(?:=>|\{)))?")
_SIGN = re.compile(r"[()\[\]{=;\n]|: *$", re.MULTILINE)
_NESTED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>")
_CONSTRUCTORS = ("__init__", "constructor", "initialize")
_MAX_SIGNATURE_LENGTH = 40


@dataclass(frozen=True)
class Span:
    """A run of one kind of text. `lines` count from 0, and `lead` is the end of the span before it."""

    kind: Kind
    text: str
    lines: range
    lead: str

    @property
    def value(self) -> str:
        """A string without its quotes."""
        return "".join(match[2] for match in _QUOTED.finditer(self.text)) or self.text


class SourceFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text, self.lines = path, text, text.split("\n")

    @cached_property
    def spans(self) -> list[Span]:
        starts = [0, *(newline.end() for newline in re.finditer("\n", self.text))]
        spans, at, lead = [], 0, ""
        for kind, text in _runs(self._joined(_runs(self._tokens()))):
            first, last = bisect_right(starts, at) - 1, bisect_right(starts, at + len(text.rstrip("\n")) - 1)
            spans.append(Span(kind, text, range(first, max(last, first + 1)), lead))
            at, lead = at + len(text), text[-100:]
        return spans

    @cached_property
    def code(self) -> list[str]:
        """Its lines, with all but the code blanked out."""
        parts = (span.text if span.kind == "code" else re.sub(".", " ", span.text) for span in self.spans)
        return [*"".join(parts).split("\n"), *[""] * len(self.lines)][: len(self.lines)]

    def _joined(self, runs: list[tuple[Kind, str]]) -> Iterator[tuple[Kind, str]]:
        """Python joins the strings that only white space parts."""
        for index, (kind, text) in enumerate(runs):
            between = [each for each, _ in runs[index - 1 : index + 2 : 2]] == ["string", "string"]
            yield "string" if between and text.isspace() and self.path.endswith(".py") else kind, text

    def _tokens(self) -> Iterator[tuple[Kind, str]]:
        depth = 0
        for _, token, text in _lexer(self.path).get_tokens_unprocessed(f"{self.text}\n"):
            kind = _kind_of(token)
            if kind == "string" and token in String.Interpol:
                depth = max(0, depth + text.count("{") - text.count("}"))
            if kind == "doc" or (kind == "comment" and text.startswith("/**")):
                yield "doc", text
            else:
                yield "string" if depth else kind, text


@cache
def _kind_of(token: tuple[str, ...]) -> Kind:
    if token in String:
        return "doc" if token in String.Doc else "string"
    return "comment" if token in Comment and token not in Comment.Preproc else "code"


# Lexing is most of a prompt's time, and a file as one commit found it is the file as an older one left it.
_source_file = lru_cache(maxsize=32)(SourceFile)


def _runs(tokens: Iterable[tuple[Kind, str]]) -> list[tuple[Kind, str]]:
    grouped = groupby((token for token in tokens if token[1]), key=lambda token: token[0])
    return [(kind, "".join(text for _, text in run)) for kind, run in grouped]


def _lexer(path: str) -> Lexer:
    try:
        return get_lexer_for_filename(re.sub(r"\.[cm](js|ts)$", r".\1", path))
    except ClassNotFound:
        return TextLexer()


class Edit:
    """One file, before and after a commit."""

    def __init__(self, path: str, before: str, after: str) -> None:
        self.path, self.before, self.after = path, _source_file(path, before), _source_file(path, after)

    @cached_property
    def _differences(self) -> list[tuple[str, int, int, int, int]]:
        steps = SequenceMatcher(None, self.before.lines, self.after.lines).get_opcodes()
        return [step for step in steps if step[0] != "equal"]

    @cached_property
    def added(self) -> set[int]:
        return {line for _, _, _, start, end in self._differences for line in range(start, end)}

    @cached_property
    def removed(self) -> set[int]:
        return {line for _, start, end, _, _ in self._differences for line in range(start, end)}

    @property
    def added_code(self) -> str:
        return "\n".join(self.after.code[line] for line in sorted(self.added))

    def added_spans(self, kind: Kind) -> list[Span]:
        return [span for span in self.after.spans if span.kind == kind and not self.added.isdisjoint(span.lines)]

    def removed_spans(self, kind: Kind) -> list[Span]:
        spans = self.before.spans if self.removed else []
        return [span for span in spans if span.kind == kind and not self.removed.isdisjoint(span.lines)]


@dataclass(frozen=True)
class Definition:
    """A function, class, field or variable. `lines` are its signature's, and `owner` is its class or the like."""

    name: str
    owner: str | None
    signature: str
    lines: range

    @property
    def called(self) -> str:
        """The name by which its users reach it."""
        return self.owner if self.owner and self.name in _CONSTRUCTORS else self.name

    @property
    def parameters(self) -> list[str]:
        """Without their types and defaults. For a class, its bases."""
        inside = self.signature.partition(self.name)[2].partition("(")[2].rpartition(")")[0]
        while _NESTED.search(inside):
            inside = _NESTED.sub("", inside)
        return [re.split("[:=]", each)[0].strip(" ?") for each in inside.split(",") if each.strip()]

    @property
    def is_public(self) -> bool:
        return not (self.called.startswith(("_", "#")) or re.match(r"(private|protected)\b", self.signature))


@dataclass(frozen=True)
class _Block:
    indent: int
    name: str
    has_members: bool


def definitions(source: SourceFile) -> Iterator[Definition]:
    """A file's definitions. A function's own variables and inner functions are none."""
    blocks: list[_Block] = []
    resume = 0
    for number, line in enumerate(source.code):
        text = line.strip()[:300]
        if number < resume or not text or text.startswith(("{", "where", "#[", "@")):
            continue
        indent = len(line) - len(line.lstrip())
        blocks = [block for block in blocks if block.indent < indent]
        owner = next((block.name for block in reversed(blocks) if block.has_members), None)
        if blocks and not blocks[-1].has_members:
            if owner and (attribute := _ATTRIBUTE.match(text)):
                yield Definition(attribute[1], owner, attribute[1], range(number, number + 1))
            continue
        container = _CONTAINER.match(text)
        other = _TOP_LEVEL if not blocks else _GO_FIELD if source.path.endswith(".go") else _MEMBER
        if match := container or _FUNCTION.match(text) or other.match(text):
            signature, resume = _signature(source, number, indent + match.end(1))
            blocks.append(_Block(indent, match[1], bool(container)))
            if not text.startswith("impl"):
                yield Definition(match[1], owner, signature, range(number, resume))


def _signature(source: SourceFile, first: int, name_end: int) -> tuple[str, int]:
    """A definition's text up to its body or value, and the line after that."""
    code, written = ("\n".join(lines[first : first + _MAX_SIGNATURE_LENGTH]) for lines in (source.code, source.lines))
    assigned = _ASSIGNED_FUNCTION.match(code, name_end)
    depth, end = 0, len(code)
    for sign in _SIGN.finditer(code, assigned.end() if assigned else name_end):
        depth += (sign[0] in "([") - (sign[0] in ")]")
        if depth <= 0 and sign[0] not in ")]":
            end = sign.start()
            break
    signature = re.sub(r"(?<=\() | ?,? (?=\))", "", " ".join(written[:end].split())).rstrip(",")
    return signature, first + code.count("\n", 0, end) + 1
