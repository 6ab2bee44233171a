"""The figures of a report: intervals, the decision, tasks, spend and the flow of pairs."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from twoarm.analysis.comparison import Comparison, StratumResult
from twoarm.analysis.observations import TaskResult
from twoarm.analysis.participant_flow import ArmFlow, Charge
from twoarm.analysis.pilot import Metric
from twoarm.core.errors import counted
from twoarm.core.money import dollars
from twoarm.render import numbers
from twoarm.render.report.drawing import (
    FULL,
    Area,
    Arrow,
    Axis,
    Box,
    Dot,
    Drawing,
    Label,
    Line,
    Polyline,
    Shape,
    Span,
    above,
    amount_axis,
    beside,
    change_axis,
    columns,
    key,
    levels,
    named,
    percent,
    round_ticks,
    row_name,
)
from twoarm.stats.decision_table import CHEAPER, NOT_WORTH_IT, Decision, Rule
from twoarm.study.outcomes import ACCEPTANCE, BUILT_IN_OUTCOMES, Outcome

# Heights are in pixels, and spans in percent of the width.
_PANEL, _ROW, _WIDE_ROW = 84, 20, 44
_BESIDE_TICKS: Span = 15, 99
# The spend figure.
_ACROSS: Span = 15, 96
_TOP, _BOTTOM, _MAX_POINTS = 44, 234, 400
# A ceiling that is further off than this many times the spend would flatten the lines.
_FAR = 4
# The flow's boxes.
_CENTRES = 24.5, 75.5
_WIDTH, _LINE, _GAP = 48, 18, 22
# The decision's plane.
_PLANE_ACROSS: Span = 14, 97
_PLANE_TOP, _PLANE_BOTTOM = 30, 330


def effect_drawing(comparison: Comparison, control: str, treatment: str, planned: float | None = None) -> Drawing:
    """One outcome's interval against zero, and against the `planned` effect. Without that, no arm is called better."""
    marks = [*_marks_of(comparison), *([] if planned is None else [planned])]
    # Some room on the other side of zero too, so that both directions show.
    margin = max(map(abs, marks)) / 10
    margin = min(margin, 0.05) if comparison.scale == "ratio" else margin
    axis = change_axis(comparison.of, [*marks, -margin, margin])
    estimate = numbers.change(comparison.of, comparison.difference)
    span = (
        f"{numbers.level(comparison)} interval: {numbers.interval(comparison)}"
        if comparison.interval
        else "no interval"
    )
    shapes: list[Shape] = [
        named(0, 16, comparison.outcome, 90, "heading", form="Difference in {}"),
        Label(0, 36, f"{estimate}, {span}", "muted"),
        *columns(axis, FULL, 92, 168),
    ]
    zero = axis.place(0, *FULL)
    if planned is not None:
        x = axis.place(planned, *FULL)
        target = f"planned to detect {numbers.change(comparison.of, planned)}"
        shapes += Line(x, 68, x, 168, "planned"), above(x, 62, target, "planned-text")
    shapes += Line(zero, 88, zero, 92, "zero"), above(zero, 82, "no difference", "muted halo")
    shapes += _interval_shapes(_marks_of(comparison), axis, FULL, 136, "main")
    shapes.append(above(axis.place(marks[0], *FULL), 118, estimate, "strong halo"))
    if planned is None:
        shapes.append(named(50, 208, f"{treatment} against {control}", 96, "muted", "middle"))
    else:
        left, right = (control, treatment) if comparison.better == "higher" else (treatment, control)
        shapes.append(named(0, 208, left, 48, "muted", form="← {} better"))
        shapes.append(named(100, 208, right, 48, "muted", "end", form="{} better →"))
    description = f"Difference in {comparison.outcome}, {treatment} against {control}: {estimate}, {span}."
    return Drawing(216, shapes, description)


def outcomes_drawing(outcomes: Sequence[Comparison]) -> Drawing:
    """Several outcomes' intervals, each on an axis of its own."""
    panels = []
    for each in outcomes:
        axis = change_axis(each.of, marks := _marks_of(each), centred=True)
        panels.append((each.outcome, numbers.change(each.of, each.difference), marks, axis))
    return _panels(panels, "Each outcome's difference and interval, against zero.")


def strata_drawing(strata: Sequence[StratumResult]) -> Drawing:
    axis = change_axis(strata[0].of, [mark for each in strata for mark in _marks_of(each)])
    across = beside(["1,000 tasks", *(each.id for each in strata)], 41)
    bottom = 36 * len(strata) + 4
    shapes = columns(axis, across, 0, bottom)
    for index, comparison in enumerate(strata):
        y = 36 * index + 20
        shapes += [row_name(across, y - 2, comparison.id)]
        shapes += [Label(across[0], y + 12, counted(comparison.tasks, "task"), "tick", "end", -14)]
        shapes += _interval_shapes(_marks_of(comparison), axis, across, y, "side")
    return Drawing(bottom + 22, shapes, f"Each stratum's difference in {strata[0].outcome}, and its interval.")


def reductions_drawing(metrics: Mapping[str, Metric]) -> Drawing:
    marks_by_name = {name: [each.value or 0, *(each.interval or ())] for name, each in metrics.items()}
    axis = Axis(round_ticks(mark for marks in marks_by_name.values() for mark in marks), percent)
    panels = [(name, f"{marks[0]:.1%}", marks, axis) for name, marks in marks_by_name.items()]
    return _panels(panels, "Each median reduction and its interval, against zero.")


def _panels(panels: Sequence[tuple[str, str, list[float], Axis]], description: str) -> Drawing:
    shapes: list[Shape] = []
    for index, (name, estimate, marks, axis) in enumerate(panels):
        top = _PANEL * index
        shapes += named(0, top + 14, name, 68, "strong"), Label(100, top + 14, estimate, "ink", "end")
        shapes += *columns(axis, FULL, top + 22, top + 50), *_interval_shapes(marks, axis, FULL, top + 36, "side")
    return Drawing(_PANEL * len(panels) - 12, shapes, description)


def _marks_of(comparison: Comparison) -> list[float]:
    """The estimate, and the ends of its interval if it has one."""
    return [comparison.difference or 0, *(comparison.interval or ())]


def _interval_shapes(marks: list[float], axis: Axis, across: Span, y: float, weight: str) -> list[Shape]:
    at, *ends = (axis.place(mark, *across) for mark in marks)
    bar = [Line(ends[0], y, ends[1], y, f"{weight}-interval")] if ends else []
    return [*bar, Dot(at, y, 7.5 if weight == "main" else 5, f"{weight}-estimate")]


def pairs_drawing(outcome: Outcome, tasks: Sequence[TaskResult], control: str, treatment: str) -> Drawing:
    means = [task.means[outcome.id] for task in tasks]
    axis, top, bottom = amount_axis(outcome, [value for pair in means for value in pair]), 30, 34 + _ROW * len(tasks)
    across = beside((task.id for task in tasks), 41)
    shapes = key(14, {"control-ring": control, "treatment": treatment})
    shapes += columns(axis, across, top, bottom, zero=False)
    for index, (task, pair) in enumerate(zip(tasks, means, strict=True)):
        y, (first, second) = top + 12 + _ROW * index, (axis.place(value, *across) for value in pair)
        shapes += row_name(across, y + 4, task.id), Line(across[0], y, across[1], y, "grid")
        shapes += Line(first, y, second, y, "link"), Dot(first, y, 6, "control-ring"), Dot(second, y, 3.8, "treatment")
    return Drawing(bottom + 22, shapes, f"Each task's {outcome.id} with {control} and with {treatment}.")


def profile_drawing(outcome: Outcome, differences: Sequence[float], control: str, treatment: str) -> Drawing:
    """Many tasks' `differences`, in falling order, each as an equal slice of the width."""
    axis, top, bottom = change_axis(outcome, [differences[0], differences[-1]]), 36, 236
    left, right = _BESIDE_TICKS
    zero, width = axis.place(0, bottom, top), (right - left) / len(differences)
    outlines: dict[str, list[tuple[float, float]]] = {"treatment": [], "control": []}
    done = 0
    for y, run in groupby(round(axis.place(each, bottom, top) - zero, 1) + zero for each in differences):
        start, done = done, done + sum(1 for _ in run)
        if y != zero:
            outlines["treatment" if y < zero else "control"] += (left + start * width, y), (left + done * width, y)
    shapes: list[Shape] = key(14, {"treatment": treatment, "control": control}, "higher with {}")
    shapes += [
        Polyline([(points[0][0], zero), *points, (points[-1][0], zero)], arm)
        for arm, points in outlines.items()
        if points
    ]
    grid = levels(axis, _BESIDE_TICKS, top, bottom)
    order = f"{counted(len(differences), 'task')}, in order of their difference"
    shapes.append(Label((left + right) / 2, bottom + 22, order, "muted", "middle"))
    return Drawing(bottom + 30, [*grid, *shapes], f"The difference in {outcome.id} on each of {order}.")


def spend_drawing(charges: Sequence[Charge], jobs: int, ceiling: float, arms: Sequence[str]) -> Drawing:
    """The running total of charges, along the order of all the `jobs` that were planned."""
    running = {
        f"{style}-line": [0, *accumulate(each.usd * (each.arm in counted_arms) for each in charges)]
        for style, counted_arms in (("total", arms), ("control", arms[:1]), ("treatment", arms[1:]))
    }
    total = running["total-line"][-1]
    near = ceiling <= _FAR * total
    axis = amount_axis(BUILT_IN_OUTCOMES["spend"], [total, ceiling * near])

    def across(job: float) -> float:
        return _ACROSS[0] + (_ACROSS[1] - _ACROSS[0]) * job / jobs

    whole, treated = ("all arms", "treatments") if arms[2:] else ("both arms", arms[1])
    shapes = key(14, {"total": whole, "control": arms[0], "treatment": treated})
    shapes += levels(axis, _ACROSS, _TOP, _BOTTOM)
    if near:
        y = axis.place(ceiling, _BOTTOM, _TOP)
        shapes.append(Line(_ACROSS[0], y, _ACROSS[1], y, "planned"))
        shapes.append(Label(_ACROSS[0], y - 6, f"ceiling {dollars(ceiling)}", "planned-text halo", shift=10))
    shown = [*range(0, len(charges), len(charges) // _MAX_POINTS + 1), len(charges)]
    for style, sums in running.items():
        shapes.append(Polyline([(across(job), axis.place(sums[job], _BOTTOM, _TOP)) for job in shown], style))
    voided = sorted({round(across(job), 1) for job, each in enumerate(charges, 1) if each.voided})
    shapes += [Line(x, _BOTTOM - 5, x, _BOTTOM + 5, "void") for x in voided]
    ticks = (tick for tick in round_ticks([jobs], least_step=1) if tick <= jobs)
    shapes += [Label(across(tick), _BOTTOM + 20, f"{tick:,.0f}", "tick", "middle") for tick in ticks]
    shapes.append(
        Label(sum(_ACROSS) / 2, _BOTTOM + 40, f"place in the run order of {counted(jobs, 'job')}", "muted", "middle")
    )
    return Drawing(
        _BOTTOM + 48, shapes, f"The charged cost rose to {dollars(total)}; the ceiling was {dollars(ceiling)}."
    )


def flow_drawing(flows: Sequence[ArmFlow], planned: int, start: Sequence[str], end: Sequence[str]) -> Drawing:
    """The participant flow, from a box with the lines of `start` to one with those of `end`."""
    shapes, y = _box(50, 1, 76, start, "step")
    shapes += Line(50, y, 50, y + 12, "path"), Line(_CENTRES[0], y + 12, _CENTRES[1], y + 12, "path")
    top = y + 12
    for x, flow, role in zip(_CENTRES, flows, ("control", "treatment"), strict=True):
        heading, y = _box(x, top + _GAP, _WIDTH, ["", f"{counted(planned, 'job')} planned"], f"{role}-step")
        shapes += Arrow(x, top, top + _GAP), *heading, named(x, top + _GAP + 22, flow.arm, 42, "strong", "middle")
        for lines, style in ((_launches(flow), "loss"), (_records(flow), "step")):
            box, below = _box(x, y + _GAP, _WIDTH, lines, style)
            shapes += Arrow(x, y, y + _GAP), *box
            y = below
        shapes.append(Line(x, y, x, y + 12, "path"))
    shapes += Line(_CENTRES[0], y + 12, _CENTRES[1], y + 12, "path"), Arrow(50, y + 12, y + 12 + _GAP)
    last, bottom = _box(50, y + 12 + _GAP, 76, end, "step")
    arms = (f"{flow.arm}: {', '.join([*_launches(flow), *_records(flow)])}" for flow in flows)
    return Drawing(bottom + 2, [*shapes, *last], f"{'. '.join([', '.join(start), *arms, ', '.join(end)])}.")


def _launches(flow: ArmFlow) -> list[str]:
    voids = counted(flow.void_attempts, "void attempt")
    lines = [voids, f"{counted(flow.lost['skipped'], 'job')} skipped", f"{flow.lost['ceiling']:,} cut by the ceiling"]
    rarer = {"withdrawn": "withdrawn", "look": "spared by a look"}
    return lines + [f"{flow.lost[reason]:,} {words}" for reason, words in rarer.items() if reason in flow.lost]


def _records(flow: ArmFlow) -> list[str]:
    return [f"{counted(flow.recorded, 'job')} recorded", f"{flow.unpaired:,} with no partner"]


def _box(x: float, y: float, width: float, lines: Sequence[str], style: str) -> tuple[list[Shape], float]:
    """Its shapes, and where it ends."""
    height = 17 + _LINE * len(lines)
    shapes: list[Shape] = [Box(x - width / 2, y, width, height, style)]
    for index, text in enumerate(lines):
        weight = "strong" if index == 0 and style != "loss" else "ink"
        shapes += [Label(x, y + 22 + _LINE * index, text, weight, "middle")] if text else []
    return shapes, y + height


def plane_drawing(
    rule: Rule, acceptance: Comparison, bill: Comparison, action: str, blocked: Sequence[Decision]
) -> Drawing:
    """Acceptance against the bill, shaded by the decisions that an estimate there could get.

    The `blocked` rows of the decision table are those whose conditions the trial does not meet.
    """
    reach = 1.6 * rule.margin
    across = change_axis(ACCEPTANCE, [*_marks_of(acceptance), -reach, reach])
    costs = _marks_of(bill) if bill.difference is not None else []
    upright = Axis(round_ticks([*costs, max(-1.0, -1.5 * rule.saving), rule.saving]), percent)
    (left, right), zero = _PLANE_ACROSS, across.place(0, *_PLANE_ACROSS)
    loss, gain = (across.place(side * rule.margin, *_PLANE_ACROSS) for side in (-1, 1))
    level, saving = (upright.place(value, _PLANE_BOTTOM, _PLANE_TOP) for value in (0, -rule.saving))
    small_gain = "adopt-area" if NOT_WORTH_IT in blocked else "either-area"
    small_loss = "reject-area" if CHEAPER in blocked else "either-area"
    shapes: list[Shape] = [
        Area(left, _PLANE_TOP, loss - left, _PLANE_BOTTOM - _PLANE_TOP, "reject-area"),
        Area(loss, _PLANE_TOP, zero - loss, level - _PLANE_TOP, "reject-area"),
        Area(zero, _PLANE_TOP, gain - zero, saving - _PLANE_TOP, small_gain),
        Area(loss, level, zero - loss, _PLANE_BOTTOM - level, small_loss),
        Area(zero, saving, gain - zero, _PLANE_BOTTOM - saving, "adopt-area"),
        Area(gain, _PLANE_TOP, right - gain, _PLANE_BOTTOM - _PLANE_TOP, "adopt-area"),
        *columns(across, _PLANE_ACROSS, _PLANE_TOP, _PLANE_BOTTOM),
        *levels(upright, _PLANE_ACROSS, _PLANE_TOP, _PLANE_BOTTOM),
        *(Line(x, _PLANE_TOP, x, _PLANE_BOTTOM, "planned") for x in (loss, gain)),
        Line(left, saving, right, saving, "planned"),
        Label(0, 14, "Change in the bill", "muted"),
        Label(left, _PLANE_TOP + 18, "Reject", "strong reject-text", shift=8),
        Label(right, _PLANE_BOTTOM - 10, "Adopt", "strong adopt-text", "end", -8),
        Label((left + right) / 2, _PLANE_BOTTOM + 38, "Change in tasks solved, in points", "muted", "middle"),
    ]
    y = upright.place(bill.difference or 0, _PLANE_BOTTOM, _PLANE_TOP)
    x = across.place(acceptance.difference or 0, *_PLANE_ACROSS)
    if bill.interval:
        low, high = (upright.place(end, _PLANE_BOTTOM, _PLANE_TOP) for end in bill.interval)
        shapes.append(Line(x, low, x, high, "main-interval"))
    shapes += _interval_shapes(_marks_of(acceptance), across, _PLANE_ACROSS, y, "main")
    anchor, shift = ("start", 12) if x < 60 else ("end", -12)
    shapes.append(Label(x, y - 12, f"this trial: {action}", f"strong halo {action}-text", anchor, shift))
    changes = (f"{numbers.change(each.of, each.difference)} ({numbers.interval(each)})" for each in (acceptance, bill))
    return Drawing(_PLANE_BOTTOM + 48, shapes, "Tasks solved changed by {} and the bill by {}.".format(*changes))


class IntervalRow(NamedTuple):
    """One named interval. `style` is `adopt`, `reject` or `undecided`."""

    name: str
    note: str
    style: str
    comparison: Comparison


def rows_drawing(panels: Sequence[tuple[str, Sequence[IntervalRow], Sequence[float]]], description: str) -> Drawing:
    """A forest plot. Each panel is its heading, its rows, and the thresholds to mark."""
    shapes: list[Shape] = []
    top = 0.0
    for heading, rows, thresholds in panels:
        if not (known := [row for row in rows if row.comparison.difference is not None]):
            continue
        axis = change_axis(
            known[0].comparison.of, [*thresholds, *(mark for row in known for mark in _marks_of(row.comparison))]
        )
        bottom = top + 26 + _WIDE_ROW * len(known)
        shapes += Label(0, top + 14, heading, "heading"), *columns(axis, FULL, top + 24, bottom)
        shapes += [Line(x, top + 24, x, bottom, "planned") for x in (axis.place(each, *FULL) for each in thresholds)]
        for index, row in enumerate(known):
            y = top + 40 + _WIDE_ROW * index
            shapes.append(named(0, y, row.name, 58, "strong halo"))
            shapes.append(Label(100, y, row.note, f"{row.style}-text halo", "end"))
            shapes += _interval_shapes(_marks_of(row.comparison), axis, FULL, y + 15, "side")
        top = bottom + 40
    return Drawing(max(top - 16, 0), shapes, description)
