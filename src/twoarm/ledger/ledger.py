"""The ledger of one suite version: every change to its progress is on disk before it takes effect."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path

from twoarm.findings import Json
from twoarm.ledger import records
from twoarm.ledger.disk import PARTIAL, read_json, write_json
from twoarm.ledger.journal import Journal
from twoarm.plans.digest import digest
from twoarm.plans.order import Job
from twoarm.plans.stopping import Progress


@dataclass(frozen=True)
class Ledger:
    folder: Path
    journal: Journal
    progress: Progress

    def record_path(self, job_id: str) -> str:
        return f"{self.folder}/{job_id}.json"

    def unnoted_record(self, job_id: str) -> Json | None:
        """The whole record of an attempt that is still in flight by the journal."""
        launch, record = self.progress.in_flight.get(job_id), read_json(self.record_path(job_id))
        if not launch or not record or record.get("launch") != launch["digest"] or record.get("id") != job_id:
            return None
        return record if records.is_well_formed(record) and type(record.get("charged_microusd")) is int else None

    def launch(self, job: Job) -> Json:
        attempt, cap = self.progress.attempts[job.id] + 1, self.progress.caps[job.task]
        return self._enter(self.journal.append("launch", job.id, attempt=attempt, cap_microusd=cap))

    def record(self, record: Json) -> None:
        path = self.record_path(record["id"])
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "A record is written once, and this one exists", path)
        write_json(Path(path), record)
        self._note(record)

    def void(self, job_id: str, cause: str, message: str, *, started: bool, reported: int, charged: int) -> None:
        entry = self.journal.append(
            "void",
            job_id,
            attempt=self.progress.in_flight[job_id]["attempt"],
            cause=cause,
            message=message,
            started=started,
            reported_microusd=reported,
            charged_microusd=charged,
        )
        self._enter(entry)

    def lose(self, job_id: str, cause: str, message: str, last_report: int) -> None:
        """Nobody saw the attempt end, so it may have spent its whole cap."""
        charged = max(last_report, self.progress.in_flight[job_id]["cap_microusd"])
        self.void(job_id, cause, message, started=True, reported=last_report, charged=charged)

    def skip(self, job_id: str, why: str) -> None:
        self._enter(self.journal.append("skip", job_id, why=why))

    def recover(self) -> None:
        """Finish the writes that a crash cut short. Attempts with no record stay in flight."""
        self.journal.settle()
        (self.folder / PARTIAL).unlink(missing_ok=True)
        for job_id in list(self.progress.in_flight):
            if record := self.unnoted_record(job_id):
                self._note(record)

    def _note(self, record: Json) -> None:
        # Not synced: the record is on disk already, and `recover` notes it again if this line is lost.
        entry = self.journal.append(
            "record",
            record["id"],
            durable=False,
            attempt=self.progress.in_flight[record["id"]]["attempt"],
            record=digest(record),
            reported_microusd=records.reported_microusd(record),
            charged_microusd=record["charged_microusd"],
        )
        self._enter(entry)

    def _enter(self, entry: Json) -> Json:
        self.progress.apply(entry)
        return entry
