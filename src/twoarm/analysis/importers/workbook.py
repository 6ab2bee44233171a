"""xlsx: every visible sheet that has the columns, or those that the user names."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from twoarm.analysis.importers.cells import Cell
from twoarm.analysis.importers.layout import Header, Layout, NumberedCells, find_header, header_findings
from twoarm.analysis.importers.source import Faults, Source, check_archive, quoted
from twoarm.analysis.importers.tables import UNCALCULATED, Grid
from twoarm.core.errors import Finding, Refused, listing, refuse_any

_MAX_SHEET_ROWS = 1_048_576


def read_workbook(path: Path, layout: Layout, faults: Faults) -> list[Source]:
    with ExitStack() as files, warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it would drop on saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        return _read_sheets(_Workbook(path, files), layout, faults)


def _read_sheets(book: "_Workbook", layout: Layout, faults: Faults) -> list[Source]:
    sources, headers = [], []
    for title in book.chosen(layout):
        source, rows = Source(book.file, title), book.rows(title)
        header = find_header(rows, layout)
        headers.append((header, source))
        if header.usable or layout.sheets:
            refuse_any(header_findings(header, layout, source))
            Grid(source, header, layout, faults).read(_padded(rows, header))
            sources.append(source)
    if not sources:
        header, source = max(headers, key=lambda each: each[0].likeness, default=(Header(1, (), {}), Source(book.file)))
        raise Refused(*header_findings(header, layout, source))
    if others := [quoted(title) for title in book.titles if all(title != source.sheet for source in sources)]:
        sources[0].notes.append(f"Other sheets, not read: {listing(others)}.")
    return sources


def _padded(rows: Iterator[NumberedCells], header: Header) -> Iterator[NumberedCells]:
    for number, cells in rows:
        yield number, [*cells, *[""] * (len(header.cells) - len(cells))]


class _Workbook:
    def __init__(self, path: Path, files: ExitStack) -> None:
        self.file, self._path, self._files = str(path), path, files
        try:
            with zipfile.ZipFile(path) as archive:
                check_archive(archive, self.file)
                # Libraries that write formulas ask for this, and some save 0 as every result.
                self._awaits_calculation = bool(
                    re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
                )
            self._written = self._open(results=False)
        except Refused:
            raise
        except Exception as error:
            raise self._damaged() from error
        self.titles = [sheet.title for sheet in self._written.worksheets]

    def chosen(self, layout: Layout) -> list[str]:
        if not layout.sheets:
            return [title for title in self.titles if self._written[title].sheet_state == "visible"]
        titles = {title.casefold(): title for title in self.titles}
        refuse_any(
            Finding("unknown_sheet", f"There is no sheet {quoted(name)}. Known: {listing(self.titles, 30)}.", self.file)
            for name in layout.sheets
            if name.casefold() not in titles
        )
        return list(dict.fromkeys(titles[name.casefold()] for name in layout.sheets))

    def rows(self, title: str) -> Iterator[NumberedCells]:
        """A sheet's rows. openpyxl gives formulas or results, so a second reading starts at the first formula."""
        results, results_at = None, 0
        try:
            for number, written in enumerate(_rows(self._written, title), 1):
                if number > _MAX_SHEET_ROWS:
                    raise ValueError("more rows than a sheet can have")
                if any(cell.data_type == "f" for cell in written):
                    results = results or _rows(self._calculated, title)
                    saved = next(islice(results, number - results_at - 1, None))
                    results_at = number
                    yield number, [self._result(*pair) for pair in zip(written, saved, strict=True)]
                elif written:
                    yield number, [_cell(cell.value) for cell in written]
        # A damaged part raises whatever its zip, XML or number parser does.
        except Exception as error:
            raise self._damaged() from error

    def _result(self, written: Any, saved: Any) -> Cell:
        unsaved = saved.value is None and saved.data_type != "str"
        placeholder = self._awaits_calculation and saved.value == 0
        return UNCALCULATED if written.data_type == "f" and (unsaved or placeholder) else _cell(saved.value)

    @cached_property
    def _calculated(self) -> Any:
        return self._open(results=True)

    def _open(self, *, results: bool) -> Any:
        import openpyxl  # Slow to import, and most tables are text.

        file = self._files.enter_context(self._path.open("rb"))
        return openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)

    def _damaged(self) -> Refused:
        message = "This is not an xlsx workbook, or it is damaged. Save the table again, as xlsx or CSV."
        return Refused(Finding("unreadable_file", message, self.file))


def _rows(book: Any, title: str) -> Iterator[Any]:
    sheet = book[title]
    # Some programs record a sheet's size wrongly, and openpyxl would stop there.
    sheet.reset_dimensions()
    yield from sheet.iter_rows()


def _cell(value: object) -> Cell:
    if value is None:
        return ""
    return float(value) if isinstance(value, int | float) and not isinstance(value, bool) else str(value)
