"""A decision in pictures: acceptance against the bill, and intervals in rows, by look or by treatment."""

from collections.abc import Sequence
from typing import NamedTuple

from twoarm.render import comparison as words
from twoarm.render.report.figures.axis import Axis, change_axis, percent, round_ticks
from twoarm.render.report.figures.drawing import Area, Drawing, Label, Line, Shape, named
from twoarm.render.report.figures.frames import FULL, Span, columns, levels
from twoarm.render.report.figures.intervals import interval_shapes, marks_of
from twoarm.results.comparison import Comparison
from twoarm.stats.decision import CHEAPER, NOT_WORTH_IT, Decision, Rule
from twoarm.study.outcomes import ACCEPTANCE

_ACROSS: Span = 14, 97
_TOP, _BOTTOM = 30, 330
_ROW = 44


class Row(NamedTuple):
    """`style` is `adopt`, `reject` or `undecided`."""

    name: str
    note: str
    style: str
    found: Comparison


def plane_drawing(
    rule: Rule, acceptance: Comparison, bill: Comparison, treatment: str, blocked: Sequence[Decision]
) -> Drawing:
    """The shading is which decisions an estimate there could get; the lines are those that its bars must clear.

    The `blocked` rows are those whose conditions the trial does not meet.
    """
    reach = 1.6 * rule.margin
    across = change_axis(ACCEPTANCE, [*marks_of(acceptance), -reach, reach])
    costs = marks_of(bill) if bill.difference is not None else []
    upright = Axis(round_ticks([*costs, max(-1.0, -1.5 * rule.saving), rule.saving]), percent)
    (left, right), zero = _ACROSS, across.place(0, *_ACROSS)
    loss, gain = (across.place(side * rule.margin, *_ACROSS) for side in (-1, 1))
    level, saving = (upright.place(value, _BOTTOM, _TOP) for value in (0, -rule.saving))
    shapes: list[Shape] = [
        Area(left, _TOP, loss - left, _BOTTOM - _TOP, "reject-area"),
        Area(loss, _TOP, zero - loss, level - _TOP, "reject-area"),
        Area(zero, _TOP, gain - zero, saving - _TOP, "adopt-area" if NOT_WORTH_IT in blocked else "either-area"),
        Area(loss, level, zero - loss, _BOTTOM - level, "reject-area" if CHEAPER in blocked else "either-area"),
        Area(zero, saving, gain - zero, _BOTTOM - saving, "adopt-area"),
        Area(gain, _TOP, right - gain, _BOTTOM - _TOP, "adopt-area"),
        *columns(across, _ACROSS, _TOP, _BOTTOM),
        *levels(upright, _ACROSS, _TOP, _BOTTOM),
        *(Line(x, _TOP, x, _BOTTOM, "planned") for x in (loss, gain)),
        Line(left, saving, right, saving, "planned"),
        Label(0, 14, "Change in the bill", "muted"),
        Label(left, _TOP + 18, "Reject", "strong reject-text", shift=8),
        Label(right, _BOTTOM - 10, "Adopt", "strong adopt-text", "end", -8),
        Label((left + right) / 2, _BOTTOM + 38, "Change in acceptance, in points", "muted", "middle"),
    ]
    y = upright.place(bill.difference or 0, _BOTTOM, _TOP)
    x = across.place(acceptance.difference or 0, *_ACROSS)
    if bill.interval:
        low, high = (upright.place(end, _BOTTOM, _TOP) for end in bill.interval)
        shapes.append(Line(x, low, x, high, "main-interval"))
    shapes += interval_shapes(marks_of(acceptance), across, _ACROSS, y, "main")
    told = (f"{words.change(each.of, each.difference)} ({words.interval(each)})" for each in (acceptance, bill))
    return Drawing(
        _BOTTOM + 48,
        shapes,
        "With {}, acceptance changed by {} and the bill by {}.".format(treatment, *told),
        decides=True,
    )


def rows_drawing(panels: Sequence[tuple[str, Sequence[Row], Sequence[float]]], description: str) -> Drawing:
    """Each panel is its heading, its rows, and the thresholds to mark."""
    shapes: list[Shape] = []
    top = 0.0
    for heading, rows, thresholds in panels:
        if not (known := [row for row in rows if row.found.difference is not None]):
            continue
        axis = change_axis(known[0].found.of, [*thresholds, *(mark for row in known for mark in marks_of(row.found))])
        bottom = top + 26 + _ROW * len(known)
        shapes += Label(0, top + 14, heading, "heading"), *columns(axis, FULL, top + 24, bottom)
        shapes += [Line(x, top + 24, x, bottom, "planned") for x in (axis.place(each, *FULL) for each in thresholds)]
        for index, row in enumerate(known):
            y = top + 40 + _ROW * index
            shapes.append(named(0, y, row.name, 58, "strong halo"))
            shapes.append(Label(100, y, row.note, f"{row.style}-text halo", "end"))
            shapes += interval_shapes(marks_of(row.found), axis, FULL, y + 15, "side")
        top = bottom + 40
    return Drawing(max(top - 16, 0), shapes, description, decides=True)
