"""`.twoarm/`: transcripts, diffs and what a resume needs. None of it is for git, and no result depends on it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from twoarm.ledger.disk import overwrite_note
from twoarm.ledger.journal import Journal
from twoarm.study.location import Location

_RESERVE_BYTES = 1 << 20


@dataclass(frozen=True)
class LocalFiles:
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
        self.launch_note.parent.mkdir(parents=True, exist_ok=True)
        (self.location.local / ".gitignore").write_bytes(b"*\n")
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
