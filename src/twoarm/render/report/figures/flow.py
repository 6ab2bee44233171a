"""From planned to analysed pairs, as clinical trials chart their patients."""

from collections.abc import Sequence

from twoarm.findings import counted
from twoarm.render.report.figures.drawing import Arrow, Box, Drawing, Label, Line, Shape, named
from twoarm.results.course import ArmFlow

_CENTRES = 24.5, 75.5
_WIDTH, _LINE, _GAP = 48, 18, 22


def flow_drawing(flows: Sequence[ArmFlow], planned: int, start: Sequence[str], end: Sequence[str]) -> Drawing:
    """`start` and `end` are the lines of the first and the last box."""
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
