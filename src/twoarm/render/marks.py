"""A Markdown page's marks for cited figures, and the figures that were typed beside them."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from markdown_it import MarkdownIt

from twoarm.findings import Finding, refuse_any

_COMMENT = re.compile(r"<!--\s*(?P<closes>/\s*)?twoarm(?=\s|-->)(?P<words>[^<>]*?)-->", re.IGNORECASE)
_CODE = r"(?<![`\\])(?P<ticks>`++)(?P<code>.+?)(?<!`)(?P=ticks)(?!`)"
_CODE_OR_COMMENT = re.compile(f"{_CODE}|{_COMMENT.pattern}", re.IGNORECASE | re.DOTALL)
_NOT_PROSE = re.compile(r"<!--.*?-->|</?[a-z][^<>]*>|\]\([^()\s]*|\b[a-z]+://\S+", re.IGNORECASE | re.DOTALL)
_NUMBER, _GAP = r"(?<![\w.,])(?:\d[\d,]*+(?:\.\d+)?|\.\d+)", r"(?:[\s*_]|&nbsp;)*+"
_TYPED = re.compile(
    rf"{_NUMBER}{_GAP}(?:\\?%|-?(?:(?:percentage[\s-]+)?points?|per ?cent|pp|pts?|dollars?|USD)\b)"
    rf"|(?:\$|\bUSD\b){_GAP}{_NUMBER}"
    rf"|(?<![a-z0-9])p(?:{_GAP}-?values?)?{_GAP}(?:\\?[=<>≤≥≈:]=?|&[lg]t;|of|is|was){_GAP}{_NUMBER}(?:e-?\d+)?",
    re.IGNORECASE,
)
_LINE = re.compile(r"\r\n?|\n")
_EXAMPLE = "<!-- twoarm SUITE KEY.PATH -->...<!-- /twoarm -->"


@dataclass(frozen=True)
class Mark:
    """`start` and `end` enclose what stands between its two comments."""

    suite: str
    key: str
    line: int
    start: int
    end: int


class Page:
    """Refused unless every mark is whole, since filling a broken one would swallow the text after it."""

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        self.marks: list[Mark] = []
        self._starts = [0, *(found.end() for found in _LINE.finditer(text)), len(text)]
        self._paragraphs = list(self._prose())
        refuse_any([finding for first, last in self._paragraphs for finding in self._read_marks(first, last)])

    def _prose(self) -> Iterator[tuple[int, int]]:
        """The lines of each paragraph, heading or table. A mark that begins a line would end its paragraph."""
        plain = _COMMENT.sub(lambda found: re.sub(r"[^\r\n]", "x", found[0]), self.text)
        for token in MarkdownIt().disable("inline").parse(plain):
            preformatted = token.type == "html_block" and re.match(r"\s*<pre\b", token.content, re.IGNORECASE)
            if token.map and token.type in ("inline", "html_block") and not preformatted:
                yield token.map[0], token.map[1]

    def _read_marks(self, first: int, last: int) -> Iterator[Finding]:
        opened = None
        for found in _CODE_OR_COMMENT.finditer(self.text, self._starts[first], self._starts[last]):
            if found["ticks"]:
                continue
            if not found["closes"]:
                if opened:
                    yield self._broken(opened, "This mark is not closed before the next.")
                opened = found
                continue
            if opened is None:
                yield self._broken(found, "This closes no mark in its paragraph.")
            elif len(words := opened["words"].split()) != 2:
                yield self._broken(opened, "A mark names a suite and a key.")
            else:
                self.marks.append(Mark(words[0], words[1], self._line(opened.start()), opened.end(), found.start()))
            opened = None
        if opened:
            yield self._broken(opened, "This mark is not closed in its paragraph.")

    def _broken(self, comment: re.Match[str], cause: str) -> Finding:
        return Finding("invalid_mark", f"{cause} Write {_EXAMPLE}.", self.name, self._line(comment.start()))

    def _line(self, place: int) -> int:
        return bisect_right(self._starts, place)

    def typed_figures(self, suites: Collection[str]) -> Iterator[Finding]:
        """Those in a paragraph that has a mark, or names one of the suites in backticks."""
        outside = self.filled({mark: _blank(self.text[mark.start : mark.end]) for mark in self.marks})
        for first, last in self._paragraphs:
            start = self._starts[first]
            paragraph = outside[start : self._starts[last]]
            parts = _CODE_OR_COMMENT.finditer(paragraph)
            if not any(not part["ticks"] or part["code"].strip() in suites for part in parts):
                continue
            prose = _NOT_PROSE.sub(_blanked, _CODE_OR_COMMENT.sub(_blanked, paragraph))
            for found in _TYPED.finditer(prose):
                message = (
                    f"'{' '.join(found[0].split())}' is typed, in a paragraph about a suite. Cite it as {_EXAMPLE}, "
                    "or give it a paragraph of its own."
                )
                yield Finding("typed_figure", message, self.name, self._line(start + found.start()))

    def filled(self, figures: Mapping[Mark, str]) -> str:
        """`figures` are in the order of their marks."""
        pieces, done = list[str](), 0
        for mark, figure in figures.items():
            pieces += self.text[done : mark.start], figure
            done = mark.end
        return "".join([*pieces, self.text[done:]])


def _blank(text: str) -> str:
    """As long, and part of no figure."""
    return "\0" * len(text)


def _blanked(found: re.Match[str]) -> str:
    return _blank(found[0])
