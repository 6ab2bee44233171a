"""Grids, tick labels and keys, which the figures share."""

from collections.abc import Iterable

from twoarm.render.report.figures.axis import Axis
from twoarm.render.report.figures.drawing import LETTERS_NARROW, Dot, Label, Line, Shape, named, width

Span = tuple[float, float]
# Room at the sides for half of a tick's label.
FULL: Span = 7, 93


def beside(names: Iterable[str], most: float) -> Span:
    """What is left for a plot with these names at its left, which may take `most` percent of the width."""
    return min(most, 5 + max(map(width, names)) / LETTERS_NARROW), 94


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
    """`entries` gives each style's name."""
    shapes: list[Shape] = []
    share = 96 / len(entries)
    for index, (style, name) in enumerate(entries.items()):
        x = 2 + index * share
        shapes += Dot(x, y - 4.5, 5, style), named(x, y, name, share - 6, form=form, shift=11)
    return shapes
