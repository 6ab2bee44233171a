"""Estimates and their intervals, against zero."""

from collections.abc import Mapping, Sequence

from twoarm.findings import counted
from twoarm.render import comparison as words
from twoarm.render.report.figures.axis import Axis, change_axis, percent, round_ticks
from twoarm.render.report.figures.drawing import Dot, Drawing, Label, Line, Shape, above, named
from twoarm.render.report.figures.frames import FULL, Span, beside, columns, row_name
from twoarm.results.comparison import Comparison, Stratum
from twoarm.results.pilot import Metric

_PANEL = 84


def effect_drawing(found: Comparison, control: str, treatment: str, planned: float | None = None) -> Drawing:
    """`planned` is the effect that the trial was sized to detect, with its sign. Without one, no arm is `better`."""
    marks = [*marks_of(found), *([] if planned is None else [planned])]
    # Some room on the other side of zero too, so that both directions show.
    margin = max(map(abs, marks)) / 10
    margin = min(margin, 0.05) if found.scale == "ratio" else margin
    axis = change_axis(found.of, [*marks, -margin, margin])
    estimate = words.change(found.of, found.difference)
    span = f"{words.level(found)} interval: {words.interval(found)}" if found.interval else "no interval"
    shapes: list[Shape] = [
        named(0, 16, found.outcome, 90, "heading", form="Difference in {}"),
        Label(0, 36, f"{estimate}, {span}", "muted"),
        *columns(axis, FULL, 92, 168),
    ]
    zero = axis.place(0, *FULL)
    if planned is not None:
        x = axis.place(planned, *FULL)
        target = f"planned to detect {words.change(found.of, planned)}"
        shapes += Line(x, 68, x, 168, "planned"), above(x, 62, target, "planned-text")
    shapes += Line(zero, 88, zero, 92, "zero"), above(zero, 82, "no difference", "muted halo")
    shapes += interval_shapes(marks_of(found), axis, FULL, 136, "main")
    shapes.append(above(axis.place(marks[0], *FULL), 118, estimate, "strong halo"))
    if planned is None:
        shapes.append(named(50, 208, f"{treatment} against {control}", 96, "muted", "middle"))
    else:
        left, right = (control, treatment) if found.better == "higher" else (treatment, control)
        shapes.append(named(0, 208, left, 48, "muted", form="← {} better"))
        shapes.append(named(100, 208, right, 48, "muted", "end", form="{} better →"))
    description = f"Difference in {found.outcome}, {treatment} against {control}: {estimate}, {span}."
    return Drawing(216, shapes, description)


def outcomes_drawing(outcomes: Sequence[Comparison]) -> Drawing:
    """Units differ, so each outcome has an axis of its own."""
    panels = [
        (
            each.outcome,
            words.change(each.of, each.difference),
            marks_of(each),
            change_axis(each.of, marks_of(each), centred=True),
        )
        for each in outcomes
    ]
    return _panels(panels, "Each outcome's difference and interval, against zero.")


def strata_drawing(strata: Sequence[Stratum]) -> Drawing:
    axis = change_axis(strata[0].of, [mark for each in strata for mark in marks_of(each)])
    across = beside(["1,000 tasks", *(each.id for each in strata)], 41)
    bottom = 36 * len(strata) + 4
    shapes = columns(axis, across, 0, bottom)
    for index, found in enumerate(strata):
        y = 36 * index + 20
        shapes += [row_name(across, y - 2, found.id)]
        shapes += [Label(across[0], y + 12, counted(found.tasks, "task"), "tick", "end", -14)]
        shapes += interval_shapes(marks_of(found), axis, across, y, "side")
    return Drawing(bottom + 22, shapes, f"Each stratum's difference in {strata[0].outcome}, and its interval.")


def reductions_drawing(metrics: Mapping[str, Metric]) -> Drawing:
    found = {name: [each.value or 0, *(each.interval or ())] for name, each in metrics.items()}
    axis = Axis(round_ticks(mark for marks in found.values() for mark in marks), percent)
    panels = [(name, f"{marks[0]:.1%}", marks, axis) for name, marks in found.items()]
    return _panels(panels, "Each median reduction and its interval, against zero.")


def _panels(panels: Sequence[tuple[str, str, list[float], Axis]], description: str) -> Drawing:
    shapes: list[Shape] = []
    for index, (name, estimate, marks, axis) in enumerate(panels):
        top = _PANEL * index
        shapes += named(0, top + 14, name, 68, "strong"), Label(100, top + 14, estimate, "ink", "end")
        shapes += *columns(axis, FULL, top + 22, top + 50), *interval_shapes(marks, axis, FULL, top + 36, "side")
    return Drawing(_PANEL * len(panels) - 12, shapes, description)


def marks_of(found: Comparison) -> list[float]:
    """The estimate, and the ends of its interval if it has one."""
    return [found.difference or 0, *(found.interval or ())]


def interval_shapes(marks: list[float], axis: Axis, across: Span, y: float, weight: str) -> list[Shape]:
    at, *ends = (axis.place(mark, *across) for mark in marks)
    bar = [Line(ends[0], y, ends[1], y, f"{weight}-interval")] if ends else []
    return [*bar, Dot(at, y, 7.5 if weight == "main" else 5, f"{weight}-estimate")]
