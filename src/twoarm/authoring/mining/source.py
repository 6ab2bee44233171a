"""A source file in any language, read just far enough to tell its code from its strings and comments."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby
from typing import Literal

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.lexers.special import TextLexer
from pygments.token import Comment, String
from pygments.util import ClassNotFound

Kind = Literal["code", "string", "doc", "comment"]

_QUOTED = re.compile(r'''[a-zA-Z]{0,2}#*("""|\'\'\'|["'`/])((?:\\.|[^\\])*?)\1[a-z#]*''', re.DOTALL)


@dataclass(frozen=True)
class Span:
    """`lines` count from 0. `lead` is the end of the span before, which for a string is the code that takes it."""

    kind: Kind
    text: str
    lines: range
    lead: str

    @property
    def value(self) -> str:
        """A string without its quotes."""
        return "".join(found[2] for found in _QUOTED.finditer(self.text)) or self.text


class Source:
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
            if token in String.Interpol:
                depth = max(0, depth + text.count("{") - text.count("}"))
            if token in String.Doc or (token in Comment and text.startswith("/**")):
                yield "doc", text
            elif token in String or depth:
                yield "string", text
            else:
                yield "comment" if token in Comment and token not in Comment.Preproc else "code", text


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
        self.path, self.before, self.after = path, Source(path, before), Source(path, after)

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
        return [span for span in self.before.spans if span.kind == kind and not self.removed.isdisjoint(span.lines)]
