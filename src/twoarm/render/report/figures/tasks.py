"""Each task's result: by name where there are few, and as one profile where there are many."""

from collections.abc import Sequence
from itertools import groupby

from twoarm.findings import counted
from twoarm.render.report.figures.axis import amount_axis, change_axis
from twoarm.render.report.figures.drawing import Dot, Drawing, Label, Line, Shape, Trace
from twoarm.render.report.figures.frames import Span, beside, columns, key, levels, row_name
from twoarm.results.task_results import TaskResult
from twoarm.study.outcomes import Outcome

_BESIDE_TICKS: Span = 15, 99
_ROW = 20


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
    """`differences` are in falling order, and each gets an equal slice of the width."""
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
        Trace([(points[0][0], zero), *points, (points[-1][0], zero)], arm) for arm, points in outlines.items() if points
    ]
    grid = levels(axis, _BESIDE_TICKS, top, bottom)
    order = f"{counted(len(differences), 'task')}, in order of their difference"
    shapes.append(Label((left + right) / 2, bottom + 22, order, "muted", "middle"))
    return Drawing(bottom + 30, [*grid, *shapes], f"The difference in {outcome.id} on each of {order}.")
