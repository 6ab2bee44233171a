"""`cite`: Markdown pages whose figures are filled in from a study's summaries, or checked against them."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from markdown_it import MarkdownIt

from twoarm.analysis.comparison import Comparison
from twoarm.analysis.registered import Blinded, Trial
from twoarm.analysis.suites import Summary, read_suite, suite_ids
from twoarm.core.documents import typed
from twoarm.core.errors import Finding, Refused, counted, listing, refuse_any, suggestion
from twoarm.core.files import Decoded, decoded, replace_whole
from twoarm.core.money import dollars
from twoarm.render import numbers
from twoarm.render.accounting import status_words
from twoarm.render.output_files import refuse_own_files
from twoarm.render.report.markup import markdown_text
from twoarm.render.summary_json import summary_json
from twoarm.study.load import Study

# A list's item is named by the first of these keys that it has.
_NAMING_KEYS = ("id", "outcome", "code", "threshold", "version", "treatment")
_ENDS = ("low", "high")
_RESULT_KEYS = ("primary", "secondary", "strata", "decision")
# Each key on the way to a figure, with the value under it.
_Trail = Sequence[tuple[str, object]]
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
_MAX_BYTES = 10_000_000


class Citable:
    """A summary's figures, by their paths in its JSON."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary

    @cached_property
    def _document(self) -> object:
        return summary_json(self._summary)

    def figure(self, path: str) -> str:
        """The figure at a path of keys, as Markdown."""
        trail: list[tuple[str, object]] = [("", self._document)]
        rest = f"{path}."
        while rest:
            children = _children(*trail[-1])
            # An id may hold a full stop, so the longest that fits is meant.
            if (key := max((each for each in children if rest.startswith(f"{each}.")), key=len, default=None)) is None:
                raise self._unknown(trail, rest, list(children))
            trail.append((key, children[key]))
            rest = rest[len(key) + 1 :]
        return self._written(trail)

    def _unknown(self, trail: _Trail, rest: str, known: Sequence[str]) -> Refused:
        place, wanted = ".".join(key for key, _ in trail[1:]), rest.partition(".")[0]
        if isinstance(self._summary, Blinded) and trail[-1][0] in _RESULT_KEYS:
            message = f"'{self._summary.plan.suite}' has no result to cite until its stopping rule is met."
            return Refused(Finding("blinded", message))
        if (
            not known
            and place in _RESULT_KEYS
            and isinstance(self._summary, Trial)
            and self._summary.plan.treatments[1:]
        ):
            names = listing(f"contrasts.{each}.{place}" for each in self._summary.plan.treatments)
            return Refused(Finding("unknown_figure", f"There are several treatments. Begin with one of: {names}."))
        remedy = suggestion(wanted, known) if known else "`twoarm summary --json` shows what there is."
        where = f" under '{place}'" if place else ""
        return Refused(Finding("unknown_figure", f"The summary has no '{wanted}'{where}. {remedy}"))

    def _written(self, trail: _Trail) -> str:
        (above, _), (key, value) = trail[-2:]
        if value is None:
            return numbers.UNKNOWN
        if isinstance(value, str):
            return markdown_text(status_words(value) if key == "status" else value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, list) and key.endswith("interval"):
            return " to ".join(self._written([*trail, end]) for end in zip(_ENDS, value, strict=True))
        if not isinstance(value, int | float):
            names = listing(_children(key, value), 30) or "none"
            raise Refused(Finding("unknown_figure", f"'{key}' is not one figure. Add one of its keys: {names}."))
        if key == "usd" or (key.endswith("_usd") and isinstance(value, float)):
            return dollars(value)
        if comparison := next(filter(None, (typed(each, Comparison) for _, each in reversed(trail))), None):
            return self._of_comparison(comparison, above, key, value)
        if "metrics" in dict(trail) and key != "n":
            return f"{value * 100:g}%" if key == "level" else f"{value:.1%}"
        return str(value) if key == "version" else f"{value:,}"

    def _of_comparison(self, comparison: Comparison, above: str, key: str, value: float) -> str:
        if above.endswith("interval") or key == "difference":
            return numbers.change(comparison.of, value, unit=key == "difference")
        if key in ("control", "treatment"):
            return (
                f"{value:,.0f}" if above == "totals" and comparison.of.binary else numbers.amount(comparison.of, value)
            )
        if key == "p_value" and isinstance(self._summary, Trial):
            return numbers.p_value(value, self._summary.plan.alpha)
        return numbers.level(comparison) if key == "level" else f"{value:,}"


def _children(key: str, value: object) -> Mapping[str, object]:
    if isinstance(value, dict):
        return value
    if not isinstance(value, list):
        return {}
    if key.endswith("interval"):
        return dict(zip((*_ENDS, "0", "1"), value * 2, strict=True))
    items = (each for each in value if isinstance(each, dict))
    named = [(next((str(item[name]) for name in _NAMING_KEYS if name in item), None), item) for item in items]
    uses = Counter(name for name, _ in named)
    return {name: item for name, item in named if name and uses[name] == 1}


@dataclass(frozen=True)
class Mark:
    """A cited figure's place. `start` and `end` enclose what stands between its two comments."""

    suite: str
    key: str
    line: int
    start: int
    end: int


class Page:
    """Markdown and its marks. Refused if one is broken, since filling that would swallow the text after it."""

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        self.marks: list[Mark] = []
        self._starts = [0, *(match.end() for match in _LINE.finditer(text)), len(text)]
        self._paragraphs = list(self._prose())
        refuse_any([finding for first, last in self._paragraphs for finding in self._read_marks(first, last)])

    def _prose(self) -> Iterator[tuple[int, int]]:
        """The lines of each paragraph, heading or table. A mark that begins a line would end its paragraph."""
        plain = _COMMENT.sub(lambda match: re.sub(r"[^\r\n]", "x", match[0]), self.text)
        for token in MarkdownIt().disable("inline").parse(plain):
            preformatted = token.type == "html_block" and re.match(r"\s*<pre\b", token.content, re.IGNORECASE)
            if token.map and token.type in ("inline", "html_block") and not preformatted:
                yield token.map[0], token.map[1]

    def _read_marks(self, first: int, last: int) -> Iterator[Finding]:
        opened = None
        for match in _CODE_OR_COMMENT.finditer(self.text, self._starts[first], self._starts[last]):
            if match["ticks"]:
                continue
            if not match["closes"]:
                if opened:
                    yield self._broken(opened, "This mark is not closed before the next.")
                opened = match
                continue
            if opened is None:
                yield self._broken(match, "This closes no mark in its paragraph.")
            elif len(words := opened["words"].split()) != 2:
                yield self._broken(opened, "A mark names a suite and a key.")
            else:
                self.marks.append(Mark(words[0], words[1], self._line(opened.start()), opened.end(), match.start()))
            opened = None
        if opened:
            yield self._broken(opened, "This mark is not closed in its paragraph.")

    def _broken(self, comment: re.Match[str], cause: str) -> Finding:
        return Finding("invalid_mark", f"{cause} Write {_EXAMPLE}.", self.name, self._line(comment.start()))

    def _line(self, place: int) -> int:
        return bisect_right(self._starts, place)

    def typed_figures(self, suites: Collection[str]) -> Iterator[Finding]:
        """The figures typed in a paragraph that has a mark, or names one of the suites in backticks."""
        outside = self.filled({mark: _blank(self.text[mark.start : mark.end]) for mark in self.marks})
        for first, last in self._paragraphs:
            start = self._starts[first]
            paragraph = outside[start : self._starts[last]]
            parts = _CODE_OR_COMMENT.finditer(paragraph)
            if not any(not part["ticks"] or part["code"].strip() in suites for part in parts):
                continue
            prose = _NOT_PROSE.sub(_blanked, _CODE_OR_COMMENT.sub(_blanked, paragraph))
            for match in _TYPED.finditer(prose):
                message = (
                    f"'{' '.join(match[0].split())}' is typed, in a paragraph about a suite. Cite it as {_EXAMPLE}, "
                    "or give it a paragraph of its own."
                )
                yield Finding("typed_figure", message, self.name, self._line(start + match.start()))

    def filled(self, figures: Mapping[Mark, str]) -> str:
        """The text with these figures, which are in the order of their marks."""
        pieces, done = list[str](), 0
        for mark, figure in figures.items():
            pieces += self.text[done : mark.start], figure
            done = mark.end
        return "".join([*pieces, self.text[done:]])


def _blank(text: str) -> str:
    """Text as long, and part of no figure."""
    return "\0" * len(text)


def _blanked(match: re.Match[str]) -> str:
    return _blank(match[0])


@dataclass(frozen=True)
class CitedFile:
    """A file's count of cited figures, and of those that were `changed`."""

    file: str
    figures: int
    changed: int


@dataclass(frozen=True)
class Cited:
    files: list[CitedFile]
    findings: list[Finding]


def cite(study: Study, paths: Sequence[Path], *, check: bool) -> Cited:
    """Fill or check the files' marks. No file changes unless every mark of every file can be filled."""
    citable = cache(lambda suite: _citable(study, suite))
    files, findings, faults, contents = [], list[Finding](), list[Finding](), {}
    # By where they lie, so that a link stays a link.
    for target, path in {path.resolve(): path for path in paths}.items():
        read = _read(path)
        page, stale = Page(read.text, str(path)), {}
        for mark in page.marks:
            try:
                figure = citable(mark.suite).figure(mark.key)
            except Refused as refused:
                faults += (
                    each if each.file else replace(each, file=page.name, line=mark.line) for each in refused.findings
                )
                continue
            # An editor may have wrapped the line inside a figure.
            if page.text[mark.start : mark.end].split() != figure.split():
                stale[mark] = figure
        if check:
            findings += (_stale(page, mark, figure) for mark, figure in stale.items())
        elif stale:
            refuse_own_files([path], study)
            encoding = "utf_8_sig" if read.marked and read.encoding == "utf_8" else read.encoding
            contents[target] = page.filled(stale).encode(encoding, "xmlcharrefreplace")
        findings += page.typed_figures(suite_ids(study))
        files.append(CitedFile(page.name, len(page.marks), 0 if check else len(stale)))
    refuse_any(faults)
    replace_whole(contents)
    return Cited(files, findings)


def cited_text(cited: Cited, *, check: bool) -> str:
    if check and cited.findings:
        return "\n".join(map(str, cited.findings))
    return "\n".join(map(_file_sentence, cited.files))


def _file_sentence(file: CitedFile) -> str:
    changed = f"{file.changed:,} changed" if file.changed else "none stale"
    return f"{file.file}: {counted(file.figures, 'cited figure')}, {changed}."


def _citable(study: Study, name: str) -> Citable:
    """The suite that a mark names. `SUITE@2` is a sealed version, which a later one does not replace."""
    match = re.fullmatch(r"(.+)@v?([0-9]{1,15})", name)
    return Citable(read_suite(study, match[1], int(match[2])) if match else read_suite(study, name))


def _read(path: Path) -> Decoded:
    if not path.is_file():
        raise Refused(Finding("missing_file", "There is no such file. Name a Markdown file.", str(path)))
    if path.stat().st_size > _MAX_BYTES:
        raise Refused(Finding("too_large", f"A page may have {_MAX_BYTES // 10**6} MB at most. Split it.", str(path)))
    if (read := decoded(path.read_bytes())) is None or "\0" in read.text:
        raise Refused(Finding("unreadable_file", "This is not text. Save it as Markdown, in UTF-8.", str(path)))
    return read


def _stale(page: Page, mark: Mark, figure: str) -> Finding:
    shown = " ".join(page.text[mark.start : mark.end].split())
    message = f"{mark.suite} {mark.key} is '{figure}', but this says '{shown}'. Run `twoarm cite` without --check."
    return Finding("stale_figure", message, page.name, mark.line)
