import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from importers.all_rows import read_rows

from twoarm.analysis.importers.layout import OUTCOME_COLUMNS
from twoarm.analysis.observations import Observation
from twoarm.render.export import export_text


def test_custom_outcomes_follow_and_negative_numbers_stay_numbers():
    row = Observation("vat", "old", 1, None, {"acceptance": True, "spend": 0.25, "lines": -3.0, "Task": 2, "-x": None})
    row.values["turns"] = 7
    assert export_text([row], ",", [False]).splitlines() == [
        "task,arm,repetition,stratum,accepted,cost_usd,wall_seconds,total_tokens,'-x,outcome Task,lines,"
        "turns,tool_calls,lines_changed,false_done,uptake",
        "vat,old,1,,1,0.25,,,,2,-3,7,,,,0",
    ]


@pytest.mark.parametrize("opened_with", ",;\t")
@pytest.mark.parametrize("name", ["=1+1", "+1", "-1+1", "@SUM(1)", "\t=1", "\r=1", " =1", "a;=1", "a,=1", 'a;"=1'])
def test_no_name_can_run_as_a_formula(name, opened_with):
    text = export_text([Observation(name, name, 1, name, {name: 1})], ",", [None])
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=opened_with) for cell in row]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]


@given(
    st.text("aé1=-+@'\".;,\uff1d", min_size=1),
    st.lists(
        st.none() | st.floats(0, 1e12) | st.integers(1000, 999_999).map(lambda n: n / 1000), min_size=3, max_size=3
    ),
    st.sampled_from(",\t"),
)
@example('"=', [None] * 3, ",")
@example("a;'=1", [None] * 3, ",")
def test_an_export_reads_back_unchanged(tmp_path_factory, name, amounts, separator):
    row = Observation(name, name, 2, name, dict(zip(OUTCOME_COLUMNS, [1, *amounts], strict=True)))
    path = tmp_path_factory.getbasetemp() / "export.csv"
    path.write_text(export_text([row], separator, [True]), encoding="utf-8")
    assert read_rows([path]) == [row]
