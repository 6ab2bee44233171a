"""A parsed declaration and the findings against it.

Checks read it through `text`, `number` and `entries`, which pass over values of the wrong kind. So one bad value
does not hide the other findings in its file.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from twoarm.findings import Finding, suggestion
from twoarm.study.yaml_file import Node, read_yaml

Place = tuple[str | int, ...]
MOST_FINDINGS = 200


class Document:
    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        self.root, duplicates = read_yaml(path, name)
        self.findings = duplicates[:MOST_FINDINGS]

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
        return len(self.findings) > MOST_FINDINGS

    def fault(self, code: str, place: Place, message: str) -> None:
        if len(self.findings) == MOST_FINDINGS:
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
