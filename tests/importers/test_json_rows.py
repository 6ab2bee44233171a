import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from importers.all_rows import read_rows

from twoarm.analysis.importers import Layout
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Refused

JOBS = [
    {"task": "é", "arm": "old", "repetition": 1, "accepted": True, "cost_usd": 1.234},
    {"task": 2**60 + 1, "arm": "new", "repetition": 1, "accepted": None},
]
LINES = "".join(f"{json.dumps(job, ensure_ascii=False)}\n" for job in JOBS)
ROWS = [
    Observation("é", "old", 1, None, {"acceptance": 1, "spend": 1.234}),
    Observation(str(2**60 + 1), "new", 1, None, {"acceptance": None, "spend": None}),
]


def read(folder, text, layout=None, encoding="utf-8"):
    (folder / "jobs.txt").write_bytes(text.encode(encoding))
    return read_rows([folder / "jobs.txt"], layout)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\n# made by hand\n" + LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("null", "NaN").replace("true", '"Pass"').replace('"accepted"', '"Accepted "', 1),
        LINES.replace('"cost_usd": 1.234', '"cost": {"usd": 1.234}'),
        json.dumps(JOBS, indent=2),
        f"```jsonl\n{LINES}```",
        "".join(json.dumps(job, indent=2) for job in JOBS),
    ],
)
def test_however_it_is_laid_out_an_object_is_a_row(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding=encoding) == ROWS


def test_a_key_inside_another_may_be_named(tmp_path):
    text = '{"task": {"id": "a"}, "arm": "old", "result": {"ok": false}}'
    layout = Layout({"task": "task.id", "accepted": "result.ok"})
    assert read(tmp_path, text, layout) == [Observation("a", "old", None, None, {"acceptance": 0})]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('{"task": "c", "arm": "old", "acce', "invalid_json"),
        ("{'task': 'c'}", "invalid_json"),
        ("[1]", "invalid_json"),
        ("[" * 100_000, "invalid_json"),
        ('{"task": "c", "arm": "old", "accepted": 1, "accepted": 0}', "repeated_column"),
        ('{"task": "c", "arm": "old", "accepted": {"value": 1}}', "unreadable_cell"),
        ('{"task": ["c"], "arm": "old"}', "unreadable_cell"),
        ('{"task": "c", "arm": "old", "accepted": 0.5}', "unreadable_cell"),
        ('{"task": "c", "arm": "old", "cost_usd": Infinity}', "unreadable_cell"),
        ('{"task": "c", "arm": "old", "cost_usd": true}', "unreadable_cell"),
        ('{"task": "c", "arm": "old", "cost_usd": "1,234"}', "ambiguous_number"),
        ('{"task": "c", "accepted": 1}', "unreadable_cell"),
        (LINES.splitlines()[0], "duplicate_row"),
    ],
    ids=lambda value: value[:60],
)
def test_a_bad_line_is_refused_by_its_number(tmp_path, line, code):
    with pytest.raises(Refused) as refused:
        read(tmp_path, f"{LINES}\n{line}\n")
    assert [(each.code, each.line) for each in refused.value.findings] == [(code, 4)]


def test_a_title_in_brackets_is_still_a_title(tmp_path):
    assert len(read(tmp_path, "[draft] {x}\ntask,arm,accepted\na,old,1\n")) == 1


@given(
    st.lists(
        st.tuples(st.text('ab,"\u2028é', min_size=1).filter(str.strip), st.none() | st.booleans(), st.floats(0, 1e9)),
        min_size=1,
        max_size=5,
    )
)
def test_json_lines_and_csv_agree(tmp_path_factory, jobs):
    folder, keys = tmp_path_factory.getbasetemp(), ["arm", "task", "accepted", "cost_usd"]
    with (folder / "jobs.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([keys, *(["old", *job] for job in jobs)])
    lines = (json.dumps(dict(zip(keys, ["old", *job], strict=True)), ensure_ascii=False) for job in jobs)
    assert read(folder, "\n".join(lines)) == read_rows([folder / "jobs.csv"])
