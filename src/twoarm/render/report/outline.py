"""A report before it has a format. Every string here is plain text; only the formats escape it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from twoarm.render.report.drawing import Drawing
from twoarm.study.fields import MAX_TREATMENTS

_KINDS = ("decision", "looks", "treatments", "effect", "outcomes", "strata", "tasks", "flow", "spend")
FIGURES = (*_KINDS, *(f"{kind}-{number}" for kind in _KINDS for number in range(1, MAX_TREATMENTS + 1)))


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Notes:
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """The first row is the header. The first `left` columns hold words, and the rest figures."""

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
    """`name` is one of FIGURES."""

    name: str
    drawing: Drawing
    caption: str


@dataclass(frozen=True)
class Folded:
    title: str
    content: Table | Code


Block = Paragraph | Notes | Table | Facts | Code | Figure | Folded


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Outline:
    """`answer` is one sentence, and `grounds` say what it rests on. Only a registered result has a `verdict`."""

    title: str
    kind: str
    question: str | None
    answer: str
    grounds: Sequence[str]
    sections: Sequence[Section]
    verdict: str | None = None
    arms: Facts | None = None

    @property
    def figures(self) -> list[Figure]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Figure)]


def sections(*parts: tuple[str, Sequence[Block]]) -> list[Section]:
    """Those that have something to show."""
    return [Section(title, blocks) for title, blocks in parts if blocks]


def of_treatments(each_one: Mapping[str, list[Section]]) -> list[Section]:
    """Where there are several, each section names its treatment, and each figure has that one's number."""
    if len(each_one) == 1:
        return next(iter(each_one.values()))
    return [
        Section(
            f"{treatment}: {section.title[0].lower()}{section.title[1:]}",
            [replace(b, name=f"{b.name}-{number}") if isinstance(b, Figure) else b for b in section.blocks],
        )
        for number, (treatment, own) in enumerate(each_one.items(), 1)
        for section in own
    ]


def paragraph(sentences: Iterable[str]) -> list[Block]:
    return [Paragraph(text)] if (text := " ".join(sentences)) else []


def notes(title: str, items: Sequence[str]) -> list[Block]:
    return [Notes(title, items)] if items else []
