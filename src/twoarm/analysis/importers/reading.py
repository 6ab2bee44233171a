"""From paths to rows: each path goes to its reader, and the results are checked together."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from twoarm.analysis.importers import harbor, inspect_ai, promptfoo
from twoarm.analysis.importers.joining import join, set_apart
from twoarm.analysis.importers.layout import Layout
from twoarm.analysis.importers.source import (
    MAX_TEXT_BYTES,
    Faults,
    Source,
    check_rows,
    count_rows,
)
from twoarm.analysis.importers.tables import is_json, json_values, read_delimited, read_json_rows
from twoarm.analysis.importers.workbook import read_workbook
from twoarm.analysis.suites import read_suite, unblinded
from twoarm.core.errors import Finding, Refused, listing, refuse_any
from twoarm.core.files import decoded
from twoarm.study.load import Study

_ZIP = b"PK\x03\x04"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1": "a Parquet file",
}
_INSPECT_LOGS = ("*.eval", "[0-9][0-9][0-9][0-9]-*_*.json")
_READABLE = "Name a CSV, TSV, xlsx or JSON Lines table, a log of Inspect AI or promptfoo, a Harbor job or a study."


def read_sources(paths: Iterable[Path | str], layout: Layout | None = None) -> list[Source]:
    """Every row of every path, or Refused."""
    return _joined(_read(paths, layout or Layout()))


def read_arms(
    paths: Iterable[Path | str], layout: Layout, control: str, treatment: str
) -> tuple[list[Source], tuple[str, str]]:
    """The same where either arm may be named by its path, and the names that the two arms have in the rows."""
    sources = _read(paths, layout)
    arms = set_apart(sources, control, treatment)
    return _joined(sources), arms


def _joined(sources: list[Source]) -> list[Source]:
    faults = Faults()
    join(sources, faults)
    faults.refuse()
    return sources


def _read(named: Iterable[Path | str], layout: Layout) -> list[Source]:
    paths, faults = [Path(path) for path in named], Faults()
    message = f"There is no such file or folder. {_READABLE}"
    refuse_any(Finding("missing_file", message, str(path)) for path in paths if not path.exists())
    parts = [(path, part) for path in paths for part in _parts(path)]
    first: dict[Path, int] = {}
    refuse_any(
        Finding("repeated_path", "This is named twice, so its rows would count twice. Name it once.", str(part))
        for at, (_, part) in enumerate(parts)
        if first.setdefault(part.resolve(), at) != at
    )
    starts = {part: _start(part) for _, part in parts if part.is_file()}
    rows = 0
    for part in (part for part, start in starts.items() if start != _ZIP):
        with part.open("rb") as file:
            rows = count_rows(file, str(part), rows)
    sources: list[Source] = []
    trials: dict[str, Path] = {}
    for path, part in parts:
        if part.is_dir():
            of_part = [_read_folder(part, layout, faults, trials)]
        elif starts.get(part) == _ZIP:
            of_part = _read_archive(part, layout, faults)
        else:
            of_part = [_read_text(part, layout, faults)]
        sources += (replace(source, named_as=str(path)) for source in of_part)
        check_rows(sum(len(source.rows) for source in sources), str(part))
    # Rows with unreadable cells would only add false duplicates.
    faults.refuse()
    if not any(source.rows for source in sources):
        table, other = "There are no rows under the header. Add a row for each job.", "There are no results here."
        tables = (source.finding("empty_table", other if source.exact_tasks else table) for source in sources)
        raise Refused(*tables)
    return sources


def _parts(path: Path) -> Iterator[Path]:
    """What a path stands for: itself, or the Harbor jobs or Inspect logs in a folder that is no study."""
    if not path.is_dir():
        yield path
        return

    logs = sorted(log for pattern in _INSPECT_LOGS for log in path.glob(pattern) if log.is_file())
    if not (parts := harbor.job_folders(path) or ([path] if _study_of(path) else logs)):
        message = f"This folder has no TRIAL/result.json, no Inspect AI log and no study. {_READABLE}"
        raise Refused(Finding("no_trials", message, str(path)))
    yield from parts


def _start(path: Path) -> bytes:
    """A file's first bytes, which tell its format: a name's ending is often wrong."""
    with path.open("rb") as file:
        start = file.read(len(_ZIP))
    for signature, what in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise Refused(Finding("unreadable_file", f"This is {what}. {_READABLE}", str(path)))
    return start


def _read_folder(folder: Path, layout: Layout, faults: Faults, trials: dict[str, Path]) -> Source:
    if harbor.is_job(folder) or not (study := _study_of(folder)):
        return harbor.read_job(folder, layout, faults, trials)
    suite, version = _suite_in(study, folder) or (_only_suite(study, folder), None)
    results = unblinded(read_suite(study, suite, version))
    notes = [f"Read version {results.plan.version} of the suite '{suite}'."]
    return Source(str(folder), rows=list(results.observations.values()), notes=notes, exact_tasks=True)


def _study_of(folder: Path) -> Study | None:
    """The study whose own folder this is, or its `runs/SUITE` or `runs/SUITE/vN`."""
    try:
        study = Study(folder)
    except Refused:
        return None
    tops = study.location.root, study.location.folder, study.location.runs
    return study if _suite_in(study, folder) or folder.resolve() in tops else None


def _suite_in(study: Study, folder: Path) -> tuple[str, int | None] | None:
    match = re.fullmatch(rf"{re.escape(str(study.location.runs))}/([^/]+)(?:/v([0-9]+))?", str(folder.resolve()))
    return (match[1], int(match[2]) if match[2] else None) if match else None


def _only_suite(study: Study, folder: Path) -> str:
    suites = sorted(path.name for path in study.location.runs.glob("*/"))
    if len(suites) == 1:
        return suites[0]
    if not suites:
        raise Refused(Finding("no_trials", "No suite of this study has run yet.", str(folder)))
    runs = folder / study.location.runs.relative_to(folder.resolve())
    message = f"More than one suite has run here. Name one of: {listing(runs / each for each in suites)}."
    raise Refused(Finding("no_suite_named", message, str(folder)))


def _read_archive(path: Path, layout: Layout, faults: Faults) -> list[Source]:
    source = Source(str(path))
    if (log := inspect_ai.archived_log(path, source)) is None:
        return read_workbook(path, layout, faults)
    inspect_ai.read_inspect(log, source, layout)
    return [source]


def _read_text(path: Path, layout: Layout, faults: Faults) -> Source:
    source = Source(str(path))
    if not is_json(text := _text(path, source)):
        read_delimited(text, source, layout, faults)
        return source
    values = (value for _, value in json_values(text, source))
    if inspect_ai.is_log(first := next(values)):
        inspect_ai.read_inspect(first, source, layout)
    elif (results := promptfoo.results_in(first, values)) is not None:
        promptfoo.read_promptfoo(results, source)
    else:
        read_json_rows(text, source, layout, faults)
    if source.exact_tasks and next(values, None) is not None:
        raise Refused(source.finding("invalid_json", "There is more here after the log. Give each log its own file."))
    return source


def _text(path: Path, source: Source) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    # A pipe can be read only once, so it was not measured with the files.
    if not path.is_file():
        count_rows(io.BytesIO(data), source.file)
    if (text := decoded(data)) is None:
        message = "This is not UTF-8, Windows-1252, or UTF-16 with a byte-order mark. Save it in UTF-8."
        raise Refused(source.finding("unreadable_file", message))
    return text.text
