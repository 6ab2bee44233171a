"""Whether 1,234 is a thousand or little more than one: settled by the table's other numbers, or not at all."""

import re
from collections.abc import Iterable, Mapping, Sequence

from twoarm.importers.cells import MOST_AMOUNT, Amount
from twoarm.importers.layout import Cell

LIKE_THOUSANDS = r"[1-9][0-9]{0,2}\.[0-9]{3}"

_PLAIN = re.compile(r"[0-9.\n]*")
_DOUBTFUL = re.compile(rf"\n{LIKE_THOUSANDS}\n")
_SHOWS_POINT = re.compile(rf"\n(?!{LIKE_THOUSANDS}\n)[0-9]*\.")


def plain_column(cells: Sequence[Cell], given_mark: str | None) -> tuple[list[float | None], set[str]] | None:
    """The values and decimal marks of a column as programs write it, in one sweep; None for any other."""
    # A sheet's own numbers show no mark, and can be mixed with numbers typed as text.
    if set(map(type, cells)) != {str}:
        return None
    text = "\n".join(["", *map(str, cells), ""])
    if not _PLAIN.fullmatch(text):
        return None
    shows_point = _SHOWS_POINT.search(text)
    if (given_mark == "," or not shows_point) and _DOUBTFUL.search(text):
        return None
    try:
        values = [None if cell == "" else float(cell) for cell in cells]
    except ValueError:
        return None
    return None if max(filter(None, values), default=0) > MOST_AMOUNT else (values, {"."} if shows_point else set())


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
