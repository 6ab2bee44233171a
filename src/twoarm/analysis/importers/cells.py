"""One cell's meaning: a name, a yes or no, a repetition or an amount."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import NamedTuple

# "-" is not here: accounting formats show zero that way.
_UNKNOWN = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
# Spreadsheets write TRUE and FALSE in their own language.
_YES = (
    "true t yes y pass passed accepted resolved solved success ✓ ✔ ✅ wahr vrai verdadero verdadeiro vero waar истина"
)
_NO = "false f no n fail failed rejected unresolved unsolved failure ✗ ✘ ❌ falsch faux falso onwaar ложь"
_ANSWERS = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0)
_ZERO_OR_ONE = re.compile(r"([01])(?:[.,]0+)?(?:e[+-]?0+)?|(?:(1)00|(0))(?:[.,]0+)? ?%")
_WHOLE = re.compile(r"([0-9]{1,18})(?:[.,]0{1,2})?")
_INVISIBLE = re.compile("[\0\u200b\u200e\u200f\u2060\ufeff]")
# A spreadsheet set to another separator starts a cell after it, whatever the quotation marks say.
_FORMULA = r"""[ '"]*[=+\-@\uff1d\uff0b\uff0d\uff20]"""
_NEEDS_GUARD = re.compile(rf"(?:^|(?<=[;,]))(?={_FORMULA})|^(?=')")
_GUARD = re.compile(rf"(?:^|(?<=[;,]))'(?={_FORMULA})|^'(?=')")
_UNITS = {
    "cost_usd": re.compile(r"^(?:us ?\$|\$|usd) ?| ?(?:us ?\$|\$|usd)$"),
    "wall_seconds": re.compile(r" ?(?:s|secs?|seconds?)$"),
    "total_tokens": re.compile(r" ?tokens?$"),
}
# Among a row's values, a score that is neither 0 nor 1. No outcome's id has a space.
PARTIAL_SCORE = "partial score"
Cell = str | float
# Beyond any real amount, and small enough that squares and sums stay finite.
MAX_AMOUNT = 1e15
LIKE_THOUSANDS = r"[1-9][0-9]{0,2}\.[0-9]{3}"
# A number as programs write it, where a point cannot be taken to group digits.
_UNGROUPED = re.compile(rf"(?!{LIKE_THOUSANDS}$)[0-9]+(?:\.[0-9]+)?")


class UnreadableCell(Exception):
    """The cell is not of its column's kind."""


class TypedNumber(NamedTuple):
    """A number's value if the decimal mark is a point, and if it is a comma. None where it cannot be."""

    point: float | None
    comma: float | None


def _spelling(mark: str, other: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9][0-9]{{0,2}}(?:[{other} '\u2019][0-9]{{3}})+|[1-9][0-9]?(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}}"
    )
    return re.compile(
        rf"\+?(?:(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?|(?:{grouped})(?:[{mark}][0-9]+)?)"
    )


_WITH_POINT, _WITH_COMMA = _spelling(".", ","), _spelling(",", ".")
_FROM_POINT, _FROM_COMMA = str.maketrans("", "", ", '\u2019"), str.maketrans(",", ".", ". '\u2019")


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    return " ".join(_INVISIBLE.sub("", cell).split())


def _folded(cell: Cell) -> str:
    return _caseless(_text(cell)).rstrip("\ufe0f")


def read_name(cell: Cell) -> str:
    return _GUARD.sub("", unicodedata.normalize("NFC", _text(cell)))


def guarded_name(name: str) -> str:
    """A name with an apostrophe wherever a spreadsheet could start a formula. `read_name` takes them off again."""
    return _NEEDS_GUARD.sub("'", " ".join(name.split()))


def name_key(name: str) -> str:
    """What two spellings of a name share: they may differ in their letters' case or width, and a final full stop."""
    return _caseless(name).removesuffix(".")


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def read_answer(cell: Cell) -> float | None:
    text = _folded(cell)
    if text in _UNKNOWN:
        return None
    if text in _ANSWERS:
        return _ANSWERS[text]
    if digit := _ZERO_OR_ONE.fullmatch(text):
        return float(digit[1] or digit[2] or digit[3])
    raise UnreadableCell


def read_repetition(cell: Cell) -> int | None:
    text = _folded(cell)
    if text in _UNKNOWN:
        return None
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    raise UnreadableCell


def read_amount(cell: Cell, column: str) -> TypedNumber | None:
    if isinstance(cell, float) or _UNGROUPED.fullmatch(cell):
        number = _bounded(float(cell))
        return TypedNumber(number, None if isinstance(cell, str) and "." in cell else number)
    text = cell
    if not _WITH_POINT.fullmatch(text):
        text = _folded(cell)
        if text in _UNKNOWN:
            return None
        text = _UNITS[column].sub("", text, count=1)
    point = _bounded(float(text.translate(_FROM_POINT))) if _WITH_POINT.fullmatch(text) else None
    comma = _bounded(float(text.translate(_FROM_COMMA))) if _WITH_COMMA.fullmatch(text) else None
    if point is None and comma is None:
        raise UnreadableCell
    return TypedNumber(point, comma)


def _bounded(number: float) -> float:
    if not 0 <= number <= MAX_AMOUNT:
        raise UnreadableCell
    return number


def marks_shown(amounts: Iterable[TypedNumber | None]) -> set[str]:
    """The decimal marks of those numbers that can be read in one way only."""
    return {"," if amount.point is None else "." for amount in amounts if amount and None in amount}


def settle(
    amounts: Mapping[Cell, TypedNumber | None], marks: set[str], *, counts: bool, comma_separated: bool
) -> dict[Cell, float | None]:
    """Each cell's value, given the decimal marks in use around it. Cells that stay ambiguous are left out."""
    values: dict[Cell, float | None] = {}
    for cell, amount in amounts.items():
        if amount is None:
            values[cell] = None
        elif amount.comma is None or amount.point == amount.comma:
            values[cell] = amount.point
        elif amount.point is None or marks == {","}:
            values[cell] = amount.comma
        elif marks == {"."}:
            values[cell] = amount.point
        elif not marks and counts:
            # Nothing is counted in thousandths.
            values[cell] = max(amount.point, amount.comma)
        elif not marks and comma_separated and "." in str(cell):
            # Where the comma is the decimal mark, spreadsheets separate cells with semicolons.
            values[cell] = amount.point
    return values
