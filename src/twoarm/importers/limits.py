"""Size limits, checked before any work grows with the input."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from twoarm.findings import Finding, Refused

MOST_ROWS = 5_000_000
MOST_TEXT_BYTES = 1_000_000_000
MOST_UNPACKED_BYTES = 250_000_000
# Real sheets pack between 5 and 30 to 1. Below the floor, no ratio can do harm.
MOST_PACKING, PACKING_FLOOR_BYTES = 100, 5_000_000


def check_rows(rows: int, file: str) -> None:
    if rows > MOST_ROWS:
        message = f"There are more than {MOST_ROWS:,} rows, the limit. Keep only the rows of the two arms to compare."
        raise Refused(Finding("too_many_rows", message, file))


def check_text_size(size: int, file: str) -> None:
    if size > MOST_TEXT_BYTES:
        message = f"The file is larger than {MOST_TEXT_BYTES // 10**6:,} MB, the limit. Keep only the columns to read."
        raise Refused(Finding("too_large", message, file))


def check_text_files(paths: Iterable[Path]) -> None:
    """Count the lines below each file's first, without decoding or keeping them."""
    rows = 0
    for path in paths:
        check_text_size(path.stat().st_size, str(path))
        lines, ending = 0, b"\n"
        with path.open("rb") as file:
            while chunk := file.read(1 << 22):
                feeds = chunk.count(b"\n")
                lines += feeds or chunk.count(b"\r")
                ending = chunk[-2:].rstrip(b"\0")[-1:]
                check_rows(rows + lines - 1, str(path))
        rows += max(0, lines - (ending in (b"\n", b"\r")))
        check_rows(rows, str(path))


def check_text(text: str, file: str) -> None:
    """For a pipe, which cannot be measured before it is read."""
    check_rows((text.count("\n") or text.count("\r")) - 1, file)


def check_archive(archive: zipfile.ZipFile, file: str) -> None:
    """The declared sizes can be trusted: zipfile never unpacks more than them."""
    unpacked = sum(part.file_size for part in archive.infolist())
    packed = sum(part.compress_size for part in archive.infolist())
    if unpacked > min(MOST_UNPACKED_BYTES, max(PACKING_FLOOR_BYTES, MOST_PACKING * packed)):
        message = (
            f"The workbook would unpack to {unpacked // 10**6:,} MB. The limit is {MOST_UNPACKED_BYTES // 10**6} MB, "
            f"or {MOST_PACKING} times its own size. Save the sheet as CSV."
        )
        raise Refused(Finding("too_large", message, file))
