"""The journal: one JSON entry a line, each chained to the one before, and the first to the seal."""

import errno
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, get_args

from msgspec import structs, to_builtins

from twoarm.clock import now
from twoarm.documents import Json, typed
from twoarm.files import sync_folder
from twoarm.findings import Finding
from twoarm.ledger.disk import RESTORE, parsed
from twoarm.plans.digest import is_stamped, stamped
from twoarm.plans.events import Event

# Each adds events to the one before.
_FORMATS = ("twoarm-journal/v1", "twoarm-journal/v2", "twoarm-journal/v3")
# Given the union, msgspec would work it out again for every line.
_KINDS: dict[str, type[Event]] = {kind.__struct_config__.tag: kind for kind in get_args(Event)}
_Kind = TypeVar("_Kind", bound=Event)


@dataclass
class Journal:
    """`entries` stops at the first damaged line. A torn last line is what a crash leaves, and is no damage."""

    path: Path
    name: str
    anchor: str
    entries: list[Event] = field(default_factory=list)
    damage: Finding | None = None
    torn: bool = False
    _whole_bytes: int = 0
    _lacks_newline: bool = False

    @classmethod
    def read(cls, path: Path, name: str, anchor: str) -> "Journal":
        journal = cls(path, name, anchor)
        if path.is_file():
            with path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    if not journal._take(line, number):
                        break
        elif os.path.lexists(path):
            journal.damage = Finding("journal_damaged", f"This is not a file. {RESTORE}", name)
        return journal

    @property
    def head(self) -> str:
        return self.entries[-1].digest if self.entries else self.anchor

    def _take(self, line: bytes, number: int) -> bool:
        if line.strip():
            entry = parsed(line)
            if entry is None and not line.endswith(b"\n"):
                self.torn = True
                return False
            if isinstance(event := self._event(entry), tuple):
                self.damage = Finding(event[0], f"{event[1]} {RESTORE}", self.name, number)
                return False
            self.entries.append(event)
        self._whole_bytes += len(line)
        self._lacks_newline = not line.endswith(b"\n")
        return True

    def _event(self, entry: Json | None) -> Event | tuple[str, str]:
        """Or the code and cause of its damage."""
        if entry is None or not is_stamped(entry):
            return "journal_damaged", "This line was edited or damaged: it does not match its own digest."
        if entry.get("schema") not in _FORMATS:
            return "unknown_format", f"This line is in the format {entry.get('schema')!r}, from a newer twoarm."
        if entry.get("previous") != self.head:
            if not self.entries:
                return (
                    "chain_broken",
                    "The journal does not start at this seal: the seal was redone, or lines were cut.",
                )
            return "chain_broken", "This line does not follow the one before: lines were cut, added or reordered."
        kind = _KINDS.get(str(entry.get("event")))
        return (kind and typed(entry, kind)) or ("journal_damaged", "This line is no entry that twoarm writes.")

    def append(self, event: _Kind, *, durable: bool = True) -> _Kind:
        entry = stamped({"schema": _FORMATS[-1], **to_builtins(event), "at": now(), "previous": self.head})
        line = b"\n" * self._lacks_newline + json.dumps(entry, ensure_ascii=False).encode() + b"\n"
        self._require_as_left()
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        try:
            self._drop_torn_line()
            # If this fails part way, the next append cuts it off again.
            self.torn = True
            written = 0
            while written < len(line):
                written += os.write(descriptor, line[written:])
            if durable:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
        if not self.entries:
            sync_folder(self.path.parent)
        self.torn, self._lacks_newline = False, False
        self._whole_bytes += len(line)
        self.entries.append(event := structs.replace(event, digest=entry["digest"]))
        return event

    def _require_as_left(self) -> None:
        size = self.path.stat().st_size if self.path.exists() else 0
        if size < self._whole_bytes or (size > self._whole_bytes and not self.torn):
            raise OSError(errno.ESTALE, "another program, such as git, changed the journal during the run", self.name)

    def settle(self) -> None:
        """Leave the file whole and on disk."""
        if self.path.exists():
            self._drop_torn_line()
            with self.path.open("rb") as file:
                os.fsync(file.fileno())

    def _drop_torn_line(self) -> None:
        if self.torn:
            os.truncate(self.path, self._whole_bytes)
            self.torn = False
