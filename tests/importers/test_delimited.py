import codecs
import csv
import io
import os
import threading
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from importers.all_rows import read_rows

from twoarm.analysis.importers import Layout, read_sources
from twoarm.analysis.importers import source as limits
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Refused

CLEAN = """task,arm,repetition,stratum,accepted,cost_usd,wall_seconds,total_tokens
café,old,1,small,1,0.25,1234.5,120345
café,new,1,small,0,1.125,,900
"""
ROWS = [
    Observation("café", "old", 1, "small", {"acceptance": 1, "spend": 0.25, "wall_time": 1234.5, "tokens": 120345}),
    Observation("café", "new", 1, "small", {"acceptance": 0, "spend": 1.125, "wall_time": None, "tokens": 900}),
]
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def table(tmp_path):
    def write(content, name="results.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def findings(*paths, layout=None):
    with pytest.raises(Refused) as refused:
        read_rows(paths, layout)
    return refused.value.findings


def places(*paths, layout=None):
    return [(finding.code, finding.line) for finding in findings(*paths, layout=layout)]


SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "full-width letters": CLEAN.replace("small", "\uff53mall", 1),
    "semicolons and decimal commas": EUROPEAN,
    "grouped digits": EUROPEAN.replace("120345", "120.345").replace("1234,5", "1\u202f234,5"),
    "quoted decimal commas": CLEAN.replace("0.25", '"0,25"').replace("1.125", '"1,125"'),
    "units": CLEAN.replace("0.25", "$0.25").replace("1.125", "1.125 USD").replace("1234.5", '"1,234.5 s"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": '"Agents, compared" by task, arm\n\nExported;today\n' + CLEAN,
    "empty rows": HEADER + "\n,,,,,,,\n" + FIRST + "  \n,,\n" + SECOND + "\n\n",
    "headings as words": "Task,ARM,Repetition,Stratum,Accepted?,Cost (USD),Wall seconds,totalTokens\n" + FIRST + SECOND,
    "wrapped heading": CLEAN.replace("cost_usd", '"cost\nusd"'),
    "spaces": CLEAN.replace(",", " , "),
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator on rows only": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "index column": "," + HEADER + "0," + FIRST + "1," + SECOND,
    "joined files": HEADER + FIRST + "\ufeff" + HEADER + SECOND,
    "total": CLEAN + "Total,,,,1,1.375,1234.5,121245\n",
    "whole numbers with a point": CLEAN.replace(",1,", ",1.0,").replace(",0,", ",0.0,"),
    "R's unknown": CLEAN.replace(",,", ",NA,"),
    "stratum given once": CLEAN.replace("new,1,small", "new,1,"),
    "long cell": f"notes,{HEADER}{'x' * 200_000},{FIRST},{SECOND}",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_rows(table, form):
    assert read_rows([table(SAVED_FORMS[form])]) == ROWS


@given(
    st.lists(
        st.text(st.characters(categories=["Lo"], max_codepoint=0xD7A3) | st.sampled_from('aéñß€,;"|'), min_size=1),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_name_survives_any_separator_and_encoding(tmp_path_factory, names, separator, encoding):
    names = [unicodedata.normalize("NFC", f"{number}{name}") for number, name in enumerate(names)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["task", "arm", "accepted"], *([name, "a", 1] for name in names)])
    path = tmp_path_factory.getbasetemp() / "names.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    assert [row.task for row in read_rows([path])] == names


@pytest.mark.parametrize(
    ("yes", "no"),
    [("TRUE", "False"), ("Yes", "n"), ("pass", "FAILED"), ("WAHR", "FALSCH"), ("100%", "0%"), ("1,0", "0,00")],
)
def test_words_for_acceptance(table, yes, no):
    rows = read_rows([table(f"task;arm;accepted\na;x;{yes}\nb;x;{no}\nc;x;\n")])
    assert [row.values["acceptance"] for row in rows] == [1, 0, None]


def test_names_that_differ_only_in_case_are_one_and_it_is_said(table):
    (source,) = read_sources([table("task,arm,accepted\nvat,Old,1\nvat,new,1\ntax,new,0\nVAT,NEW,0\n")])
    assert {(row.task, row.arm) for row in source.rows} == {("vat", "Old"), ("vat", "new"), ("tax", "new")}
    assert "'NEW' as 'new'" in " ".join(source.notes)


def test_a_stray_full_stop_makes_no_new_arm(table):
    (source,) = read_sources([table("task,arm,accepted\n1.1,old.,1\n11,old,1\n1.10,old,0\n")])
    assert [(row.task, row.arm) for row in source.rows] == [("1.1", "old"), ("11", "old"), ("1.10", "old")]
    assert "'old.' as 'old'" in " ".join(source.notes)


def test_an_arm_may_be_called_none_or_total(table):
    rows = read_rows([table("arm,task,accepted\nnone,total,1\ntotal,NA,0\n")])
    assert [(row.arm, row.task) for row in rows] == [("none", "total"), ("total", "NA")]


@pytest.mark.parametrize(
    ("text", "mark", "spend"),
    [
        ("task;arm;cost_usd\na;x;1,234\nb;x;0,5\n", None, 1.234),
        ("task;arm;cost_usd\na;x;1,234\nb;x;0.5\n", None, 1234),
        ("task;arm;cost_usd\na;x;1.234\nb;x;0,5\n", None, 1234),
        ("task;arm;cost_usd;wall_seconds\na;x;1.234;2,5\n", None, 1234),
        ("task;arm;cost_usd;wall_seconds\na;x;1.234;2.5\n", None, 1.234),
        ("task,arm,cost_usd\na,x,1.234\n", None, 1.234),
        ("task;arm;cost_usd\na;x;1,234\n", ",", 1.234),
        ("task;arm;cost_usd\na;x;1,234\n", ".", 1234),
        ("task,arm,cost_usd\na,x,1.234\nb,x,0.5\n", ",", 1234),
        ("task;arm;cost_usd\na;x;1,5E-03\n", None, 0.0015),
        ("task;arm;cost_usd\na;x;1.234.567\n", None, 1234567),
    ],
)
def test_the_table_or_the_user_settles_the_decimal_mark(table, text, mark, spend):
    assert read_rows([table(text)], Layout(decimal_mark=mark))[0].values["spend"] == spend


@pytest.mark.parametrize("rows", ["a;x;1,234", "a;x;1.234", "a;x;1,234\nb;x;0.5\nc;x;0,5"])
def test_an_ambiguous_number_is_refused(table, rows):
    (finding,) = findings(table(f"task;arm;cost_usd\n{rows}\n"))
    assert (finding.code, finding.line) == ("ambiguous_number", 2)
    assert all(part in finding.message for part in ("1234", "1.234", "--decimal"))


def test_tokens_are_not_counted_in_thousandths(table):
    assert read_rows([table('task,arm,total_tokens\na,x,"12,345"\n')])[0].values["tokens"] == 12345


@pytest.mark.parametrize(
    ("column", "cell"),
    [("accepted", cell) for cell in ("maybe", "2", "0.5", "-1", "=1", "1%")]
    + [
        ("cost_usd", cell)
        for cell in ("inf", "1e999", "9" * 400, "-0.5", "-", "$-", "€3", "1_000", "1,2,3", "#DIV/0!", ".")
    ]
    + [("wall_seconds", "12:30"), ("wall_seconds", "5 ms"), ("total_tokens", "12k"), ("repetition", "1.5")],
)
def test_an_unreadable_cell_is_refused_with_its_row(table, column, cell):
    other = "cost_usd" if column == "accepted" else "accepted"
    (finding,) = findings(table(f"task;arm;{other};{column}\na;x;1;1\nb;x;1;{cell}\n"))
    assert (finding.code, finding.line) == ("unreadable_cell", 3)
    assert f"'{column}'" in finding.message
    assert cell[:20] in finding.message


def test_row_numbers_are_the_spreadsheets_not_the_files_lines(table):
    path = table('"A title\nof two lines"\n\ntask,arm,accepted,notes\na,x,1,"two\nlines"\n\nb,x,what,\n,x,1,\n')
    assert places(path) == [("unreadable_cell", 6), ("unreadable_cell", 7)]


def test_duplicates_name_both_rows_within_a_file_and_across_files(table):
    (within,) = findings(table(CLEAN + FIRST.replace("old", "OLD ")))
    assert (within.code, within.line) == ("duplicate_row", 4)
    assert "repeats row 2:" in within.message
    first, second = table(CLEAN, "a.csv"), table(HEADER + SECOND, "b.csv")
    (across,) = findings(first, second)
    assert (across.file, across.line) == (str(second), 2)
    assert f"row 3 of {first}" in across.message


def test_rows_with_no_repetition_are_repetitions_and_it_is_said(table):
    (source,) = read_sources([table("task,arm,accepted\na,x,1\na,x,1\n")])
    assert len(source.rows) == 2
    assert "1 row with an earlier row's task and arm" in source.notes[0]


def test_several_files_are_one_table(table):
    european = "".join(EUROPEAN.splitlines(keepends=True)[:2])
    assert read_rows([table(european, "a.txt"), table(HEADER + SECOND, "b.csv")]) == ROWS


def test_a_file_named_twice_is_refused(table, tmp_path):
    (tmp_path / "link.csv").symlink_to(table(CLEAN))
    assert places(tmp_path / "results.csv", tmp_path / "link.csv") == [("repeated_path", None)]


@pytest.mark.parametrize(
    ("content", "code", "row"),
    [
        (CLEAN.replace("new,1,small", "new,1,large"), "task_in_two_strata", 3),
        (CLEAN[:-8], "ragged_row", 3),
        (CLEAN.replace("0.25", "0,25"), "ragged_row", 2),
        ("task,arm,cost_usd,wall_seconds\na,x,0,25,\n", "ragged_row", 2),
        ('task,arm,accepted,notes\na,x,1,"oops\nb,x,0,\n', "unclosed_quote", 2),
        ("task,arm,accepted,Accepted\na,x,1,0\n", "repeated_column", 1),
        ("Results\ntask,arm,score\na,x,1\n", "missing_column", 2),
        (HEADER, "empty_table", None),
        ("", "empty_table", None),
        (b"PAR1", "unreadable_file", None),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "unreadable_file", None),
        (bytes(range(256)), "unreadable_file", None),
    ],
)
def test_a_broken_table_is_refused_with_the_cause(table, content, code, row):
    assert places(table(content)) == [(code, row)]


def test_many_faults_are_cut_short(table):
    found = findings(table("task,arm,accepted\n" + "a,x,what\n" * 500))
    assert [finding.line for finding in found] == [*range(2, 52), None]


def test_other_headings_can_be_named(table):
    path = table("Instance ID,model,arm,resolved,cost\nvat,old,left,yes,3\n")
    assert "'Instance ID', 'model'" in findings(path)[0].message
    headings = {"task": "instance_id", "arm": "model", "accepted": "resolved"}
    (source,) = read_sources([path], Layout(headings))
    assert source.rows == [Observation("vat", "old", None, None, {"acceptance": 1})]
    assert source.notes == ["Columns not read: 'arm', 'cost'."]
    assert places(path, layout=Layout(headings | {"cost_usd": "price"})) == [("missing_column", 1)]
    with pytest.raises(Refused, match="Did you mean 'cost_usd'"):
        Layout({"cost": "price"})


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("last_line_ends", [True, False])
def test_the_row_limit_is_exact_and_covers_all_files(table, monkeypatch, end, encoding, last_line_ends):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)

    def content(rows):
        return (end.join(["task,arm,accepted", *rows]) + end * last_line_ends).encode(encoding)

    assert len(read_rows([table(content(["a,x,1"] * 3))])) == 3
    assert places(table(content(["unread"] * 4))) == [("too_many_rows", None)]
    assert places(*(table(content(["unread"] * 2), name) for name in "ab")) == [("too_many_rows", None)]


def test_five_million_rows_are_the_limit(table):
    assert "5,000,000" in findings(table(b"task,arm,accepted\n" + b"a,x,1\n" * 5_000_001))[0].message


def test_a_pipe_is_read(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert read_rows([pipe]) == ROWS


@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.binary(max_size=3) | st.sampled_from([b'"', b",", b"\r", b"\n"])),
        max_size=4,
    )
)
def test_damage_gives_rows_or_findings_and_never_a_traceback(tmp_path_factory, edits):
    content = bytearray(CLEAN.encode())
    for at, replacement in edits:
        content[at : at + 1] = replacement
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(content)
    try:
        rows = read_rows([path])
    except Refused as refused:
        assert {finding.file for finding in refused.findings} == {str(path)}
    else:
        assert all(row.task and row.arm for row in rows)
