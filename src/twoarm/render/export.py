"""Rows as a table that `analyse` reads back unchanged and that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from twoarm.analysis.importers.cells import LIKE_THOUSANDS, guarded_name
from twoarm.analysis.importers.layout import COLUMNS, OUTCOME_COLUMNS, heading_key
from twoarm.analysis.jobs import job_rows
from twoarm.analysis.observations import Observation
from twoarm.analysis.pilot import Pilot
from twoarm.analysis.registered import Results
from twoarm.core.errors import Finding, Refused

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# These stand last, so that a program that finds the first release's columns by their place still does.
_OF_STEPS = ("turns", "tool_calls", "lines_changed", "false_done")


def separator_for(file: Path) -> str:
    if file.suffix.lower() not in _SEPARATORS:
        raise Refused(Finding("unknown_format", "An export's name must end in .csv or .tsv.", str(file)))
    return _SEPARATORS[file.suffix.lower()]


def export_text(rows: Sequence[Observation], separator: str, uptake: Sequence[bool | None]) -> str:
    """The table of these rows, and of each one's `uptake`."""
    custom = sorted({outcome for row in rows for outcome in row.values} - {*OUTCOME_COLUMNS, *_OF_STEPS})
    outcomes, text = [*OUTCOME_COLUMNS, *custom, *_OF_STEPS], io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    uptake_heading = "arm uptake" if "uptake" in custom else "uptake"
    writer.writerow([*COLUMNS, *map(_custom_heading, custom), *_OF_STEPS, uptake_heading])
    for row, used in zip(rows, uptake, strict=True):
        names = [guarded_name(row.task), guarded_name(row.arm), row.repetition, guarded_name(row.stratum or "")]
        writer.writerow([*names, *map(_number, [*map(row.values.get, outcomes), used])])
    return text.getvalue()


def export_of(results: Results | Pilot, separator: str) -> str:
    uptake = {row.id: row.uptake for row in job_rows(results, results.plan.order)}
    return export_text([*results.observations.values()], separator, [uptake[job] for job in results.observations])


def _custom_heading(outcome: str) -> str:
    taken = heading_key(outcome) in map(heading_key, COLUMNS)
    return guarded_name(f"outcome {outcome}" if taken else outcome)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    text = repr(float(value)).removesuffix(".0")
    # With one more zero, 12.345 cannot be taken for twelve thousand.
    return f"{text}0" if re.fullmatch(LIKE_THOUSANDS, text) else text
