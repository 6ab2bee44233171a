"""What an attempt has spent so far, noted on disk so that it is known even if the runner dies."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from twoarm.core.files import read_small
from twoarm.core.money import charge
from twoarm.trial.storage import overwrite_note

_NOTE = "spent"
_WIDTH = 20


class SpendNote(NamedTuple):
    """What an attempt was last known to have spent, and the part of that which a gateway metered."""

    reported: int = 0
    metered: int = 0


def note_spend(logs: str, note: SpendNote) -> None:
    # Without the note, a lost attempt is charged its cap.
    overwrite_note(f"{logs}/{_NOTE}", b"%*d%*d" % (_WIDTH, note.reported, _WIDTH, note.metered))


def _note_metered(logs: str, before: SpendNote, cost: int) -> None:
    note_spend(logs, SpendNote(before.reported + cost, before.metered + cost))


def last_report(logs: str) -> SpendNote:
    numbers = (read_small(f"{logs}/{_NOTE}", 2 * _WIDTH) or b"").split()[:2]
    return SpendNote(*(int(each) if each.isdigit() and len(each) < 16 else 0 for each in numbers))


class Spending:
    """An attempt's spend, in micro-dollars. A session counts at its cap until its cost is known."""

    def __init__(self, logs: str, cap: int | None) -> None:
        self._logs, self._cap = logs, cap or 0
        self._closed_reported = self._closed_charged = self.dearest_session = 0
        self._highest: int | None = None
        self.metered = self._closed_metered = 0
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

    def noter(self) -> Callable[[int], None]:
        """The function with which a gateway's process notes the next session's cost so far."""
        return partial(_note_metered, self._logs, SpendNote(self._closed_reported, self._closed_metered))

    def open_session(self) -> None:
        self._highest = 0

    def cancel_session(self) -> None:
        """Forget a session whose agent never started."""
        self._highest = None

    def meter(self, cost: int | None) -> None:
        """Take a gateway's figure for the open session in place of any other: its `cost`, or else what it noted."""
        known = max(0, last_report(self._logs).metered - self._closed_metered) if cost is None else cost
        self.metered, self._highest = self._closed_metered + known, 0
        self.reaches_cap(known)

    def reaches_cap(self, cost: int | None) -> bool:
        """Take note of the open session's cost so far."""
        if cost is not None and cost > (self._highest or 0):
            self._highest, self.dearest_session = cost, max(cost, self.dearest_session)
            note_spend(self._logs, SpendNote(self.reported, self.metered))
        return 0 < self._cap <= (self._highest or 0)

    def close_session(self, cost: int | None, *, stopped_at_cap: bool) -> int | None:
        """Returns what the session cost: the most that it ever reported, or None if its end is unknown."""
        self.reaches_cap(cost)
        highest = self._highest or 0
        self._closed_reported += highest
        self._closed_charged += charge(None if stopped_at_cap or cost is None else highest, highest, self._cap)
        self._highest, self._closed_metered, self.started = None, self.metered, True
        self._closed_unknown |= cost is None
        return None if cost is None else highest
