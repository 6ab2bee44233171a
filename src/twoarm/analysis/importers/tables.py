"""Tables as rows: CSV, TSV, JSON Lines, and the grid of cells that sheets share with them."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import repeat
from operator import itemgetter
from typing import TypeVar

from twoarm.analysis.importers.cells import (
    Cell,
    TypedNumber,
    UnreadableCell,
    marks_shown,
    read_amount,
    read_answer,
    read_name,
    read_repetition,
    settle,
)
from twoarm.analysis.importers.layout import (
    OUTCOME_COLUMNS,
    Header,
    Layout,
    NumberedCells,
    find_header,
    header_findings,
    heading_key,
)
from twoarm.analysis.importers.source import MAX_TEXT_BYTES, Faults, Source, quoted
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Refused, counted, listing, refuse_any

T = TypeVar("T")
AMOUNT_COLUMNS = ("cost_usd", "wall_seconds", "total_tokens")
# Stands in a sheet's cell for a formula that no spreadsheet has calculated. XML cannot hold this text.
UNCALCULATED = "\x01formula"
# Stands in for a list or an object in JSON.
NOT_ONE_VALUE = "\x01nested"
_EXPECTED = {
    "repetition": "a whole number",
    "accepted": "1 or 0, true or false, yes or no, pass or fail",
    "cost_usd": "a number of dollars, 0 or more",
    "wall_seconds": "a number of seconds, 0 or more",
    "total_tokens": "a number of tokens, 0 or more",
}
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|(sum|mean|average):?", re.IGNORECASE)
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_CHARACTERS = 1_000_000
_BETWEEN = r"(?:\s|\ufeff|(?:#|//|```)[^\r\n]*)*+"
_GAP, _JSON_START = re.compile(_BETWEEN), re.compile(rf"""{_BETWEEN}(?:\[\s*)?\{{\s*["'}}]""")
_LINE_END = re.compile(r"\r\n?|\n")
_MAX_HEADINGS = 1000


def is_blank(cells: Sequence[Cell]) -> bool:
    return not any(str(cell).strip() for cell in cells)


class Grid:
    """A table's cells, read by column, since a column has few distinct cells and its numbers explain one another."""

    def __init__(self, source: Source, header: Header, layout: Layout, faults: Faults) -> None:
        self._source, self._header, self._layout, self._faults = source, header, layout, faults
        self._columns: dict[str, Sequence[Cell]] = {}

    def read(self, body: Iterable[NumberedCells], *, comma_separated: bool = False) -> None:
        """Fill the source. Its rows mean nothing if a fault was found."""
        self._columns = dict(zip(self._header.positions, zip(*self._jobs(body), strict=True), strict=False))
        if not self._columns:
            return
        known = self._header.positions.values()
        if others := [quoted(cell) for at, cell in enumerate(self._header.cells) if at not in known and cell != ""]:
            self._source.notes.append(f"Columns not read: {listing(others)}.")
        absent = [None] * len(self._source.numbers)
        repetitions = self._read("repetition", read_repetition) if "repetition" in self._columns else absent
        strata = self._names("stratum") if "stratum" in self._columns else absent
        values = self._amounts(comma_separated)
        if "accepted" in self._columns:
            values["accepted"] = self._read("accepted", read_answer)
        outcomes = {outcome: values[column] for outcome, column in OUTCOME_COLUMNS.items() if column in values}
        results = map(dict, map(zip, repeat(tuple(outcomes)), zip(*outcomes.values(), strict=True)))
        tasks, arms = self._names("task"), self._names("arm")
        self._refuse_totals_by_arm(tasks, repetitions, values.get("accepted", absent))
        self._source.rows = list(map(Observation, tasks, arms, repetitions, strata, results))  # type: ignore[arg-type]

    def _jobs(self, body: Iterable[NumberedCells]) -> Iterable[Sequence[Cell]]:
        positions = self._header.positions
        pick, arm_at = itemgetter(*positions.values()), positions["arm"]
        header_keys = [heading_key(cell) for cell in pick(self._header.cells)]
        arm_heading = self._header.cells[arm_at]
        for number, cells in body:
            arm = cells[arm_at]
            if arm == arm_heading and [heading_key(cell) for cell in pick(cells)] == header_keys:
                continue  # Files joined end to end repeat their header.
            if not str(arm).strip() or arm_at == 0:
                if is_blank(cells):
                    continue
                if self._is_total(cells):
                    self._source.notes.append(f"Row {number} is a total, and was not read.")
                    continue
            self._source.numbers.append(number)
            yield pick(cells)

    def _is_total(self, cells: Sequence[Cell]) -> bool:
        names = [str(cells[self._header.positions[column]]).strip() for column in ("task", "arm")]
        return not all(names) and any(_TOTAL.fullmatch(str(cell).strip()) for cell in cells)

    def _refuse_totals_by_arm(
        self, tasks: Sequence[str | None], repetitions: Sequence[object], accepted: Sequence[object]
    ) -> None:
        """Refuse what may be an arm's total. Only a repetition or a pass or fail shows that `sum` is a task."""
        labels = {task for task in set(tasks) if task and _TOTAL.fullmatch(task)}
        for at, task in enumerate(tasks) if labels else ():
            if task in labels and repetitions[at] is None and accepted[at] is None:
                number = self._source.numbers[at]
                message = (
                    f"Row {number}: '{task}' may sum up other rows. Delete the row or, if it is a task, rename it."
                )
                self._faults.add(self._source.finding("ambiguous_total", message, number))

    def _names(self, column: str) -> list[str | None]:
        def name(cell: Cell) -> str | None:
            text = read_name(cell)
            if cell in (UNCALCULATED, NOT_ONE_VALUE) or (not text and column != "stratum"):
                raise UnreadableCell
            return text or None

        return self._read(column, name)

    def _read(self, column: str, reader: Callable[[Cell], T]) -> list[T | None]:
        return list(map(self._meanings(column, reader).get, self._columns[column]))

    def _meanings(self, column: str, reader: Callable[[Cell], T]) -> dict[Cell, T]:
        meanings, unreadable = {}, set()
        for cell in set(self._columns[column]):
            try:
                meanings[cell] = reader(cell)
            except UnreadableCell:
                unreadable.add(cell)
        self._report(column, unreadable, "unreadable_cell", partial(_why_unreadable, column))
        return meanings

    def _amounts(self, comma_separated: bool) -> dict[str, list[float | None]]:
        present = [column for column in AMOUNT_COLUMNS if column in self._columns]
        amounts = {column: self._meanings(column, partial(read_amount, column=column)) for column in present}
        values, shown = {}, {column: marks_shown(cells.values()) for column, cells in amounts.items()}
        given = {self._layout.decimal_mark} if self._layout.decimal_mark else None
        for column, cells in amounts.items():
            counts = column == "total_tokens"
            marks = given or shown[column] or (set() if counts else set().union(*shown.values()))
            settled = settle(cells, marks, counts=counts, comma_separated=comma_separated)
            self._report(column, cells.keys() - settled.keys(), "ambiguous_number", partial(_why_ambiguous, cells))
            values[column] = list(map(settled.get, self._columns[column]))
        return values

    def _report(self, column: str, faulty: set[Cell], code: str, why: Callable[[Cell], str]) -> None:
        if not faulty:
            return
        heading = quoted(self._header.cells[self._header.positions[column]])
        for number, cell in zip(self._source.numbers, self._columns[column], strict=True):
            if cell in faulty:
                self._faults.add(self._source.finding(code, f"Row {number}, column {heading}: {why(cell)}", number))


def _why_unreadable(column: str, cell: Cell) -> str:
    if cell == UNCALCULATED:
        return "the formula has no saved result. Open the workbook in a spreadsheet, recalculate it and save it."
    if cell == NOT_ONE_VALUE:
        return f"this is a list or an object. Give one value, or name a key in it with --column {column}=OUTER.INNER."
    if column not in _EXPECTED:
        return (
            f"the cell is empty. Every row needs its own {column}: fill in merged cells, "
            "and delete rows of notes or units."
        )
    return f"cannot read {quoted(cell)}. Write {_EXPECTED[column]}, or leave the cell empty if it is unknown."


def _why_ambiguous(amounts: Mapping[Cell, TypedNumber | None], cell: Cell) -> str:
    point, comma = amounts[cell] or (0, 0)
    return (
        f"{quoted(cell)} could be {point:g} or {comma:g}, and the table's other numbers do not say which. "
        "Pass --decimal point for the first, or --decimal comma for the second."
    )


def read_delimited(text: str, source: Source, layout: Layout, faults: Faults) -> None:
    # A column that is not read may hold a whole patch or transcript.
    csv.field_size_limit(MAX_TEXT_BYTES)
    header, separator, start = max(
        (_header(text, separator, layout) for separator in _SEPARATORS), key=lambda each: each[0].likeness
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


class _Pairs(tuple[tuple[str, object], ...]):
    """An object as it was written, since a dict would hide a key that is there twice."""


def is_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def json_values(text: str, source: Source, decoder: json.JSONDecoder | None = None) -> Iterator[tuple[int, object]]:
    """Each value in the text, with the line that it starts on."""
    decoder, line, counted_to, end = decoder or json.JSONDecoder(), 1, 0, 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        line, counted_to = line + len(_LINE_END.findall(text, counted_to, start)), start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg}: line {error.lineno}" if isinstance(error, json.JSONDecodeError) else "too long"
            message = f"What starts on line {line} is not JSON, or is cut short ({cause}). Mend it, or delete it."
            raise Refused(source.finding("invalid_json", message, line)) from None
        yield line, value


def read_json_rows(text: str, source: Source, layout: Layout, faults: Faults) -> None:
    columns, key_of = layout.columns_by_key(), lru_cache(_MAX_HEADINGS)(heading_key)
    headings: dict[str, str] = {}
    rows: list[tuple[int, dict[str, Cell]]] = []
    for number, pairs in _objects(text, source, faults):
        cells: dict[str, Cell] = {}
        for heading, value in _flattened(pairs):
            if (key := key_of(heading)) in cells:
                message = f"Row {number} has more than one key {quoted(heading)}. Keep one of them."
                faults.add(source.finding("repeated_column", message, number))
            elif key in columns:
                cells[key] = _cell(value)
            if key not in headings and (key in columns or len(headings) < _MAX_HEADINGS):
                headings[key] = heading
        rows.append((number, cells))
    first = rows[0][0] if rows else 1
    whole = find_header([(first, list(headings.values()))], layout)
    refuse_any(header_findings(whole, layout, source))
    if others := [quoted(heading) for key, heading in headings.items() if key not in columns]:
        source.notes.append(f"Keys not read: {listing(others)}.")
    keys = [key for key in headings if key in columns]
    header = Header(first, [headings[key] for key in keys], {columns[key]: at for at, key in enumerate(keys)})
    body = ((number, [cells.get(key, "") for key in keys]) for number, cells in rows)
    Grid(source, header, layout, faults).read(body)


def _objects(text: str, source: Source, faults: Faults) -> Iterator[tuple[int, _Pairs]]:
    """Numbered by their lines, or by their places in a list that is the whole file."""
    for at, (line, value) in enumerate(json_values(text, source, json.JSONDecoder(object_pairs_hook=_Pairs))):
        for number, each in enumerate(value, 1) if isinstance(value, list) and not at else [(line, value)]:
            if isinstance(each, _Pairs):
                yield number, each
            else:
                message = f"Row {number} is no object. Write each job as {{...}} on a line of its own."
                faults.add(source.finding("invalid_json", message, number))


def _flattened(pairs: Iterable[tuple[str, object]], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in pairs:
        yield prefix + key, value
        if isinstance(value, _Pairs) and prefix.count(".") < 5:
            yield from _flattened(value, f"{prefix}{key}.")


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode() if not value.isascii() else value
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if isinstance(value, int):
        # A long id would lose its last digits as a float.
        return str(value) if isinstance(value, bool) or abs(value) > 2**53 else float(value)
    return "" if value is None else NOT_ONE_VALUE
