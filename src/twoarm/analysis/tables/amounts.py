"""Whether 1,234 is a thousand or little more than one: settled by the table's other numbers, or not at all."""

from collections.abc import Iterable, Mapping

from twoarm.analysis.tables.cells import Amount
from twoarm.analysis.tables.layout import Cell


def marks_shown(amounts: Iterable[Amount | None]) -> set[str]:
    """The decimal marks of those numbers that can be read in one way only."""
    return {"," if amount.point is None else "." for amount in amounts if amount and None in amount}


def settle(
    amounts: Mapping[Cell, Amount | None], marks: set[str], *, counts: bool, comma_separated: bool
) -> dict[Cell, float | None]:
    """Each cell's value, given the decimal marks in use around it. Cells that stay ambiguous are left out."""
    values: dict[Cell, float | None] = {}
    for cell, amount in amounts.items():
        if amount is None:
            values[cell] = None
        elif amount.comma is None or amount.point == amount.comma:
            values[cell] = amount.point
        elif amount.point is None or marks == {","}:
            values[cell] = amount.comma
        elif marks == {"."}:
            values[cell] = amount.point
        elif not marks and counts:
            # Nothing is counted in thousandths.
            values[cell] = max(amount.point, amount.comma)
        elif not marks and comma_separated and "." in str(cell):
            # Where the comma is the decimal mark, spreadsheets separate cells with semicolons.
            values[cell] = amount.point
    return values
