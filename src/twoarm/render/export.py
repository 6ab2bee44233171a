"""Rows as a table that `analyse` reads back unchanged and that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from twoarm.findings import Finding, Refused
from twoarm.importers.amounts import LIKE_THOUSANDS
from twoarm.importers.layout import COLUMNS, OUTCOME_COLUMNS, heading_key
from twoarm.results.observations import Observation

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# A spreadsheet set to another separator starts a cell after it, whatever the quotation marks say.
_FORMULA_START = re.compile(r"(^|[;,\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=')")


def separator_for(file: Path) -> str:
    if file.suffix.lower() not in _SEPARATORS:
        raise Refused(Finding("unknown_format", "An export's name must end in .csv or .tsv.", str(file)))
    return _SEPARATORS[file.suffix.lower()]


def export_text(rows: Sequence[Observation], separator: str) -> str:
    custom = sorted({outcome for row in rows for outcome in row.values} - OUTCOME_COLUMNS.keys())
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow([*COLUMNS, *map(_custom_heading, custom)])
    for row in rows:
        names = [_inert(row.task), _inert(row.arm), row.repetition, _inert(row.stratum or "")]
        writer.writerow([*names, *(_number(row.values.get(outcome)) for outcome in [*OUTCOME_COLUMNS, *custom])])
    return text.getvalue()


def _custom_heading(outcome: str) -> str:
    taken = heading_key(outcome) in map(heading_key, COLUMNS)
    return _inert(f"outcome {outcome}" if taken else outcome)


def _inert(name: str) -> str:
    return _FORMULA_START.sub(r"\g<0>'", " ".join(name.split()))


def _number(value: float | None) -> str:
    if value is None:
        return ""
    text = repr(float(value)).removesuffix(".0")
    # With one more zero, 12.345 cannot be taken for twelve thousand.
    return f"{text}0" if re.fullmatch(LIKE_THOUSANDS, text) else text
