"""Progress on standard error: a bar on a terminal, and otherwise plain lines."""

import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from twoarm.cli.output import tell
from twoarm.clock import duration
from twoarm.render.text import inert
from twoarm.runner.listener import Listener

if TYPE_CHECKING:
    from rich.progress import Progress

_PLAIN_EVERY_S = 5.0


class Display(Listener):
    """Losing the terminal must not end a paid run, so its errors are ignored."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._noun = self._last_line = ""
        self._first = 0.0, 0
        self._printed_at = 0.0

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            with suppress(OSError):
                self._bar.stop()

    def note(self, message: str) -> None:
        with suppress(OSError):
            if self._bar:
                self._bar.console.print(inert(message), markup=False, highlight=False, emoji=False)
            else:
                tell(message)

    def progress(self, noun: str, done: int, total: int, detail: str = "") -> None:
        now = time.monotonic()
        if fresh := noun != self._noun:
            self._noun, self._first = noun, (now, done)
        parts = [f"{done:,} of {total:,} {noun}", detail]
        if self._first[1] < done < total:
            parts.append(f"about {duration((now - self._first[0]) / (done - self._first[1]) * (total - done))} left")
        line = ", ".join(filter(None, parts))
        with suppress(OSError):
            if sys.stderr.isatty():
                self._draw(line, done, total)
            elif line != self._last_line and (fresh or done == total or now - self._printed_at >= _PLAIN_EVERY_S):
                self._printed_at, self._last_line = now, line
                tell(line)

    def _draw(self, line: str, done: int, total: int) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = BarColumn(30), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
            self._bar.add_task(line)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=line, completed=done, total=total)
