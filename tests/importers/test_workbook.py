import datetime
import re
import zipfile

import openpyxl
import pytest
from importers.all_rows import read_rows

from twoarm.analysis.importers import Layout, read_sources
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Refused

HEADER = ["Task", "Arm", "Repetition", "Accepted", "Cost (USD)"]
OLD, NEW = [17, "old", 1, True, 1.234], ["17", "new", 1, "fail", None]
ROWS = [
    Observation("17", "old", 1, None, {"acceptance": 1, "spend": 1.234}),
    Observation("17", "new", 1, None, {"acceptance": 0, "spend": None}),
]
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def workbook(tmp_path):
    def write(hidden=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "results.xlsx")
        return tmp_path / "results.xlsx"

    return write


def edit(path, part, pattern, replacement):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[part], changes = re.subn(pattern, replacement, parts[part])
    assert changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def finding(path, layout=None):
    with pytest.raises(Refused) as refused:
        read_rows([path], layout)
    (only,) = refused.value.findings
    return only


def test_a_table_is_found_on_a_later_sheet_under_a_title(workbook):
    data = [["Results"], [], *([None, *row] for row in (HEADER, OLD, [], NEW))]
    (source,) = read_sources([workbook(notes=[["Read me"]], data=data)])
    assert (source.rows, source.numbers) == (ROWS, [4, 6])
    assert source.notes == ["Other sheets, not read: 'notes'."]


def test_every_visible_sheet_with_the_columns_is_read(workbook):
    assert read_rows([workbook(old=[HEADER, OLD], new=[HEADER, NEW], copy=[HEADER, OLD], hidden=["copy"])]) == ROWS


def test_a_copied_sheet_is_refused_until_one_is_chosen(workbook):
    path = workbook(data=[HEADER, OLD, NEW], copy=[HEADER, NEW])
    assert re.match("Sheet 'copy': Row 2 repeats row 3 of .*sheet 'data'", finding(path).message)
    assert read_rows([path], Layout(sheets=["Data"])) == ROWS
    assert "Known: data, copy." in finding(path, Layout(sheets=["other"])).message


def test_the_sheet_most_like_a_table_is_the_one_explained(workbook):
    found = finding(workbook(notes=[["Read me"]], data=[["task", "model", "accepted"]]))
    assert found.message.startswith("Sheet 'data': There is no column 'arm'")


def test_a_formula_is_read_only_by_its_saved_result(workbook):
    path = workbook(data=[HEADER, [*OLD[:4], "=1234/1000"], NEW])
    assert (finding(path).line, "no saved result" in finding(path).message) == (2, True)
    edit(path, SHEET, rb"</f><v ?/>|</f><v></v>", b"</f><v>0</v>")
    assert "no saved result" in finding(path).message
    edit(path, "xl/workbook.xml", rb'fullCalcOnLoad="1"', b"")
    assert read_rows([path])[0].values["spend"] == 0
    edit(path, SHEET, rb"</f><v>0", b"</f><v>1.234")
    assert read_rows([path]) == ROWS


def test_a_formula_whose_result_is_empty_is_unknown(workbook):
    path = workbook(data=[HEADER, OLD, [], [*NEW[:4], '=""']])
    edit(path, SHEET, rb'<c r="E4"', b'<c r="E4" t="str"')
    assert read_rows([path]) == ROWS


def test_a_formula_in_another_column_does_not_matter(workbook):
    assert read_rows([workbook(data=[[*HEADER, "double"], [*OLD, "=E2*2"], [*NEW, "=E3*2"]])]) == ROWS


@pytest.mark.parametrize("cost", [datetime.date(2026, 1, 5), "#REF!", True, -1])
def test_a_cell_that_is_no_amount_is_refused(workbook, cost):
    found = finding(workbook(data=[HEADER, OLD, [*NEW[:4], cost]]))
    assert (found.code, found.line) == ("unreadable_cell", 3)


def test_real_numbers_do_not_settle_a_number_typed_as_text(workbook):
    assert finding(workbook(data=[HEADER, [*OLD[:4], 0.5], [*NEW[:4], "1,234"]])).code == "ambiguous_number"


def test_a_wrongly_recorded_size_loses_no_row(workbook):
    path = workbook(data=[HEADER, OLD, NEW])
    edit(path, SHEET, rb'<dimension ref="[^"]*"', b'<dimension ref="A1:B2"')
    assert read_rows([path]) == ROWS


def test_a_workbook_is_known_by_its_content(workbook, tmp_path):
    assert read_rows([workbook(data=[HEADER, OLD, NEW]).rename(tmp_path / "results.csv")]) == ROWS


@pytest.mark.parametrize(
    ("pattern", "replacement", "code"),
    [
        (rb"</sheetData>.*", b"", "unreadable_file"),
        (rb'<row r="3"', b'<row r="2000000000"', "unreadable_file"),
        (rb"</sheetData>", b" " * 10_000_000 + b"</sheetData>", "too_large"),
    ],
    ids=["cut short", "row past the end", "zip bomb"],
)
def test_a_damaged_workbook_is_refused(workbook, pattern, replacement, code):
    path = workbook(data=[HEADER, OLD, NEW])
    edit(path, SHEET, pattern, replacement)
    assert finding(path).code == code


def test_half_a_download_is_refused(workbook):
    path = workbook(data=[HEADER, OLD, NEW])
    path.write_bytes(path.read_bytes()[:1000])
    assert finding(path).code == "unreadable_file"
