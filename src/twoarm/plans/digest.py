"""Digests of parsed JSON, so that layout and line ends never matter."""

import hashlib
from contextlib import suppress
from typing import Any

import msgspec
import rfc8785

from twoarm.documents import Json
from twoarm.findings import Finding, Refused


def digest(value: Any) -> str:
    """`sha256:` and the hex SHA-256 of the value's RFC 8785 form."""
    try:
        return _labelled(rfc8785.dumps(value))
    except (ValueError, RecursionError) as error:
        raise Refused(Finding("not_json", f"Only JSON data has a digest: {error}.")) from None


def has_digest(value: Any, expected: object) -> bool:
    # msgspec is far quicker and nearly always gives the canonical bytes. Where it does not, it can only miss, and
    # the canonical form decides.
    with suppress(ValueError, TypeError, RecursionError):
        if _labelled(msgspec.json.encode(value, order="sorted")) == expected:
            return True
    try:
        return digest(value) == expected
    except Refused:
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
