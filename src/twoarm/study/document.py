"""A parsed declaration, checked against its model, with each fault said in a user's words.

Checks read it through `text`, `number` and `entries`, which pass over values of the wrong kind. So one bad value
does not hide the other findings in its file.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from twoarm.core.errors import Finding, suggestion
from twoarm.study.yaml_file import Node, read_yaml

Place = tuple[str | int, ...]
MAX_FINDINGS = 200
Model = TypeVar("Model", bound=BaseModel)
_WANTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "tuple_type": "a list, such as [a, b]",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
}
_BOUNDS = {
    "greater_than": "more than",
    "greater_than_equal": "at least",
    "less_than": "less than",
    "less_than_equal": "at most",
}


class Document:
    """A parsed YAML file, and the findings against it."""

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        self.root, duplicates = read_yaml(path, name)
        self.findings = duplicates[:MAX_FINDINGS]

    def _nearest(self, place: Place) -> tuple[Node, bool]:
        node = self.root
        for step in place:
            children = node.children
            keys = range(len(children)) if isinstance(children, list) else children or ()
            if step not in keys:
                return node, False
            node = node.children[step]
        return node, True

    def node(self, *place: str | int) -> Node | None:
        node, reached = self._nearest(place)
        return node if reached else None

    def has(self, *place: str | int) -> bool:
        node = self.node(*place)
        return node is not None and node.value not in (None, [])

    def text(self, *place: str | int) -> str | None:
        node = self.node(*place)
        usable = node and node.children is None and node.value is not None and "\0" not in node.spelling
        return node.spelling if node and usable else None

    def number(self, *place: str | int) -> Any:
        node = self.node(*place)
        return node.value if node and type(node.value) in (int, float) else None

    def entries(self, *place: str | int) -> list[Place]:
        node = self.node(*place)
        return [(*place, index) for index in range(len(node.value))] if node and isinstance(node.value, list) else []

    def texts(self, *place: str | int, key: str | None = None) -> Iterator[tuple[Place, str]]:
        """Each text in a list, or under `key` in each of its entries."""
        for entry in self.entries(*place):
            inner = entry if key is None else (*entry, key)
            if (text := self.text(*inner)) is not None:
                yield inner, text

    @property
    def full(self) -> bool:
        return len(self.findings) > MAX_FINDINGS

    def fault(self, code: str, place: Place, message: str) -> None:
        if len(self.findings) == MAX_FINDINGS:
            code, message = "more_findings", "There are more findings from here on. Mend those above first."
        if not self.full:
            self.findings.append(Finding(code, message, self.name, self._nearest(place)[0].line))

    def unknown(self, code: str, place: Place, message: str, name: str, known: Iterable[str]) -> None:
        # Searching for the nearest of very many names is slow, so only the first few faults get one.
        remedy = suggestion(name, known) if len(self.findings) < 10 else "Correct it, or declare it."
        self.fault(code, place, f"{message} {remedy}")

    def once_each(self, code: str, named: Iterable[tuple[Place, str]], noun: str) -> None:
        seen = set()
        for place, name in named:
            if name in seen:
                self.fault(code, place, f"The {noun} '{name}' is listed twice. List it once.")
            seen.add(name)


def validated(document: Document, model: type[Model]) -> Model | None:
    data = document.root.value
    while True:
        try:
            return model.model_validate(data)
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        # `verify: true` and `env: {LEVEL: 1.10}` mean the text as it was typed.
        unquoted = [error for error in errors if error["type"] == "string_type" and _is_literal(error["input"])]
        if not unquoted:
            break
        data = _unshared(data)
        for error in unquoted:
            *parents, last = place = _place(error)
            holder = data
            for step in parents:
                holder = holder[step]
            holder[last] = document.text(*place)
    for error in errors:
        if not document.full:
            _explain(document, model, error)
    return None


def _is_literal(value: object) -> bool:
    return isinstance(value, int | float)


def _unshared(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unshared(inner) for key, inner in value.items()}
    return [_unshared(inner) for inner in value] if isinstance(value, list) else value


def _place(error: ErrorDetails) -> Place:
    return tuple(step for step in error["loc"] if step not in ("<folder>", "<git>", "<none>", "<looks>", "[key]"))


def _dotted(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".") or "The file"


def _explain(document: Document, model: type[BaseModel], error: ErrorDetails) -> None:
    place, kind, context = _place(error), error["type"], error.get("ctx", {})
    name, given = _dotted(place), _described(error["input"])
    if kind == "extra_forbidden":
        _explain_unknown_key(document, model, place, error["input"])
    elif kind == "missing":
        field = _fields(model, place[:-1])[str(place[-1])]
        choices = get_args(field.annotation)
        example = f" as `{place[-1]}: {choices[0]}`" if len(choices) == 1 and isinstance(choices[0], str) else ""
        document.fault("missing_key", place, f"{name} is missing. Add it{example}. {field.description or ''}".strip())
    elif kind == "too_short":
        # A list whose entries were all refused is reported as short too.
        if not error["input"]:
            document.fault("invalid_value", place, f"{name} is empty. List at least one.")
    elif kind == "literal_error":
        document.fault("invalid_value", place, f"{name} is {given}. It must be {context['expected']}.")
    elif kind in _BOUNDS:
        bound = next(iter(context.values()))
        shown = f"{bound:,.6f}".rstrip("0").rstrip(".") if isinstance(bound, float) else f"{bound:,}"
        document.fault("invalid_value", place, f"{name} is {given}. It must be {_BOUNDS[kind]} {shown}.")
    elif kind in _WANTED:
        hint = _number_hint(error["input"]) if kind in ("int_type", "float_type") else ""
        document.fault("invalid_value", place, f"{name} is {given}. It must be {_WANTED[kind]}.{hint}")
    else:
        code = "invalid_id" if kind == "invalid_id" else "invalid_value"
        document.fault(code, place, f"{name}: {given} {error['msg'].removeprefix('Value error, ')}.")


def _explain_unknown_key(document: Document, model: type[BaseModel], place: Place, value: object) -> None:
    key, inside = str(place[-1]), f" in {_dotted(place[:-1])}" if place[:-1] else ""
    if value is None and key[:1].isdigit():
        message = f"A comma cuts a number short before '{key}'{inside}. Write it with a decimal point and no comma."
        document.fault("unknown_key", place, message)
    elif key == "<<":
        document.fault("unknown_key", place, "YAML 1.2 has no merge key '<<'. Write the keys out.")
    else:
        document.unknown("unknown_key", place, f"'{key[:80]}' is not a key{inside}.", key, _fields(model, place[:-1]))


def _described(value: object) -> str:
    if value is None:
        return "empty"
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    shown = str(value).lower() if isinstance(value, bool) else repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."


def _number_hint(value: object) -> str:
    if not isinstance(value, str):
        return ""
    if percent := re.fullmatch(r"(\d{1,9}(?:[.,]\d{1,9})?)\s?%", value):
        return f" Write a percentage as a fraction: {float(percent[1].replace(',', '.')) / 100:g}."
    if re.search(r"[$€£]|usd", value, re.IGNORECASE):
        return " Write dollars with no currency sign, such as 200.50."
    if re.fullmatch(r"[\d.]*[,_ ][\d.,_ ]*", value[:60]):
        return " Write it with a decimal point, and no comma or other separator, such as 1200.50."
    return " Write it without quotes." if re.fullmatch(r"[-+]?[\d.]+", value[:60]) else ""


def _fields(model: type[BaseModel], place: Place) -> dict[str, Any]:
    """The fields, by key, of the model that stands at a place."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, step in enumerate(place):
        if step in fields and (inner := next(_models_in(fields[str(step)].annotation), None)):
            return _fields(inner, place[index + 1 :])
    return fields


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
