"""What an attempt has spent so far, noted on disk so that it is known even if the runner dies."""

from twoarm.core.files import read_small
from twoarm.core.money import charge
from twoarm.trial.storage import overwrite_note

_NOTE = "spent"
_WIDTH = 20


def note_spend(logs: str, microusd: int) -> None:
    # Without the note, a lost attempt is charged its cap.
    overwrite_note(f"{logs}/{_NOTE}", b"%*d" % (_WIDTH, microusd))


def last_report(logs: str) -> int:
    note = (read_small(f"{logs}/{_NOTE}", _WIDTH) or b"").strip()
    return int(note) if note.isdigit() and len(note) < 16 else 0


class Spending:
    """An attempt's spend, in micro-dollars. A session counts at its cap until its cost is known."""

    def __init__(self, logs: str, cap: int | None) -> None:
        self._logs, self._cap = logs, cap or 0
        self._closed_reported = self._closed_charged = self.dearest_session = 0
        self._highest: int | None = None
        self.started = self._closed_unknown = False

    @property
    def reported(self) -> int:
        return self._closed_reported + (self._highest or 0)

    @property
    def charged(self) -> int:
        return self._closed_charged + (0 if self._highest is None else charge(None, self._highest, self._cap))

    @property
    def unbounded(self) -> bool:
        """Whether a session's cost is unknown, with no cap to stand for it."""
        return not self._cap and (self._closed_unknown or self._highest is not None)

    def open_session(self) -> None:
        self._highest = 0

    def cancel_session(self) -> None:
        """Forget a session whose agent never started."""
        self._highest = None

    def reaches_cap(self, cost: int | None) -> bool:
        """Take note of the open session's cost so far."""
        if cost is not None and cost > (self._highest or 0):
            self._highest, self.dearest_session = cost, max(cost, self.dearest_session)
            note_spend(self._logs, self.reported)
        return 0 < self._cap <= (self._highest or 0)

    def close_session(self, cost: int | None, *, stopped_at_cap: bool) -> int | None:
        """Returns what the session cost: the most that it ever reported, or None if its end is unknown."""
        self.reaches_cap(cost)
        highest = self._highest or 0
        self._closed_reported += highest
        self._closed_charged += charge(None if stopped_at_cap or cost is None else highest, highest, self._cap)
        self._highest, self.started = None, True
        self._closed_unknown |= cost is None
        return None if cost is None else highest
