"""What every reader returns, how it reports faults, and the size limits that it checks first."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, BinaryIO, TypeVar

import msgspec

from twoarm.analysis.importers.cells import MAX_AMOUNT, PARTIAL_SCORE
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Finding, Refused, refuse_any

MAX_FINDINGS = 50
MAX_ROWS = 5_000_000
MAX_TEXT_BYTES = 1_000_000_000
MAX_UNPACKED_BYTES = 250_000_000
# Real sheets pack between 5 and 30 to 1. Below the floor, no ratio can do harm.
MAX_PACKING, PACKING_FLOOR_BYTES = 100, 5_000_000
_Shape = TypeVar("_Shape")
# A cost, a time or a count in any tool's log.
Amount = Annotated[float, msgspec.Meta(ge=0, le=MAX_AMOUNT)]


@dataclass
class Source:
    """One table, sheet, log, job folder or suite. `notes` say what was passed over or assumed."""

    file: str
    sheet: str | None = None
    rows: list[Observation] = field(default_factory=list)
    # Each row's number as a spreadsheet shows it; only a table has them.
    numbers: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The path that the user gave, if that is a folder above `file`.
    named_as: str | None = None
    # A program's ids are taken letter for letter, where typed names are not.
    exact_tasks: bool = False
    # What the tasks' ids are unique within.
    task_set: str | None = None
    # Each row's dataset, where one source can hold several.
    datasets: list[str] = field(default_factory=list)
    # The tool that wrote it, if that tool's own mean counts an unknown result as 0.
    zeroed_by: str | None = None

    @property
    def name(self) -> str:
        return self.file if self.sheet is None else f"{self.file}, sheet '{self.sheet}'"

    def finding(self, code: str, message: str, number: int | None = None) -> Finding:
        sheet = "" if self.sheet is None else f"Sheet '{self.sheet}': "
        return Finding(code, sheet + message, self.file, number)


class Faults:
    """Gathers findings so that they are all reported at once, and gives up when there are too many to read."""

    def __init__(self) -> None:
        self._findings: list[Finding] = []

    def add(self, *findings: Finding) -> None:
        self._findings += findings
        if len(self._findings) > MAX_FINDINGS:
            more = Finding("too_many_findings", f"There are more faults than these {MAX_FINDINGS}. Mend these first.")
            raise Refused(*self._in_order()[:MAX_FINDINGS], more)

    def refuse(self) -> None:
        refuse_any(self._in_order())

    def _in_order(self) -> list[Finding]:
        return sorted(self._findings, key=lambda finding: (finding.file or "", finding.line or 0))


def quoted(cell: object) -> str:
    text = " ".join(str(cell).split())
    return f"'{text if len(text) <= 60 else text[:57] + '...'}'"


def check_rows(rows: int, file: str) -> None:
    if rows > MAX_ROWS:
        message = f"There are more than {MAX_ROWS:,} rows, the limit. Keep only the rows of the two arms to compare."
        raise Refused(Finding("too_many_rows", message, file))


def check_text_size(size: int, file: str) -> None:
    if size > MAX_TEXT_BYTES:
        message = f"The file is larger than {MAX_TEXT_BYTES // 10**6:,} MB, the limit. Keep only the columns to read."
        raise Refused(Finding("too_large", message, file))


def count_rows(file: BinaryIO, name: str, rows: int = 0) -> int:
    """Add a text's lines below its first to `rows`, without decoding them, and refuse it as soon as it is too long."""
    lines, size, ending, is_document = 0, 0, b"\n", False
    while chunk := file.read(1 << 22):
        # The lines of a log that is one indented JSON document are no rows.
        is_document |= not size and chunk.startswith((b"{\n", b"{\r"))
        lines += 0 if is_document else chunk.count(b"\n") or chunk.count(b"\r")
        size += len(chunk)
        ending = chunk[-2:].rstrip(b"\0")[-1:]
        check_text_size(size, name)
        check_rows(rows + lines - 1, name)
    check_rows(rows := rows + max(0, lines - (ending in (b"\n", b"\r"))), name)
    return rows


def check_archive(archive: zipfile.ZipFile, file: str) -> None:
    """Refuse a workbook that would unpack to too much. zipfile never unpacks more than the declared sizes."""
    unpacked = sum(part.file_size for part in archive.infolist())
    packed = sum(part.compress_size for part in archive.infolist())
    if unpacked > min(MAX_UNPACKED_BYTES, max(PACKING_FLOOR_BYTES, MAX_PACKING * packed)):
        message = (
            f"The workbook would unpack to {unpacked // 10**6:,} MB. The limit is {MAX_UNPACKED_BYTES // 10**6} MB, "
            f"or {MAX_PACKING} times its own size. Save the sheet as CSV."
        )
        raise Refused(Finding("too_large", message, file))


def as_log(document: object, shape: type[_Shape], source: Source, tool: str) -> _Shape:
    """Another tool's JSON as typed values, or Refused."""
    try:
        return msgspec.convert(document, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        message = f"This is not as {tool} writes it ({error}). Give the file as it was written."
        raise Refused(source.finding("unreadable_file", message)) from None


def score_of(value: object) -> float | None:
    """A logged score, or None for what is no finite number."""
    return float(value) if isinstance(value, int | float) and abs(value) <= MAX_AMOUNT else None


def graded(score: float | None) -> dict[str, float | None]:
    """A score as a row's values: full marks are acceptance, and any score but 0 or 1 is kept beside that."""
    accepted = None if score is None else float(score >= 1)
    return {"acceptance": accepted} | ({} if score == accepted else {PARTIAL_SCORE: score})


def total(parts: Iterable[float | None]) -> float | None:
    """The sum, which is unknown if any part is."""
    amounts = list(parts)
    return None if not amounts or None in amounts else sum(filter(None, amounts), 0.0)
