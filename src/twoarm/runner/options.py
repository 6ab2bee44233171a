"""How a caller steers a run: its options, its listener, and the signals that stop it. None of it is sealed."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from twoarm.core.errors import Finding, Refused
from twoarm.core.money import MAX_USD

MAX_AT_ONCE = 512
DEFAULT_WAIT_S = 6 * 3600


def check_jobs(jobs: int) -> None:
    if type(jobs) is not int or not 1 <= jobs <= MAX_AT_ONCE:
        raise Refused(Finding("invalid_jobs", f"--jobs is {jobs}. Give 1 to {MAX_AT_ONCE}."))


def every_core() -> int:
    """How many proofs run at once by default. They cost nothing but this machine's time."""
    return min(len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1, MAX_AT_ONCE)


def check_ceiling(usd: float | None) -> None:
    if usd is not None and not 0.000001 <= usd <= MAX_USD:
        raise Refused(Finding("invalid_ceiling", f"--ceiling is {usd:g}. Give dollars, above zero."))


class Advice(NamedTuple):
    """What a caller other than `run` has its user do: to resume, to raise the ceiling, and at a pause."""

    resume: str
    raising: str
    paused: str


@dataclass(frozen=True)
class Options:
    """The flags of `run`."""

    jobs: int = 1
    ceiling_usd: float | None = None
    max_wait_s: float = DEFAULT_WAIT_S
    cluster: str | None = None
    pause_at_ceiling: bool = False
    finish: bool = False
    advice: Advice | None = None

    def __post_init__(self) -> None:
        check_jobs(self.jobs)
        if not self.max_wait_s >= 0:
            raise Refused(Finding("invalid_wait", f"--max-wait is {self.max_wait_s:g}. Give zero or more seconds."))
        check_ceiling(self.ceiling_usd)
        if self.finish and self.pause_at_ceiling:
            raise Refused(Finding("usage", "--finish ends a trial that --pause-at-ceiling would keep open. Give one."))

    def flags(self) -> list[str]:
        """For the command that resumes; without its --ceiling, that would spend past it."""
        given = {
            "--jobs": self.jobs != 1 and str(self.jobs),
            "--ceiling": self.ceiling_usd is not None and f"{self.ceiling_usd:.15g}",
            "--max-wait": self.max_wait_s != DEFAULT_WAIT_S and f"{self.max_wait_s:.15g}s",
            "--cluster": self.cluster,
        }
        words = [word for flag, value in given.items() if value for word in (flag, value)]
        return words + ["--pause-at-ceiling"] * self.pause_at_ceiling


class Listener:
    """Hears how long work goes, and never an outcome. This one logs its notes and shows no progress."""

    def note(self, message: str) -> None:
        logging.getLogger("twoarm").warning(message)

    def progress(
        self,
        noun: str,
        done: int,
        total: int,
        detail: str = "",
        left: int | None = None,
        flying: Mapping[str, float] | None = None,
    ) -> None:
        """Show progress. `left` will still be done, if not all the rest; `flying` has seconds by name."""


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Handle Ctrl-C, SIGTERM and, unless `nohup` ignores it, SIGHUP. Only the main thread can."""
    numbers = [signal.SIGINT, signal.SIGTERM] + [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    in_main = threading.current_thread() is threading.main_thread()
    before = {each: signal.signal(each, lambda number, _: handle(number)) for each in numbers if in_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def as_interrupt(_number: int) -> None:
    raise KeyboardInterrupt
