"""A suite's journal, records and local files. Every change to its progress is on disk before it takes effect."""

import errno
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, get_args

from msgspec import structs, to_builtins

from twoarm.core.clock import now
from twoarm.core.digests import digest, is_stamped, stamped
from twoarm.core.documents import Json, typed
from twoarm.core.errors import Finding
from twoarm.core.files import PARTIAL, sync_folder
from twoarm.core.money import charge
from twoarm.study.location import Location
from twoarm.trial.events import Event, Launch, Pause, Recorded, Voided
from twoarm.trial.order import Job
from twoarm.trial.records import Record
from twoarm.trial.stopping import Progress
from twoarm.trial.storage import RESTORE, overwrite_note, parsed, read_json, write_json

# Each adds events to the one before.
_FORMATS = ("twoarm-journal/v1", "twoarm-journal/v2", "twoarm-journal/v3")
# Given the union, msgspec would work it out again for every line.
_KINDS: dict[str, type[Event]] = {kind.__struct_config__.tag: kind for kind in get_args(Event)}
_Kind = TypeVar("_Kind", bound=Event)
_RESERVE_BYTES = 1 << 20


@dataclass
class Journal:
    """A hash-chained file of events, read up to its first damaged line. A crash's torn last line is no damage."""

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


@dataclass(frozen=True)
class LocalFiles:
    """A suite's files under `.twoarm/`: logs, and what a resume needs. No result depends on them."""

    location: Location
    suite_id: str
    version: int

    @property
    def _folder(self) -> Path:
        return self.location.local / self.suite_id

    @property
    def scratch_pointer(self) -> Path:
        return self._folder / "scratch"

    def attempt_folder(self, job_id: str, attempt: int) -> str:
        return f"{self.location.local}/{self.suite_id}/v{self.version}/{job_id}/attempt-{attempt}"

    def begin_run(self, scratch: str) -> None:
        """Also holds back some space, so that the results of jobs in flight can be stored when the disk fills."""
        self.location.local_folder(f"{self.suite_id}/v{self.version}")
        self.scratch_pointer.write_bytes(os.fsencode(scratch))
        (self._folder / "reserve").write_bytes(os.urandom(_RESERVE_BYTES))

    @property
    def launch_note(self) -> Path:
        return self._folder / f"v{self.version}" / "last-launch"

    def note_launch(self, journal: Journal) -> None:
        """Git leaves this folder alone, so the note outlasts a stash or a checkout that rolls `runs/` back."""
        overwrite_note(self.launch_note, f"{journal.anchor} {journal.head}".encode())

    def last_launch(self) -> tuple[str, str]:
        """What the journal of the last launch here started at, and that launch's digest."""
        noted = os.fsdecode(self.launch_note.read_bytes() if self.launch_note.is_file() else b"")
        anchor, _, launch = noted.partition(" ")
        return anchor, launch

    def knows_lost_launch(self, journal: Journal) -> bool:
        anchor, launch = self.last_launch()
        return anchor == journal.anchor and all(entry.digest != launch for entry in journal.entries)

    def free_reserve(self) -> None:
        with suppress(OSError):
            (self._folder / "reserve").unlink()


@dataclass(frozen=True)
class Ledger:
    """A suite's journal and records, with the progress that they add up to."""

    folder: Path
    journal: Journal
    progress: Progress

    def record_path(self, job_id: str) -> str:
        return f"{self.folder}/{job_id}.json"

    def read(self, job_id: str) -> Record | None:
        return typed(read_json(self.record_path(job_id)), Record)

    def unnoted_record(self, job_id: str) -> Record | None:
        """The whole record of an attempt that is still in flight by the journal."""
        launch, record = self.progress.in_flight.get(job_id), self.read(job_id)
        if not launch or not record or (record.launch, record.id) != (launch.digest, job_id):
            return None
        return None if record.charged_microusd is None else record

    def enter(self, event: _Kind, *, durable: bool = True) -> _Kind:
        self.progress.apply(event := self.journal.append(event, durable=durable))
        return event

    def launch(self, job: Job) -> Launch:
        return self.enter(Launch(job.id, self.progress.attempts[job.id] + 1, self.progress.plan.caps[job.task]))

    def set_pause(self, on: bool) -> None:
        if self.progress.pausing != on:
            self.enter(Pause(on))

    def record(self, record: Record) -> None:
        if os.path.lexists(path := self.record_path(record.id)):
            raise FileExistsError(errno.EEXIST, "A record is written once, and this one exists", path)
        write_json(Path(path), document := {"schema": record.schema, "id": record.id} | to_builtins(record))
        self._note(record, document)

    def lose(self, job_id: str, cause: str, message: str, reported: int, metered: int = 0) -> None:
        """Nobody saw the attempt end."""
        launch = self.progress.in_flight[job_id]
        cost = reported, charge(None, reported, launch.cap_microusd), not launch.cap_microusd, metered
        self.enter(Voided(job_id, launch.attempt, cause, message, True, *cost))

    def recover(self) -> None:
        """Finish the writes that a crash cut short. Attempts with no record stay in flight."""
        self.journal.settle()
        for draft in self.folder.glob(f"*{PARTIAL}"):
            draft.unlink()
        for job_id in list(self.progress.in_flight):
            if record := self.unnoted_record(job_id):
                self._note(record, read_json(self.record_path(job_id)))

    def _note(self, record: Record, document: object) -> None:
        attempt = self.progress.in_flight[record.id].attempt
        cost = record.reported_microusd, record.charged_microusd or 0, record.metered_microusd
        # Not synced: the record is on disk already, and `recover` notes it again if this line is lost.
        self.enter(Recorded(record.id, attempt, digest(document), *cost), durable=False)
