"""A result before it has a format: the outline that the terminal, HTML and Markdown all show.

Every string here is plain text. Only the formats escape it.
"""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

from twoarm.render import text

if TYPE_CHECKING:
    from twoarm.render.report.drawing import Drawing

_MAX_FOLDED_ROWS = 50


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Notes:
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """Rows, of which the first is the header. The first `left` columns hold words, and the rest figures."""

    rows: Sequence[Sequence[str]]
    left: int = 1


@dataclass(frozen=True)
class Facts:
    """Names and their values. `literal` values are to be copied exactly."""

    items: Sequence[tuple[str, str]]
    literal: bool = False


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Figure:
    """A drawing and its caption. `name` is one of `output_files.FIGURES`."""

    name: str
    drawing: "Drawing"
    caption: str


@dataclass(frozen=True)
class Folded:
    """Detail that a page shows on request."""

    title: str
    content: Table | Code


Block = Paragraph | Notes | Table | Facts | Code | Figure | Folded


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Opening:
    """The short result: a headline for each treatment, their grounds, the next step, and what qualifies them.

    Only a registered result has a `tone`: `adopt`, `reject` or `undecided`.
    """

    headlines: Sequence[str]
    grounds: Sequence[Block] = ()
    next_step: str = ""
    notes: Sequence[Block] = ()
    tone: str | None = None


@dataclass(frozen=True)
class Outline:
    title: str
    kind: str
    question: str | None
    opening: Opening
    sections: Sequence[Section]

    @property
    def figures(self) -> list[Figure]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Figure)]


def sections(*parts: tuple[str, Sequence[Block]]) -> list[Section]:
    """The sections that have something to show."""
    return [Section(title, blocks) for title, blocks in parts if blocks]


def of_treatments(by_treatment: Mapping[str, list[Section]]) -> list[Section]:
    """All treatments' sections. Of several, each section names its treatment, and each figure has its number."""
    if len(by_treatment) == 1:
        return next(iter(by_treatment.values()))
    return [
        Section(
            f"{treatment}: {section.title[0].lower()}{section.title[1:]}",
            [replace(b, name=f"{b.name}-{number}") if isinstance(b, Figure) else b for b in section.blocks],
        )
        for number, (treatment, own) in enumerate(by_treatment.items(), 1)
        for section in own
    ]


def paragraph(sentences: Iterable[str]) -> list[Block]:
    return [Paragraph(joined)] if (joined := " ".join(sentences)) else []


def notes(title: str, items: Sequence[str]) -> list[Block]:
    return [Notes(title, items)] if items else []


def opening_text(opening: Opening) -> str:
    """The short result for a terminal. Headlines and the next step, which may hold a command, are never wrapped."""
    lines = [*opening.headlines, _blocks_text(opening.grounds), opening.next_step]
    return text.blocks("\n".join(filter(None, lines)), _blocks_text(opening.notes))


def sections_text(shown: Iterable[Section]) -> str:
    """Sections for a terminal, which leaves out figures and cuts folded tables."""
    bodies = ((each.title, _blocks_text(each.blocks)) for each in shown)
    return text.blocks(*(f"{title}\n{'-' * len(title)}\n{body}" for title, body in bodies if body))


def _blocks_text(blocks: Iterable[Block]) -> str:
    runs = groupby(blocks, lambda block: isinstance(block, Paragraph))
    return text.blocks(*(("\n" if prose else "\n\n").join(filter(None, map(_block_text, run))) for prose, run in runs))


def _block_text(block: Block) -> str:
    match block:
        case Paragraph(words):
            return text.paragraph(words)
        case Notes(title, items):
            return text.bullets(title, items)
        case Table(rows, left):
            return text.table(rows, left)
        case Facts(items):
            return "\n".join(text.paragraph(value, f"  {name}: ") for name, value in items)
        case Code(code):
            return textwrap.indent(code, "  ")
        case Folded(_, Table(rows, left)):
            rest = len(rows) - 1 - _MAX_FOLDED_ROWS
            return text.table(rows[: 1 + _MAX_FOLDED_ROWS], left) + (f"\n  and {rest:,} more" if rest > 0 else "")
    return ""
