"""The pause on a rate limit."""

import time

FIRST_PAUSE_S = 2.0
GROWTH = 3
LONGEST_PAUSE_S = 900.0


class Backoff:
    """`most_s` bounds the pauses in a row, with no job finished between them."""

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
        self._next = min(self._next * GROWTH, LONGEST_PAUSE_S)
        self._until = time.monotonic() + seconds
        return seconds

    def note_success(self) -> None:
        # A job that ends during a pause was launched before it, and shows nothing about the limit.
        if not self.remaining:
            self._waited, self._next = 0.0, FIRST_PAUSE_S
