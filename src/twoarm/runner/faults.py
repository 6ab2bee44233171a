"""What the scheduler does about rate limits, and about an agent that fails at once on every job."""

import time
from itertools import islice
from pathlib import Path

from twoarm.core.errors import indented
from twoarm.harnesses.protocol import Ending
from twoarm.trial.ledger import Ledger, LocalFiles
from twoarm.trial.records import Record

FIRST_PAUSE_S = 2.0
GROWTH = 3
MAX_PAUSE_S = 900.0
FIRST_JOBS = 3
_SHOWN_LINES = 10


class Backoff:
    """The pauses on a rate limit. `most_s` bounds those in a row, with no job finished between them."""

    def __init__(self, most_s: float) -> None:
        self.most_s = most_s
        self._waited = self._until = 0.0
        self._next = FIRST_PAUSE_S

    @property
    def remaining(self) -> float:
        return max(0.0, self._until - time.monotonic())

    def pause(self) -> float | None:
        """Begin the next pause and return its length, or None if the waiting is used up."""
        seconds = min(self._next, self.most_s - self._waited)
        if seconds <= 0:
            return None
        self._waited += seconds
        self._next = min(self._next * GROWTH, MAX_PAUSE_S)
        self._until = time.monotonic() + seconds
        return seconds

    def note_success(self) -> None:
        # A job that ends during a pause was launched before it, and shows nothing about the limit.
        if not self.remaining:
            self._waited, self._next = 0.0, FIRST_PAUSE_S


def is_broken(ledger: Ledger, newest: Record) -> bool:
    """True at most once in a trial: when the first arm to do so has failed all of its first jobs."""
    if not failed_at_once(newest):
        return False
    failing = [first for arm in ledger.progress.plan.arms if (first := _failed_first_jobs(ledger, arm))]
    return len(failing) == 1 and newest.id in failing[0]


def _failed_first_jobs(ledger: Ledger, arm: str) -> list[str]:
    progress = ledger.progress
    jobs = (job.id for job in progress.order if job.variant == arm and job.id not in progress.dropped)
    first = list(islice(jobs, FIRST_JOBS))
    ended = len(first) == FIRST_JOBS and all(name in progress.recorded for name in first)
    return first if ended and all(failed_at_once(ledger.read(name)) for name in first) else []


def failed_at_once(record: Record | None) -> bool:
    if record is None or record.outcome.changed_files:
        return False
    return any(session.ended == Ending.FAILED for session in record.sessions)


def last_words(local: LocalFiles, record: Record) -> str:
    """How the first failed session ended, and the end of what it printed."""
    session = next(each for each in record.sessions if each.ended == Ending.FAILED)
    folder = Path(local.attempt_folder(record.id, record.attempt or 1))
    logs = (folder / f"session-{session.index}{ending}" for ending in (".err.log", ".log"))
    output = next((log.read_bytes()[-6000:] for log in logs if log.is_file()), b"")
    return indented(session.detail or "") + indented(output.decode(errors="replace"), _SHOWN_LINES)
