"""Following the logs that an agent writes, and gathering its steps. It can write anything, so nothing raises."""

import os
import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from twoarm.core.files import open_regular
from twoarm.harnesses.protocol import Session, Step, StepKind
from twoarm.harnesses.shapes import AsText, parse

MAX_LINE_LENGTH = 16 << 20
MAX_ENTRIES = 5_000
MAX_BYTES = 2 << 30
MAX_STEPS = 20_000
MAX_CHARACTERS = 50_000_000
MAX_TEXT_LENGTH = 20_000
MAX_RESULT_LENGTH = 1_000
# For each tool that is more than a `tool`: its kind of step, and the argument that is the step's text.
Tools = Mapping[str, tuple[StepKind, str]]


class LogFolder:
    """Follows the `.jsonl` files under a folder from now on: what they hold already is an earlier session's."""

    def __init__(self, folder: Path, wanted: bytes) -> None:
        self._folder = folder
        self._wanted = re.compile(wanted)
        self._bytes_left = MAX_BYTES
        self.damaged = False
        self._sizes = dict(self._files())
        self._offsets = dict(self._sizes)
        self.has_grown = False

    def new_lines(self) -> Iterator[tuple[str, dict[str, object]]]:
        """Each whole line added since the last call that matches `wanted`, parsed, with its file."""
        sizes = dict(self._files())
        if any(sizes.get(path, 0) < size for path, size in self._sizes.items()):
            self.damaged = True
        grown = [path for path, size in sizes.items() if size > self._sizes.get(path, 0)]
        self._sizes = sizes
        self._offsets = {path: min(self._offsets.get(path, 0), size) for path, size in sizes.items()}
        for path in sorted(grown):
            self.has_grown = True
            for line in self._lines(path):
                if self._wanted.search(line):
                    event = parse(line)
                    self.damaged |= not event
                    yield path, event

    def _lines(self, path: str) -> Iterator[bytes]:
        if self._sizes[path] - self._offsets[path] > self._bytes_left or (file := open_regular(path)) is None:
            self.damaged = True
            return
        with file:
            file.seek(self._offsets[path])
            # The rest of a line that was too long to keep is not JSON, and is passed over like any unwanted line.
            while self._bytes_left > 0 and (line := file.readline(MAX_LINE_LENGTH)):
                self._bytes_left -= len(line)
                whole = line.endswith(b"\n")
                if not whole and len(line) < MAX_LINE_LENGTH:
                    return
                self._offsets[path] += len(line)
                if whole:
                    yield line
            self.damaged |= self._bytes_left <= 0

    def _files(self) -> Iterator[tuple[str, int]]:
        # The folder's parent is the program's own, such as ~/.codex: a link at either could lead out of the sandbox.
        if os.path.islink(self._folder) or os.path.islink(self._folder.parent):
            return
        folders, entries = [str(self._folder)], 0
        while folders:
            try:
                with os.scandir(folders.pop()) as listing:
                    for entry in listing:
                        if (entries := entries + 1) > MAX_ENTRIES:
                            self.damaged = True
                            return
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
                        elif entry.name.endswith(".jsonl") and entry.is_file(follow_symlinks=False):
                            yield entry.path, entry.stat(follow_symlinks=False).st_size
            except OSError:
                continue


class Steps:
    """A session's steps by key, so that one which is both printed and logged counts once."""

    def __init__(self, session: Session, tools: Tools) -> None:
        self._places, self._tools = session.places, tools
        self._steps: dict[Hashable, tuple[str, Step]] = {}
        self._characters = 0
        self._last_at = ""
        self.last_message: str | None = None
        self.whole = True

    def add(self, key: Hashable, kind: StepKind, text: str, at: str = "", *, delegated: bool = False) -> None:
        """Add a step at a time that sorts as text. One that is known already keeps its place and its result."""
        if kind in (StepKind.READ, StepKind.EDIT):
            text = "\n".join(map(self._relative, text.splitlines()))
        text = _short(text, MAX_TEXT_LENGTH)
        if kind is StepKind.MESSAGE and not text:
            return
        at, step = self._steps.get(key, (at, Step(kind, "", delegated=delegated)))
        if kind is StepKind.MESSAGE and not step.delegated and at >= self._last_at:
            self._last_at, self.last_message = at, text
        self._characters += len(text) - len(step.text)
        self.whole &= self._characters <= MAX_CHARACTERS and (key in self._steps or len(self._steps) < MAX_STEPS)
        if self.whole:
            self._steps[key] = at, replace(step, kind=kind, text=text)

    def call(self, key: Hashable, tool: str, arguments: Mapping[str, object], at: str, *, delegated: bool) -> None:
        arguments = {name: AsText(value) for name, value in arguments.items()}
        kind, argument = self._tools.get(tool, (StepKind.TOOL, ""))
        if kind is StepKind.TOOL or argument not in arguments:
            kind, text = StepKind.TOOL, " ".join([tool, *(f"{name}={value}" for name, value in arguments.items())])
        else:
            text = str(arguments[argument])
        self.add(key, kind, text, at, delegated=delegated)

    def finish(self, key: Hashable, result: str, *, failed: bool) -> None:
        if key in self._steps:
            at, step = self._steps[key]
            self._steps[key] = at, replace(step, result=_short(result, MAX_RESULT_LENGTH), failed=failed)

    def in_order(self) -> tuple[Step, ...] | None:
        """All of the steps, or None if any may be missing: a count that is too small would bend an outcome."""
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
