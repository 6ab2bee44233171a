"""The options of every command that reads tables."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

from twoarm.findings import Finding, Refused

if TYPE_CHECKING:
    from twoarm.importers import Layout

_DECIMAL_MARKS = {"point": ".", "comma": ","}
_TABLE_OPTIONS = (
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME=HEADING",
        help="Read a column from under another heading, as in task=instance_id. May be repeated.",
    ),
    click.option("--sheet", "sheets", multiple=True, metavar="NAME", help="Read only this sheet. May be repeated."),
    click.option("--decimal", type=click.Choice(list(_DECIMAL_MARKS)), help="The decimal mark, if 1,234 is ambiguous."),
)


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """`table_layout` takes their values."""
    for option in reversed(_TABLE_OPTIONS):
        command = option(command)
    return command


def table_layout(columns: Sequence[str], sheets: Sequence[str], decimal: str | None) -> "Layout":
    from twoarm.importers import Layout

    headings: dict[str, str] = {}
    for column in columns:
        name, _, heading = (part.strip() for part in column.partition("="))
        if not heading or headings.setdefault(name, heading) != heading:
            message = f"--column {column}: give each name one heading, as in --column task=instance_id."
            raise Refused(Finding("invalid_column", message))
    return Layout(headings, _DECIMAL_MARKS.get(decimal or ""), sheets)
