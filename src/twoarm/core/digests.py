"""Digests of parsed JSON, so that layout and line ends never matter."""

import hashlib
from types import NoneType
from typing import Any

import msgspec
import rfc8785

from twoarm.core.documents import Json
from twoarm.core.errors import Finding, Refused

_quick_form = msgspec.json.Encoder(order="sorted").encode


def digest(value: Any) -> str:
    """`sha256:` and the hex SHA-256 of the value's RFC 8785 form."""
    try:
        return _labelled(_quick_form(value) if _is_plain(value) else rfc8785.dumps(value))
    except (ValueError, RecursionError) as error:
        raise Refused(Finding("not_json", f"Only JSON data has a digest: {error}.")) from None


def _is_plain(value: object) -> bool:
    """Whether its quick form is the canonical one: they differ in how they spell floats and sort keys past ASCII."""
    if type(value) is dict:
        return all(type(key) is str and key.isascii() for key in value) and all(map(_is_plain, value.values()))
    if type(value) is list or type(value) is tuple:
        return all(map(_is_plain, value))
    return abs(value) < 2**53 if type(value) is int else type(value) in (str, bool, NoneType)


def has_digest(value: Any, expected: object) -> bool:
    """Whether the value has this digest. The quick form can only miss, so it is tried first."""
    try:
        return _labelled(_quick_form(value)) == expected or digest(value) == expected
    except (ValueError, TypeError, RecursionError, Refused):
        return False


def stamped(document: Json) -> Json:
    """The document with its own digest as its last key."""
    return document | {"digest": digest(document)}


def is_stamped(document: Json) -> bool:
    body = dict(document)
    expected = body.pop("digest", None)
    return has_digest(body, expected)


def _labelled(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
