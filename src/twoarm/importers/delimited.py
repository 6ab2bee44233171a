"""CSV and TSV, with whichever separator makes a header."""

import csv
import io
from collections.abc import Iterator, Sequence

from twoarm.findings import counted, refuse_any
from twoarm.importers.grid import AMOUNT_COLUMNS, Grid, is_blank
from twoarm.importers.layout import Header, Layout, NumberedCells, find_header, header_findings
from twoarm.importers.limits import MOST_TEXT_BYTES, check_text
from twoarm.importers.source import Faults, Source

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_CHARACTERS = 1_000_000


def read_delimited(text: str, source: Source, layout: Layout, faults: Faults) -> None:
    check_text(text, source.file)
    # A column that is not read may hold a whole patch or transcript.
    csv.field_size_limit(MOST_TEXT_BYTES)
    header, separator, start = max(
        (_header(text, separator, layout) for separator in _SEPARATORS), key=lambda found: found[0].likeness
    )
    refuse_any(header_findings(header, layout, source))
    body = _body(text[start:], separator, header, source, faults)
    Grid(source, header, layout, faults).read(body, comma_separated=separator == ",")


def _header(text: str, separator: str, layout: Layout) -> tuple[Header, str, int]:
    lines = io.StringIO(text[:_HEADER_WITHIN_CHARACTERS], newline="")
    header = find_header(enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1), layout)
    return header, separator, lines.tell()


def _body(text: str, separator: str, header: Header, source: Source, faults: Faults) -> Iterator[NumberedCells]:
    # Strict, or one stray quotation mark would swallow the rows after it.
    records = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    number, width = header.number, len(header.cells)
    try:
        for number, cells in enumerate(records, header.number + 1):
            if len(cells) == width or _lines_up(cells, header, separator):
                yield number, cells
            elif not is_blank(cells):
                faults.add(source.finding("ragged_row", _why_ragged(number, len(cells), width, separator), number))
    except csv.Error:
        message = (
            f"Row {number + 1} has a quotation mark that is not closed at the end of its cell. "
            'Put the whole cell in quotation marks, and write any inside it as "".'
        )
        faults.add(source.finding("unclosed_quote", message, number + 1))


def _lines_up(cells: Sequence[str], header: Header, separator: str) -> bool:
    """Whether a row differs from the header only by separators at the end of one of them."""
    if len(cells) < len(header.cells):
        return is_blank(header.cells[len(cells) :])
    # 0,17 without quotation marks is two cells, and pushes an empty last cell past the header.
    amounts = [at for column, at in header.positions.items() if column in AMOUNT_COLUMNS]
    split = separator == "," and any(cells[at].lstrip("$").isdigit() and cells[at + 1][:1].isdigit() for at in amounts)
    return is_blank(cells[len(header.cells) :]) and not split


def _why_ragged(number: int, cells: int, width: int, separator: str) -> str:
    name = "a tab" if separator == "\t" else f"'{separator}'"
    remedy = (
        f"Put quotation marks around any name or number that holds {name}."
        if cells > width
        else "Give it a cell for every column, empty where unknown, or delete it if it is no job."
    )
    return f"Row {number} has {counted(cells, 'cell')} where the header has {width}. {remedy}"
