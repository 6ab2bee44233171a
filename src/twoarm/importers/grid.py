"""The cells under a header, turned into rows. Text tables and sheets share this."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import repeat
from operator import itemgetter
from typing import TypeVar

from twoarm.findings import listing
from twoarm.importers.amounts import marks_shown, plain_column, settle
from twoarm.importers.cells import Amount, Unreadable, read_amount, read_answer, read_name, read_repetition
from twoarm.importers.layout import OUTCOME_COLUMNS, Cell, Header, Layout, NumberedCells, heading_key
from twoarm.importers.source import Faults, Source, quoted
from twoarm.results.observations import Observation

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


def is_blank(cells: Sequence[Cell]) -> bool:
    return not any(str(cell).strip() for cell in cells)


class Grid:
    """Reads column by column, since a column has few distinct cells and its numbers explain one another."""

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
        """A task may be called `sum`, so only a repetition or a pass or fail shows that its row is a job."""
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
                raise Unreadable
            return text or None

        return self._read(column, name)

    def _read(self, column: str, reader: Callable[[Cell], T]) -> list[T | None]:
        return list(map(self._meanings(column, reader).get, self._columns[column]))

    def _meanings(self, column: str, reader: Callable[[Cell], T]) -> dict[Cell, T]:
        meanings, unreadable = {}, set()
        for cell in set(self._columns[column]):
            try:
                meanings[cell] = reader(cell)
            except Unreadable:
                unreadable.add(cell)
        self._report(column, unreadable, "unreadable_cell", partial(_why_unreadable, column))
        return meanings

    def _amounts(self, comma_separated: bool) -> dict[str, list[float | None]]:
        values, shown, amounts = {}, {}, {}
        for column in filter(self._columns.__contains__, AMOUNT_COLUMNS):
            if plain := plain_column(self._columns[column], self._layout.decimal_mark):
                values[column], shown[column] = plain
            else:
                amounts[column] = self._meanings(column, partial(read_amount, column=column))
                shown[column] = marks_shown(amounts[column].values())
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


def _why_ambiguous(amounts: Mapping[Cell, Amount | None], cell: Cell) -> str:
    point, comma = amounts[cell] or (0, 0)
    return (
        f"{quoted(cell)} could be {point:g} or {comma:g}, and the table's other numbers do not say which. "
        "Pass --decimal point for the first, or --decimal comma for the second."
    )
