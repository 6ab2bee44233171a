"""From paths to rows: each path goes to its reader, and the results are checked together."""

from collections.abc import Iterable
from pathlib import Path

from twoarm.findings import Finding, Refused, refuse_any
from twoarm.importers.delimited import read_delimited
from twoarm.importers.joining import join
from twoarm.importers.layout import Layout
from twoarm.importers.limits import check_rows, check_text_files
from twoarm.importers.source import Faults, Source
from twoarm.importers.workbook import read_workbook

_ZIP = b"PK\x03\x04"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1": "a Parquet file",
    b'{"': "JSON",
    b"[{": "JSON",
    b"{\n": "JSON",
    b"[\n": "JSON",
}


def read_sources(paths: Iterable[Path | str], layout: Layout | None = None) -> list[Source]:
    """Every row of every path, or Refused. A row has a value, perhaps None, for each outcome that its source has."""
    layout, faults = layout or Layout(), Faults()
    files, jobs = _sort_paths([Path(path) for path in paths])
    workbooks = [path for path in files if _is_workbook(path)]
    check_text_files(path for path in files if path.is_file() and path not in workbooks)
    sources: list[Source] = []
    for path in files:
        sources += read_workbook(path, layout, faults) if path in workbooks else [read_delimited(path, layout, faults)]
        check_rows(sum(len(source.rows) for source in sources), str(path))
    if jobs:
        from twoarm.importers.harbor import read_job  # pydantic is slow to import.

        seen: dict[str, Path] = {}
        sources += [read_job(folder, layout, faults, seen) for folder in jobs]
    # Rows with unreadable cells would only add false duplicates.
    faults.refuse()
    if not any(source.rows for source in sources):
        message = "There are no rows under the header. Add a row for each job."
        raise Refused(*(source.finding("empty_table", message) for source in sources))
    join(sources, faults)
    faults.refuse()
    return sources


def _sort_paths(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    message = "There is no such file or folder. Name a CSV, TSV or xlsx file, or a Harbor job folder."
    refuse_any(Finding("missing_file", message, str(path)) for path in paths if not path.exists())
    files, jobs = [path for path in paths if not path.is_dir()], []
    if folders := [path for path in paths if path.is_dir()]:
        from twoarm.importers.harbor import job_folders

        jobs = [job for folder in folders for job in job_folders(folder)]
    first: dict[Path, int] = {}
    refuse_any(
        Finding("repeated_path", "This is named twice, so its rows would count twice. Name it once.", str(path))
        for at, path in enumerate(files + jobs)
        if first.setdefault(path.resolve(), at) != at
    )
    return files, jobs


def _is_workbook(path: Path) -> bool:
    """By content, since a name's ending is often wrong. A pipe can be read only once, and is taken for text."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4)
    for signature, what in _OTHER_FORMATS.items():
        if start.startswith(signature):
            message = f"This is {what}. Give a CSV, TSV or xlsx table, or the folder of a Harbor job."
            raise Refused(Finding("unreadable_file", message, str(path)))
    return start == _ZIP
