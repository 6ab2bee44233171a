"""Reading the JSON that agents and providers write. They can write anything, so nothing here raises."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from types import NoneType
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin, get_type_hints

import msgspec

from twoarm.core.money import MAX_USD

_NAME = r"\A[A-Za-z0-9_.:/@+\[\]-]{1,200}\Z"
# An id, model or version. These are published, so anything that could be prose is dropped.
Name = Annotated[str, msgspec.Meta(pattern=_NAME)]
Count = Annotated[int, msgspec.Meta(ge=0, le=10**10)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=MAX_USD)]


class Shape:
    """The keys of a JSON object that a subclass annotates, in snake case or camel case.

    msgspec validates each key apart, since a release may change one's type. One that is absent or invalid is empty.
    """

    _keys: ClassVar[dict[str, tuple[str, Any]]]

    def __init_subclass__(cls) -> None:
        kinds = get_type_hints(cls, include_extras=True)
        cls._keys = {_folded(key): (key, kind) for key, kind in kinds.items() if key != "_keys"}
        for key, kind in get_type_hints(cls).items():
            if key != "_keys":
                setattr(cls, key, None if NoneType in get_args(kind) else (get_origin(kind) or kind)())

    def __init__(self, document: object = None) -> None:
        for spelling, value in _table(document).items():
            if known := self._keys.get(_folded(spelling)):
                with suppress(msgspec.ValidationError, UnicodeError, OverflowError, RecursionError):
                    setattr(self, known[0], msgspec.convert(value, known[1], dec_hook=lambda kind, each: kind(each)))

    @classmethod
    def read(cls, content: bytes | str) -> Self:
        return cls(parse(content))


class AsText(str):
    """Any value, as JSON unless it is text."""

    def __new__(cls, value: object = "") -> Self:
        return super().__new__(cls, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


class Prose(str):
    """Text, or a list of parts of which some have a `text`."""

    def __new__(cls, value: object = "") -> Self:
        parts = [_table(part).get("text") for part in value] if isinstance(value, list) else [value]
        return super().__new__(cls, "\n".join(part for part in parts if isinstance(part, str)))


def name(text: str | None) -> str:
    """The text if it is a `Name`, or else empty."""
    return text if text and re.match(_NAME, text) else ""


def parse(content: bytes | str) -> dict[str, object]:
    """Empty unless the content is a JSON object."""
    try:
        return _table(json.loads(content))
    except (ValueError, RecursionError):
        return {}


def strings_in(value: object, skipped_keys: frozenset[str] = frozenset(), key: str = "") -> Iterator[str]:
    """Every text in a document. A short value comes with its key, without which it would mean little."""
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            if inner_key not in skipped_keys:
                yield from strings_in(inner, skipped_keys, inner_key)
    elif isinstance(value, list):
        for inner in value:
            yield from strings_in(inner, skipped_keys, key)
    else:
        yield value if isinstance(value, str) and " " in value else f"{key}: {value}"


def _table(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _folded(key: str) -> str:
    return key.replace("_", "").lower()
