"""Arguments and options that several commands share."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from twoarm.core.errors import Finding, Refused, refusing_system_errors

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
if TYPE_CHECKING:
    from twoarm.analysis.importers import Layout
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


def complete_suite(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from twoarm.study.location import SUFFIXES, locate

    try:
        suites = locate(context.find_root().params.get("folder") or Path()).folder / "suites"
    except Refused:
        return []
    return sorted(path.stem for path in suites.glob("*") if path.suffix in SUFFIXES and path.name.startswith(begun))


def complete_task_or_job(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    """From the plan alone, so that it is quick and tells nothing of a blinded trial."""
    from twoarm.analysis.jobs import completions, planned_order
    from twoarm.study.load import Study

    try:
        with refusing_system_errors():
            study = Study(context.find_root().params.get("folder") or Path())
            order = planned_order(study, context.params["suite"], context.params.get("suite_version"))
    except Refused:
        return []
    return completions(begun, order, jobs=parameter.name == "job")


suite_argument = click.argument("suite", shell_complete=complete_suite)
suite_version_option = click.option(
    "--suite-version", type=int, metavar="N", help="A sealed version of the suite. Default: the newest."
)


def seconds(_context: click.Context, _parameter: click.Parameter, text: str) -> float:
    matched = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text.strip().lower())
    if not matched or matched[2] not in _SECONDS:
        raise click.BadParameter(f"'{text}' is no time. Give seconds, or a unit as in 90s, 10m or 6h.")
    return float(matched[1]) * _SECONDS[matched[2]]


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options whose values `table_layout` takes."""
    for option in reversed(_TABLE_OPTIONS):
        command = option(command)
    return command


def table_layout(columns: Sequence[str], sheets: Sequence[str], decimal: str | None) -> "Layout":
    from twoarm.analysis.importers import Layout

    headings: dict[str, str] = {}
    for column in columns:
        name, _, heading = (part.strip() for part in column.partition("="))
        if not heading or headings.setdefault(name, heading) != heading:
            message = f"--column {column}: give each name one heading, as in --column task=instance_id."
            raise Refused(Finding("invalid_column", message))
    return Layout(headings, _DECIMAL_MARKS.get(decimal or ""), sheets)
