"""Gathers a session's steps, each of which may be heard of several times and out of order."""

import os
import re
from collections.abc import Hashable, Mapping
from dataclasses import replace

from twoarm.harnesses.protocol import Session, Step, StepKind

MOST_STEPS = 20_000
MOST_CHARACTERS = 50_000_000
LONGEST_TEXT = 20_000
LONGEST_RESULT = 1_000
# For each tool that is more than a `tool`: its kind of step, and the argument that is the step's text.
Tools = Mapping[str, tuple[StepKind, str]]


class Steps:
    def __init__(self, session: Session, tools: Tools) -> None:
        self._places, self._tools = session.places, tools
        self._steps: dict[Hashable, tuple[str, Step]] = {}
        self._characters = 0
        self._last_at = ""
        self.last_message: str | None = None
        self.whole = True

    def add(self, key: Hashable, kind: StepKind, text: str, at: str = "", *, delegated: bool = False) -> None:
        """`at` is a time that sorts as text. A step that is known already keeps its place and its result."""
        if kind in (StepKind.READ, StepKind.EDIT):
            text = "\n".join(map(self._relative, text.splitlines()))
        text = _short(text, LONGEST_TEXT)
        if kind is StepKind.MESSAGE and not text:
            return
        at, step = self._steps.get(key, (at, Step(kind, "", delegated=delegated)))
        if kind is StepKind.MESSAGE and not step.delegated and at >= self._last_at:
            self._last_at, self.last_message = at, text
        self._characters += len(text) - len(step.text)
        self.whole &= self._characters <= MOST_CHARACTERS and (key in self._steps or len(self._steps) < MOST_STEPS)
        if self.whole:
            self._steps[key] = at, replace(step, kind=kind, text=text)

    def call(self, key: Hashable, tool: str, arguments: Mapping[str, str], at: str, *, delegated: bool) -> None:
        kind, argument = self._tools.get(tool, (StepKind.TOOL, ""))
        if kind is StepKind.TOOL or argument not in arguments:
            kind, text = StepKind.TOOL, " ".join([tool, *(f"{name}={value}" for name, value in arguments.items())])
        else:
            text = arguments[argument]
        self.add(key, kind, text, at, delegated=delegated)

    def finish(self, key: Hashable, result: str, *, failed: bool) -> None:
        if key in self._steps:
            at, step = self._steps[key]
            self._steps[key] = at, replace(step, result=_short(result, LONGEST_RESULT), failed=failed)

    def in_order(self) -> tuple[Step, ...] | None:
        """A count that is too small would bend an outcome, so part of the steps is as none."""
        return tuple(step for _, step in sorted(self._steps.values(), key=lambda each: each[0])) if self.whole else None

    def _relative(self, path: str) -> str:
        path = os.path.normpath(path)
        return next((path.removeprefix(f"{place}/") for place in self._places if path.startswith(f"{place}/")), path)


def _short(text: str, most: int) -> str:
    text = text.strip()
    if len(text) > most:
        # A cut through a secret would leave a part that masking no longer knows, so no word is cut.
        head, tail = text[: most // 2], text[-most // 2 :]
        text = re.sub(r"^\S*", "", head[::-1])[::-1] + "[...]" + re.sub(r"^\S*", "", tail)
    return text.encode(errors="replace").decode()
