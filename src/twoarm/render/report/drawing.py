"""Shapes, axes and grids. An x is a percentage of the width and a y is in pixels, so text keeps its size on a phone.

A `style` is a class of templates/figure.css.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, count

from rich.cells import cell_len

from twoarm.study.outcomes import Outcome

# How many letters fit in a percent of the width.
LETTERS_WIDE, LETTERS_NARROW = 0.92, 0.48
_MAX_STEPS, _FINEST = 6, 1e-12
_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
# A ratio's axis ends at a billion times, or a billionth.
_FOLD = 1e9
Span = tuple[float, float]
# Room at the sides for half of a tick's label.
FULL: Span = 7, 93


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
    """A box with square corners, so that it tiles."""


@dataclass(frozen=True)
class Arrow:
    """An arrow that points down."""

    x: float
    y1: float
    y2: float


@dataclass(frozen=True)
class Label:
    """Text at a place. `shift` is in pixels, and `narrow` replaces the text on a narrow page."""

    x: float
    y: float
    text: str
    style: str = "ink"
    anchor: str = "start"
    shift: float = 0
    narrow: str | None = None


@dataclass(frozen=True)
class Polyline:
    points: Sequence[tuple[float, float]]
    style: str


Shape = Line | Dot | Box | Arrow | Label | Polyline


@dataclass(frozen=True)
class Drawing:
    """The shapes of one figure, with a `description` for those who cannot see it."""

    height: float
    shapes: Sequence[Shape]
    description: str


def clipped(text: str, room: int) -> str:
    """At most `room` letters wide. The middle goes, since names that are alike mostly differ at an end."""
    widths = list(map(cell_len, text))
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


@dataclass(frozen=True)
class Axis:
    """A scale from the first tick to the last. A relative change is placed by its log: half is as far as double."""

    ticks: list[float]
    label: Callable[[float], str]
    relative: bool = False

    def place(self, value: float, start: float, end: float) -> float:
        low, at, high = (_log(each) if self.relative else each for each in (self.ticks[0], value, self.ticks[-1]))
        return start + (end - start) * min(1, max(0, (at - low) / (high - low)))


def amount_axis(outcome: Outcome, values: Iterable[float]) -> Axis:
    """An axis for values in the outcome's own unit."""
    if outcome.binary:
        return Axis([0, 0.25, 0.5, 0.75, 1], "{:.0%}".format)
    return Axis(round_ticks(values), lambda value: _amount(value, outcome.unit))


def change_axis(outcome: Outcome, values: Iterable[float], *, centred: bool = False) -> Axis:
    """An axis for differences. It always has zero, and when `centred` has it in the middle."""
    shown = [0.0, *values]
    if outcome.scale != "difference":
        return _ratio_axis(min(map(_log, shown)), max(map(_log, shown)), centred)
    if centred or not any(shown):
        reach = max(*map(abs, shown), _FINEST) if any(shown) else 1
        shown = [-reach, reach]
    if outcome.binary:
        return Axis(round_ticks(shown), lambda value: _signed(value, _short(value * 100)))
    return Axis(round_ticks(shown), lambda value: _signed(value, _amount(value, outcome.unit)))


def round_ticks(values: Iterable[float], least_step: float = _FINEST) -> list[float]:
    """Round numbers that span the values and zero."""
    shown = [0.0, *values]
    low, high = min(shown), max(shown) if any(shown) else 1
    rough = max((high - low) / _MAX_STEPS, least_step)
    steps = (digit * 10.0**power for power in count(math.floor(math.log10(rough))) for digit in (1, 2, 5))
    spans = ((step, math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)) for step in steps if step >= rough)
    step, first, last = next(span for span in spans if span[2] - span[1] <= _MAX_STEPS)
    return [step * index for index in range(first, max(last, first + 1) + 1)]


def _ratio_axis(low: float, high: float, centred: bool) -> Axis:
    if centred or low == high:
        high = max(high, -low, _FINEST) if low or high else 0.1
        low = -high
    if high - low <= math.log(2):
        ticks = round_ticks([math.expm1(high), -math.expm1(high) if centred else math.expm1(low)])
        # Equal percentages are unequal logs, so only a plain axis has zero in its middle.
        return Axis(ticks, percent, relative=not centred)
    spans = (
        (base, math.floor(low / math.log(base)), math.ceil(high / math.log(base))) for base in (2, 4, 10, 100, 1e5)
    )
    base, first, last = next(span for span in spans if span[2] - span[1] <= 5)
    return Axis([base**power - 1 for power in range(first, last + 1)], percent, relative=True)


def _log(change: float) -> float:
    return math.log(min(max(1 + change, 1 / _FOLD), _FOLD))


def percent(change: float) -> str:
    return _signed(change, f"{change * 100:.12g}%" if change < 0 else f"{_short(change * 100)}%")


def _signed(value: float, text: str) -> str:
    return "0" if value == 0 else text if value < 0 else f"+{text}"


def _amount(value: float, unit: str) -> str:
    digits = _short(abs(value))
    if unit == "usd" and len(digits.partition(".")[2]) == 1:
        digits += "0"
    return ("-" if value < 0 else "") + {"usd": "${}", "seconds": "{} s"}.get(unit, "{}").format(digits)


def _short(value: float) -> str:
    size, prefix = next(((size, prefix) for size, prefix in _PREFIXES if abs(value) >= size), (1, ""))
    return f"{value / size:.4g}{prefix}"


def beside(names: Iterable[str], most: float) -> Span:
    """What is left for a plot with these names at its left, which may take `most` percent of the width."""
    return min(most, 5 + max(map(cell_len, names)) / LETTERS_NARROW), 94


def row_name(across: Span, y: float, name: str) -> Label:
    return named(across[0], y, name, across[0] - 4.5, anchor="end", shift=-14)


def columns(axis: Axis, across: Span, top: float, bottom: float, *, zero: bool = True) -> list[Shape]:
    """Upright grid lines, labelled below."""
    shapes: list[Shape] = []
    for tick in axis.ticks:
        x = axis.place(tick, *across)
        shapes.append(Line(x, top, x, bottom, "zero" if zero and tick == 0 else "grid"))
        shapes.append(Label(x, bottom + 16, axis.label(tick), "tick", "middle"))
    return shapes


def levels(axis: Axis, across: Span, top: float, bottom: float) -> list[Shape]:
    """Level grid lines, labelled at the left."""
    shapes: list[Shape] = []
    for tick in axis.ticks:
        y = axis.place(tick, bottom, top)
        shapes.append(Line(across[0], y, across[1], y, "zero" if tick == 0 else "grid"))
        shapes.append(Label(across[0], y + 4, axis.label(tick), "tick", "end", -6))
    return shapes


def key(y: float, entries: dict[str, str], form: str = "{}") -> list[Shape]:
    """A legend. `entries` gives each style's name."""
    shapes: list[Shape] = []
    share = 96 / len(entries)
    for index, (style, name) in enumerate(entries.items()):
        x = 2 + index * share
        shapes += Dot(x, y - 4.5, 5, style), named(x, y, name, share - 6, form=form, shift=11)
    return shapes
