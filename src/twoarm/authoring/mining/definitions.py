"""What a source file defines, found by keywords and indentation, so that one reader serves most languages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from twoarm.authoring.mining.source import Source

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
_LONGEST_SIGNATURE = 40


@dataclass(frozen=True)
class Definition:
    """`lines` are those of its signature. `owner` is the class, or the like, that it belongs to."""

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


def definitions(source: Source) -> Iterator[Definition]:
    """A function's own variables and inner functions are none."""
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
        if found := container or _FUNCTION.match(text) or other.match(text):
            signature, resume = _signature(source, number, indent + found.end(1))
            blocks.append(_Block(indent, found[1], bool(container)))
            if not text.startswith("impl"):
                yield Definition(found[1], owner, signature, range(number, resume))


def _signature(source: Source, first: int, name_end: int) -> tuple[str, int]:
    """Up to its body or value, and the line after that."""
    code, written = ("\n".join(lines[first : first + _LONGEST_SIGNATURE]) for lines in (source.code, source.lines))
    assigned = _ASSIGNED_FUNCTION.match(code, name_end)
    depth, end = 0, len(code)
    for sign in _SIGN.finditer(code, assigned.end() if assigned else name_end):
        depth += (sign[0] in "([") - (sign[0] in ")]")
        if depth <= 0 and sign[0] not in ")]":
            end = sign.start()
            break
    signature = re.sub(r"(?<=\() | ?,? (?=\))", "", " ".join(written[:end].split())).rstrip(",")
    return signature, first + code.count("\n", 0, end) + 1
