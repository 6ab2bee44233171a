"""The ledger of one suite version: every change to its progress is on disk before it takes effect."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec import to_builtins

from twoarm.documents import typed
from twoarm.files import PARTIAL
from twoarm.ledger.disk import read_json, write_json
from twoarm.ledger.journal import Journal
from twoarm.ledger.records import Record
from twoarm.money import charge
from twoarm.plans.digest import digest
from twoarm.plans.events import Event, Launch, Pause, Recorded, Voided
from twoarm.plans.order import Job
from twoarm.plans.stopping import Progress

_Kind = TypeVar("_Kind", bound=Event)


@dataclass(frozen=True)
class Ledger:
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

    def lose(self, job_id: str, cause: str, message: str, last_report: int) -> None:
        """Nobody saw the attempt end."""
        launch = self.progress.in_flight[job_id]
        charged = charge(None, last_report, launch.cap_microusd)
        self.enter(Voided(job_id, launch.attempt, cause, message, True, last_report, charged, not launch.cap_microusd))

    def recover(self) -> None:
        """Finish the writes that a crash cut short. Attempts with no record stay in flight."""
        self.journal.settle()
        for draft in self.folder.glob(f"*{PARTIAL}"):
            draft.unlink()
        for job_id in list(self.progress.in_flight):
            if record := self.unnoted_record(job_id):
                self._note(record, read_json(self.record_path(job_id)))

    def _note(self, record: Record, document: object) -> None:
        attempt, charged = self.progress.in_flight[record.id].attempt, record.charged_microusd or 0
        # Not synced: the record is on disk already, and `recover` notes it again if this line is lost.
        self.enter(Recorded(record.id, attempt, digest(document), record.reported_microusd, charged), durable=False)
