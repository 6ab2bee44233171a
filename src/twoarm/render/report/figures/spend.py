"""What was charged, job by job, against the ceiling."""

from collections.abc import Sequence
from itertools import accumulate

from twoarm.findings import counted
from twoarm.money import dollars
from twoarm.render.report.figures.axis import amount_axis, round_ticks
from twoarm.render.report.figures.drawing import Drawing, Label, Line, Trace
from twoarm.render.report.figures.frames import Span, key, levels
from twoarm.results.course import Charge
from twoarm.study.outcomes import BUILT_IN_OUTCOMES

_ACROSS: Span = 15, 96
_TOP, _BOTTOM = 44, 234
_MOST_POINTS = 400
# A ceiling that is further off than this many times the spend would flatten the lines.
_FAR = 4


def spend_drawing(charges: Sequence[Charge], jobs: int, ceiling: float, arms: Sequence[str]) -> Drawing:
    """`jobs` is how many were planned."""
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
    shown = [*range(0, len(charges), len(charges) // _MOST_POINTS + 1), len(charges)]
    for style, sums in running.items():
        shapes.append(Trace([(across(job), axis.place(sums[job], _BOTTOM, _TOP)) for job in shown], style))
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
