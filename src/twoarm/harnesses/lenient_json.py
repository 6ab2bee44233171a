"""Agent programs' JSON, read into structs. An agent can write anything, and a release can change any key's type, so
nothing raises and no key spoils its neighbours: a value that is absent or ill-shaped reads as empty."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

from msgspec import Struct, structs

from twoarm.core.files import read_small, replace_whole
from twoarm.core.money import MAX_USD

Shape = TypeVar("Shape")
_NAME = re.compile(r"[\w.:/@+\[\]-]{1,200}", re.ASCII)


def name(value: object) -> str:
    """An id, model or version. These are published, so anything that could be prose is dropped."""
    return value if isinstance(value, str) and _NAME.fullmatch(value) else ""


Name = Annotated[str, name]
Text = Annotated[str, lambda value: value if isinstance(value, str) else ""]
Count = Annotated[int, lambda value: value if type(value) is int and 0 <= value <= 10**10 else 0]
Amount = Annotated[float | None, lambda value: value if type(value) in (int, float) and 0 <= value <= MAX_USD else None]
Flag = Annotated[bool | None, lambda value: value if isinstance(value, bool) else None]
Given = Annotated[bool, bool]
Argument = Annotated[str, lambda value: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]


def _prose(value: object) -> str:
    parts = [_table(part).get("text") for part in value] if isinstance(value, list) else [value]
    return "\n".join(part for part in parts if isinstance(part, str))


# Text, or a list of parts of which some have a `text`.
Prose = Annotated[str, _prose]


def parse(content: bytes) -> dict[str, object]:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return _table(document)


def shaped(document: object, kind: type[Shape]) -> Shape:
    try:
        return cast(Shape, _reader(cast(Any, kind))(document))
    except RecursionError:
        return shaped(None, kind)


def read(content: bytes, kind: type[Shape]) -> Shape:
    return shaped(parse(content), kind)


def _table(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


@cache
def _reader(kind: Any) -> Callable[[object], object]:
    if get_origin(kind) is Annotated:
        return cast(Callable[[object], object], get_args(kind)[1])
    if NoneType in get_args(kind):
        return lambda value: None if value is None else _reader(get_args(kind)[0])(value)
    if get_origin(kind) is list:
        return lambda value: list(map(_reader(get_args(kind)[0]), value)) if isinstance(value, list) else []
    if get_origin(kind) is dict:
        return lambda value: {key: _reader(get_args(kind)[1])(each) for key, each in _table(value).items()}
    fields = [(field.encode_name, _reader(field.type)) for field in structs.fields(cast(type[Struct], kind))]
    return lambda value: kind(*(reader(_table(value).get(key)) for key, reader in fields))


def strings_in(value: object, skipped_keys: Collection[str], key: str = "") -> Iterator[str]:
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


def amend(path: Path, additions: Mapping[str, object]) -> None:
    """Add to settings in a job's HOME, where `setup` may have written some and a session may have left links."""
    if path.parent.is_symlink() or path.parent.is_file():
        path.parent.unlink()
    path.parent.mkdir(exist_ok=True)
    replace_whole({path: json.dumps(_merged(parse(read_small(path, 4 << 20) or b""), additions)).encode()})


def _merged(old: object, new: object) -> object:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        return old + [item for item in new if item not in old]
    return new
