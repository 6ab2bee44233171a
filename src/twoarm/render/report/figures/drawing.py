"""Shapes. An x is a percentage of the width and a y is in pixels, so a narrow page keeps its text at full size.

A `style` is a class of templates/figure.css.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

# How many letters fit in a percent of the width.
LETTERS_WIDE, LETTERS_NARROW = 0.92, 0.48


@dataclass(frozen=True)
class Line:
    x1: float
    y1: float
    x2: float
    y2: float
    style: str


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    radius: float
    style: str


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    style: str


class Area(Box):
    """With square corners, so that it tiles."""


@dataclass(frozen=True)
class Arrow:
    """It points down."""

    x: float
    y1: float
    y2: float


@dataclass(frozen=True)
class Label:
    """`shift` is in pixels. `narrow` stands for the text on a narrow page."""

    x: float
    y: float
    text: str
    style: str = "ink"
    anchor: str = "start"
    shift: float = 0
    narrow: str | None = None


@dataclass(frozen=True)
class Trace:
    points: Sequence[tuple[float, float]]
    style: str


Shape = Line | Dot | Box | Arrow | Label | Trace


@dataclass(frozen=True)
class Drawing:
    """`description` is for those who cannot see it. One that `decides` needs templates/decision.css too."""

    height: float
    shapes: Sequence[Shape]
    description: str
    decides: bool = False


def width(text: str) -> int:
    """Roughly, in letters."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def clipped(text: str, room: int) -> str:
    """At most `room` letters wide. The middle goes, since names that are alike mostly differ at an end."""
    widths = list(map(width, text))
    if sum(widths) <= room:
        return text
    head = sum(used <= room // 2 for used in accumulate(widths))
    tail = sum(used <= (room - 1) // 2 for used in accumulate(reversed(widths)))
    return f"{text[:head]}…{text[len(text) - tail :]}"


def named(
    x: float,
    y: float,
    name: str,
    share: float,
    style: str = "ink",
    anchor: str = "start",
    *,
    form: str = "{}",
    shift: float = 0,
) -> Label:
    """A label with a user's name in it, which may take `share` percent of the width."""
    fixed = len(form.format(""))
    wide, narrow = (
        form.format(clipped(name, max(5, int(share * letters) - fixed))) for letters in (LETTERS_WIDE, LETTERS_NARROW)
    )
    return Label(x, y, wide, style, anchor, shift, None if narrow == wide else narrow)


def above(x: float, y: float, text: str, style: str) -> Label:
    """Centred on x, unless that would run off the side of a narrow page."""
    half = len(text) * 1.1
    if half <= x <= 100 - half:
        return Label(x, y, text, style, "middle")
    return Label(x, y, text, style, "start", -6) if x < 50 else Label(x, y, text, style, "end", 6)
