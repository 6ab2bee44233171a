"""The edge between typed values and JSON."""

import json
from types import UnionType
from typing import Any, TypeVar, overload

import msgspec

Json = dict[str, Any]
Value = TypeVar("Value")


def as_json(value: object) -> Any:
    """Dataclasses and structs become objects, keyed by their fields. A field that is `msgspec.UNSET` is left out."""
    return json.loads(json.dumps(msgspec.to_builtins(value), allow_nan=False))


@overload
def typed(document: object, kind: type[Value]) -> Value | None: ...
@overload
def typed(document: object, kind: UnionType) -> Any: ...
def typed(document: object, kind: Any) -> Any:
    """Parsed JSON as that type, or None if it has another shape. Keys that `kind` lacks are passed over."""
    try:
        return msgspec.convert(document, kind)
    except (msgspec.ValidationError, OverflowError):
        return None
