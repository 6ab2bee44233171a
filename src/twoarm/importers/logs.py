"""What the readers of other tools' logs share."""

from collections.abc import Iterable
from typing import Annotated, TypeVar

import msgspec

from twoarm.findings import Refused
from twoarm.importers.cells import MOST_AMOUNT
from twoarm.importers.layout import PARTIAL_SCORE
from twoarm.importers.source import Source

_Shape = TypeVar("_Shape")

Amount = Annotated[float, msgspec.Meta(ge=0, le=MOST_AMOUNT)]


def as_log(document: object, shape: type[_Shape], source: Source, tool: str) -> _Shape:
    try:
        return msgspec.convert(document, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        message = f"This is not as {tool} writes it ({error}). Give the file as it was written."
        raise Refused(source.finding("unreadable_file", message)) from None


def graded(score: float | None) -> dict[str, float | None]:
    """Only full marks are acceptance. Any other score than 0 or 1 is kept beside it."""
    accepted = None if score is None else float(score >= 1)
    return {"acceptance": accepted} | ({} if score == accepted else {PARTIAL_SCORE: score})


def total(parts: Iterable[float | None]) -> float | None:
    """Unknown if any part is: unknown is not zero."""
    amounts = list(parts)
    return None if not amounts or None in amounts else sum(filter(None, amounts), 0.0)
