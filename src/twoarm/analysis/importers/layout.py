"""The columns that a table may have, and finding them under whatever stands above the header."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from twoarm.analysis.importers.cells import Cell
from twoarm.analysis.importers.source import Source, quoted
from twoarm.core.errors import Finding, Refused, listing, refuse_any, suggestion

OUTCOME_COLUMNS = {"acceptance": "accepted", "spend": "cost_usd", "wall_time": "wall_seconds", "tokens": "total_tokens"}
COLUMNS = ("task", "arm", "repetition", "stratum", *OUTCOME_COLUMNS.values())
HEADER_WITHIN_ROWS = 100

NumberedCells = tuple[int, Sequence[Cell]]


def heading_key(heading: Cell) -> str:
    """What spellings of a heading share: `Cost (USD)`, `costUsd` and `cost_usd` are one."""
    folded = unicodedata.normalize("NFKC", str(heading)[:200]).casefold()
    return re.sub(r"[\W_]+", "", folded) or folded.strip()


@dataclass(frozen=True)
class Layout:
    """What a table cannot say for itself: other headings for our columns, its decimal mark, the sheets to read."""

    headings: Mapping[str, str] = field(default_factory=dict)
    decimal_mark: str | None = None
    sheets: Sequence[str] = ()

    def __post_init__(self) -> None:
        refuse_any(
            Finding("unknown_column", f"--column has no name {quoted(name)}. {suggestion(name, COLUMNS)}")
            for name in self.headings
            if name not in COLUMNS
        )
        if len({heading_key(heading) for heading in self.headings.values()}) < len(self.headings):
            raise Refused(Finding("repeated_column", "--column gives one heading two meanings. Use each heading once."))

    def columns_by_key(self) -> dict[str, str]:
        usual = {heading_key(column): column for column in COLUMNS if column not in self.headings}
        return usual | {heading_key(heading): column for column, heading in self.headings.items()}


@dataclass(frozen=True)
class Header:
    number: int
    cells: Sequence[Cell]
    positions: Mapping[str, int]

    @property
    def usable(self) -> bool:
        return {"task", "arm"} <= self.positions.keys() and bool(self.positions.keys() & OUTCOME_COLUMNS.values())

    @property
    def headings(self) -> list[str]:
        return [quoted(cell) for cell in self.cells if str(cell).strip()]

    @property
    def likeness(self) -> tuple[bool, int, int]:
        """A key by which, of several rows that could be the header, the greatest is."""
        return self.usable, len(self.positions), len(self.headings)


def find_header(rows: Iterable[NumberedCells], layout: Layout) -> Header:
    """The first usable header, leaving `rows` just past it; or else the row most like one."""
    columns = layout.columns_by_key()
    nearest = Header(1, (), {})
    for number, cells in rows:
        keys = map(heading_key, cells[:20_000])
        header = Header(number, cells, {columns[key]: at for at, key in enumerate(keys) if key in columns})
        nearest = max(nearest, header, key=lambda each: each.likeness)
        if header.usable or number >= HEADER_WITHIN_ROWS:
            break
    return nearest


def header_findings(header: Header, layout: Layout, source: Source) -> list[Finding]:
    if not header.headings:
        return [source.finding("empty_table", "There is nothing here. A table needs a header and a row for each job.")]
    needed = dict.fromkeys(["task", "arm", *layout.headings])
    lacking = [column for column in needed if column not in header.positions]
    wanted = [quoted(layout.headings.get(column, column)) for column in lacking]
    if not header.positions.keys() & OUTCOME_COLUMNS.values() and not needed.keys() & OUTCOME_COLUMNS.values():
        lacking.append("accepted")
        wanted.append(f"for an outcome ({listing(OUTCOME_COLUMNS.values())})")
    if lacking:
        message = (
            f"There is no column {' and none '.join(wanted)}. Row {header.number} has {listing(header.headings, 30)}. "
            f"Rename a column, or name it with --column {lacking[0]}=HEADING."
        )
        return [source.finding("missing_column", message, header.number)]
    keys = [heading_key(cell) for cell in header.cells]
    return [
        source.finding(
            "repeated_column", f"More than one column is {quoted(header.cells[at])}. Keep one of them.", header.number
        )
        for at in header.positions.values()
        if keys.count(keys[at]) > 1
    ]
