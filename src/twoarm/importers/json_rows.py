"""JSON Lines, or a JSON list of objects, as a table: an object is a row, and its keys are the headings."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from twoarm.findings import Refused, listing, refuse_any
from twoarm.importers.grid import NOT_ONE_VALUE, Grid
from twoarm.importers.layout import Cell, Header, Layout, find_header, header_findings, heading_key
from twoarm.importers.limits import check_text
from twoarm.importers.source import Faults, Source, quoted

_BETWEEN = r"(?:\s|\ufeff|(?:#|//|```)[^\r\n]*)*+"
_GAP, _JSON_START = re.compile(_BETWEEN), re.compile(rf"""{_BETWEEN}(?:\[\s*)?\{{\s*["'}}]""")
_LINE_END = re.compile(r"\r\n?|\n")
_MOST_HEADINGS = 1000


class _Pairs(tuple[tuple[str, object], ...]):
    """An object as it was written, since a dict would hide a key that is there twice."""


def is_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def json_values(text: str, source: Source, decoder: json.JSONDecoder | None = None) -> Iterator[tuple[int, object]]:
    """Each value in the text, with the line that it starts on."""
    decoder, line, counted_to, end = decoder or json.JSONDecoder(), 1, 0, 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        line, counted_to = line + len(_LINE_END.findall(text, counted_to, start)), start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg}: line {error.lineno}" if isinstance(error, json.JSONDecodeError) else "too long"
            message = f"What starts on line {line} is not JSON, or is cut short ({cause}). Mend it, or delete it."
            raise Refused(source.finding("invalid_json", message, line)) from None
        yield line, value


def read_json_rows(text: str, source: Source, layout: Layout, faults: Faults) -> None:
    check_text(text, source.file)
    columns, key_of = layout.columns_by_key(), lru_cache(_MOST_HEADINGS)(heading_key)
    headings: dict[str, str] = {}
    rows: list[tuple[int, dict[str, Cell]]] = []
    for number, pairs in _objects(text, source, faults):
        cells: dict[str, Cell] = {}
        for heading, value in _flattened(pairs):
            if (key := key_of(heading)) in cells:
                message = f"Row {number} has more than one key {quoted(heading)}. Keep one of them."
                faults.add(source.finding("repeated_column", message, number))
            elif key in columns:
                cells[key] = _cell(value)
            if key not in headings and (key in columns or len(headings) < _MOST_HEADINGS):
                headings[key] = heading
        rows.append((number, cells))
    first = rows[0][0] if rows else 1
    whole = find_header([(first, list(headings.values()))], layout)
    refuse_any(header_findings(whole, layout, source))
    if others := [quoted(heading) for key, heading in headings.items() if key not in columns]:
        source.notes.append(f"Keys not read: {listing(others)}.")
    keys = [key for key in headings if key in columns]
    header = Header(first, [headings[key] for key in keys], {columns[key]: at for at, key in enumerate(keys)})
    body = ((number, [cells.get(key, "") for key in keys]) for number, cells in rows)
    Grid(source, header, layout, faults).read(body)


def _objects(text: str, source: Source, faults: Faults) -> Iterator[tuple[int, _Pairs]]:
    """Numbered by their lines, or by their places in a list that is the whole file."""
    for at, (line, value) in enumerate(json_values(text, source, json.JSONDecoder(object_pairs_hook=_Pairs))):
        for number, each in enumerate(value, 1) if isinstance(value, list) and not at else [(line, value)]:
            if isinstance(each, _Pairs):
                yield number, each
            else:
                message = f"Row {number} is no object. Write each job as {{...}} on a line of its own."
                faults.add(source.finding("invalid_json", message, number))


def _flattened(pairs: Iterable[tuple[str, object]], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in pairs:
        yield prefix + key, value
        if isinstance(value, _Pairs) and prefix.count(".") < 5:
            yield from _flattened(value, f"{prefix}{key}.")


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode() if not value.isascii() else value
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if isinstance(value, int):
        # A long id would lose its last digits as a float.
        return str(value) if isinstance(value, bool) or abs(value) > 2**53 else float(value)
    return "" if value is None else NOT_ONE_VALUE
