import math
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.pages import report
from rich.cells import cell_len

from twoarm.render.report.charts import profile_drawing
from twoarm.render.report.drawing import Polyline, amount_axis, change_axis, clipped
from twoarm.study.outcomes import BUILT_IN_OUTCOMES

ACCEPTANCE, SPEND = BUILT_IN_OUTCOMES["acceptance"], BUILT_IN_OUTCOMES["spend"]


def several(low, high):
    return st.lists(st.floats(low, high), min_size=1, max_size=3)


def assert_sound(axis, values):
    slack = (axis.ticks[-1] - axis.ticks[0]) * 1e-8
    assert all(axis.ticks[0] - slack <= value <= axis.ticks[-1] + slack for value in values)
    assert 0 in axis.ticks
    assert 2 <= len({*map(axis.label, axis.ticks)}) == len(axis.ticks) <= 7
    places = [axis.place(tick, 0, 100) for tick in axis.ticks]
    assert (places[0], places[-1], places) == (0, 100, sorted({*places}))


@given(several(-1e18, 1e18) | several(-1, 1) | several(-1e-9, 1e-9), st.booleans())
def test_an_axis_holds_zero_and_every_value_with_a_few_distinct_ticks(values, centred):
    assert_sound(amount_axis(SPEND, values), values)
    assert_sound(axis := change_axis(SPEND, values, centred=centred), values)
    assert not centred or axis.place(0, 0, 100) == pytest.approx(50)


@given((several(-20, 20) | several(-1, 1)).map(lambda logs: [math.expm1(log) for log in logs]), st.booleans())
def test_so_does_the_axis_of_a_ratio(values, centred):
    assert_sound(axis := change_axis(replace(SPEND, scale="ratio"), values, centred=centred), values)
    assert not centred or axis.place(0, 0, 100) == pytest.approx(50)


def test_half_is_as_far_from_zero_as_double_and_a_ratio_past_the_axis_stays_on_it():
    axis = change_axis(replace(SPEND, scale="ratio"), [-0.5, 1])
    assert [(axis.label(tick), axis.place(tick, 0, 2)) for tick in axis.ticks] == [("-50%", 0), ("0", 1), ("+100%", 2)]
    wild = change_axis(replace(SPEND, scale="ratio"), [-1, 1e300])
    assert 0 <= wild.place(-1, 0, 1) < wild.place(0, 0, 1) < wild.place(1e300, 0, 1) <= 1


def test_the_profile_of_many_tasks_has_areas_in_proportion_and_stays_small():
    def area(points):
        return sum((after[0] - x) * abs(y - points[0][1]) for (x, y), after in pairwise(points))

    drawing = profile_drawing(ACCEPTANCE, [1] * 1000 + [0.5] * 1000 + [0] * 2500 + [-1] * 500, "old", "new")
    traces = {shape.style: shape.points for shape in drawing.shapes if isinstance(shape, Polyline)}
    assert area(traces["treatment"]) / area(traces["control"]) == pytest.approx(3)
    assert sum(map(len, traces.values())) == 10


@given(st.text(), st.integers(5, 40))
def test_a_clipped_name_fits_and_one_that_fits_is_whole(name, room):
    assert cell_len(clipped(name, room)) <= room
    assert (clipped(name, room) == name) == (cell_len(name) <= room)


def test_the_figure_in_the_docs_is_the_demos(demo_folder, tmp_path):
    """To renew it, copy r-decision.svg from `twoarm report main --out r.md` in a finished demo."""
    report(demo_folder, tmp_path / "r.md")
    kept = Path(__file__).parents[2] / "docs/images/demo-decision.svg"
    assert kept.read_text(encoding="utf-8") == (tmp_path / "r-decision.svg").read_text(encoding="utf-8")
