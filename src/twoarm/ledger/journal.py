"""The journal: one JSON entry a line, each chained to the one before, and the first to the seal."""

import errno
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from twoarm.clock import now
from twoarm.findings import Finding, Json
from twoarm.ledger.disk import RESTORE, parsed, sync_folder
from twoarm.plans.digest import is_stamped, stamped

SCHEMA = "twoarm-journal/v1"
_ENDING = {"job": str, "attempt": int, "charged_microusd": int, "reported_microusd": int}
_KEYS: dict[str, dict[str, type]] = {
    "launch": {"job": str, "attempt": int, "cap_microusd": int},
    "record": _ENDING | {"record": str},
    "void": _ENDING | {"cause": str, "message": str, "started": bool},
    "skip": {"job": str, "why": str},
}


@dataclass
class Journal:
    """`entries` stops at the first damaged line. A torn last line is what a crash leaves, and is no damage."""

    path: Path
    name: str
    head: str
    entries: list[Json] = field(default_factory=list)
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

    def _take(self, line: bytes, number: int) -> bool:
        if line.strip():
            entry = parsed(line)
            if entry is None and not line.endswith(b"\n"):
                self.torn = True
                return False
            if fault := self._fault(entry):
                self.damage = Finding(fault[0], f"{fault[1]} {RESTORE}", self.name, number)
            if entry is None or fault:
                return False
            self.entries.append(entry)
            self.head = entry["digest"]
        self._whole_bytes += len(line)
        self._lacks_newline = not line.endswith(b"\n")
        return True

    def _fault(self, entry: Json | None) -> tuple[str, str] | None:
        if entry is None or not is_stamped(entry):
            return "journal_damaged", "This line was edited or damaged: it does not match its own digest."
        if entry.get("schema") != SCHEMA:
            return "unknown_format", f"This line is in the format {entry.get('schema')!r}, from a newer twoarm."
        if entry.get("previous") != self.head:
            if not self.entries:
                return (
                    "chain_broken",
                    "The journal does not start at this seal: the seal was redone, or lines were cut.",
                )
            return "chain_broken", "This line does not follow the one before: lines were cut, added or reordered."
        keys = _KEYS.get(str(entry.get("event")))
        if keys is None or [*map(type, map(entry.get, keys))] != [*keys.values()]:
            return "journal_damaged", "This line is no entry that twoarm writes."
        return None

    def append(self, event: str, job: str, *, durable: bool = True, **details: object) -> Json:
        entry = stamped({"schema": SCHEMA, "event": event, "job": job, **details, "at": now(), "previous": self.head})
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
        self.entries.append(entry)
        self.head = entry["digest"]
        return entry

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
