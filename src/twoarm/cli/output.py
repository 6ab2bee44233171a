"""What every command shares: `--json`, printing, progress, and refusals as exit code 2."""

import functools
import json
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from twoarm.core.clock import duration
from twoarm.core.errors import Refused, listing, refusing_system_errors
from twoarm.render.text import inert
from twoarm.runner.options import Listener

HALTED, INTERRUPTED = 3, 130
if TYPE_CHECKING:
    from rich.progress import Progress

    from twoarm.analysis.progress import Note

_PLAIN_EVERY_S, _UNCHANGED_EVERY_S = 5.0, 60.0
_MAX_NAMED = 4


@dataclass(frozen=True)
class Answer:
    """A command's result: its JSON document, the same for people, and its exit code."""

    document: object
    text: Callable[[], str]
    exit_code: int = 0


def tell(message: str) -> None:
    """Progress and warnings go to standard error."""
    click.echo(inert(message), err=True)


def answers(work: Callable[..., Answer]) -> Callable[..., None]:
    """Turn a function that returns an Answer into a command's callback, adding `--json`."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document on standard output.")
    @functools.wraps(work)
    def command(*arguments: Any, as_json: bool, **options: Any) -> None:
        try:
            with refusing_system_errors():
                answer = work(*arguments, **options)
        except Refused as refused:
            answer = refusal(refused)
        except KeyboardInterrupt:
            halt = {"code": "interrupted", "message": "Interrupted."}
            answer = Answer({"halt": halt}, lambda: halt["message"], INTERRUPTED)
        show(answer, as_json)

    return command


def exit_code_of(halt: "Note | None") -> int:
    return 0 if halt is None else INTERRUPTED if halt.code == "interrupted" else HALTED


def refusal(refused: Refused) -> Answer:
    return Answer({"findings": refused.findings}, refused.__str__, exit_code=2)


def show(answer: Answer, as_json: bool) -> None:
    if as_json:
        from twoarm.core.documents import as_json as as_json_value

        click.echo(json.dumps(as_json_value(answer.document), indent=2, allow_nan=False))
    else:
        click.echo(inert(answer.text()), err=answer.exit_code == 2)
    raise SystemExit(answer.exit_code)


class Display(Listener):
    """Losing the terminal must not end a paid run, so its errors are ignored."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._noun = self._last_line = ""
        self._began = self._moved_at = self._printed_at = 0.0
        self._timed = self._done = 0

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *_: object) -> None:
        self.pause()

    def pause(self) -> None:
        """Take the bar off the terminal, until there is progress again."""
        if self._bar:
            with suppress(OSError):
                self._bar.stop()
        self._bar, self._noun = None, ""

    def note(self, message: str) -> None:
        with suppress(OSError):
            if self._bar:
                self._bar.console.print(inert(message), markup=False, highlight=False, emoji=False)
            else:
                tell(message)

    def progress(
        self,
        noun: str,
        done: int,
        total: int,
        detail: str = "",
        left: int | None = None,
        flying: Mapping[str, float] | None = None,
    ) -> None:
        now, left = time.monotonic(), total - done if left is None else left
        if fresh := noun != self._noun:
            self._noun, self._began, self._timed, self._done = noun, now, 0, done
        if moved := done != self._done:
            self._timed, self._done, self._moved_at = self._timed + 1, done, now
        parts = [f"{done:,} of {total:,} {noun}", detail]
        if self._timed and left:
            parts.append(f"about {duration((self._moved_at - self._began) / self._timed * left)} left")
        line = ", ".join(filter(None, parts))
        under_way = [f"{name} ({duration(seconds)})" for name, seconds in (flying or {}).items()]
        running = f"Running: {listing(under_way, _MAX_NAMED)}" if under_way else ""
        with suppress(OSError):
            if sys.stderr.isatty():
                self._draw(f"{line}\n{running}".strip(), done, total)
                return
            wait = _PLAIN_EVERY_S if line != self._last_line else _UNCHANGED_EVERY_S
            if fresh or (moved and done == total) or now - self._printed_at >= wait:
                self._printed_at, self._last_line = now, line
                tell(f"{line}. {running}" if running else line)

    def _draw(self, line: str, done: int, total: int) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = BarColumn(30), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
            self._bar.add_task(line)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=line, completed=done, total=total)
