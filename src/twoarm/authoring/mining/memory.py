"""What mining keeps between runs, beside the tasks themselves: the commits whose proofs failed, and a log."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from twoarm.authoring.local import working_alone
from twoarm.authoring.mining.history import Commit
from twoarm.authoring.mining.request import Dropped
from twoarm.documents import as_json, typed
from twoarm.ledger.disk import read_json, write_json
from twoarm.study.location import Location


@dataclass(frozen=True)
class _Failure:
    settings: str
    code: str
    reason: str
    output: str


@dataclass(frozen=True)
class Memory:
    """`settings` is a digest of all that a proof depends on; a failure under other settings says nothing."""

    folder: Path
    settings: str

    @property
    def drafts(self) -> Path:
        """On the study's own disk, so that a proved task appears under tasks/ whole or not at all."""
        return self.folder / "drafts"

    @property
    def log(self) -> Path:
        return self.folder / "dropped.txt"

    def recall(self, commit: Commit) -> Dropped | None:
        kept = typed(read_json(self._file(commit)), _Failure)
        return Dropped(kept.code, kept.reason, kept.output) if kept and kept.settings == self.settings else None

    def remember(self, commit: Commit, why: Dropped) -> None:
        write_json(self._file(commit), as_json(_Failure(self.settings, why.code, why.reason, why.output)))

    def forget(self, commit: Commit) -> None:
        self._file(commit).unlink(missing_ok=True)

    def write_log(self, dropped: list[tuple[Commit, Dropped]]) -> None:
        entries = (
            "\n    ".join([f"{commit.id[:12]} {commit.subject}", why.reason, *why.output.rstrip().splitlines()])
            for commit, why in dropped
        )
        self.log.write_text("".join(f"{entry}\n\n" for entry in entries), encoding="utf-8", errors="replace")

    def _file(self, commit: Commit) -> Path:
        return self.folder / f"{commit.id}.json"


@contextmanager
def memory_of(location: Location, settings: str) -> Iterator[Memory]:
    memory = Memory(location.local / "mine", settings)
    with working_alone(memory.folder, "mining into"):
        shutil.rmtree(memory.drafts, ignore_errors=True)
        try:
            yield memory
        finally:
            shutil.rmtree(memory.drafts, ignore_errors=True)
