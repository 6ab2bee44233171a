"""Executors: where attempts run, and the pool of this machine's workers. None decides or writes under runs/."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Protocol, TypeVar, cast

from twoarm.job.attempt import Attempt, attempt
from twoarm.job.spec import JobSpec, Void
from twoarm.job.worker import Keeper
from twoarm.sandbox.base import INPUTS, Walls

Result = TypeVar("Result")
LOCAL = "local"


class Lost(Exception):
    """The process or machine that had the work died, and nobody saw how the work ended."""


class Executor(Protocol):
    def on_every_node(self, work: Callable[..., Result], *arguments: object) -> dict[str, Result]:
        """`work` is a function of `twoarm.job` that takes a `Site` first. Results are by the node's name."""

    def attempt(self, job: JobSpec, logs: str) -> Attempt:
        """Blocks, and may be called from many threads. Each call runs the job at most once."""

    def interrupt(self) -> None:
        """Make every attempt, begun or not, end soon."""


class Slots:
    """Slots are made as calls need them. Leaving the `with` block kills all that runs, and removes the scratch."""

    def __init__(self, walls: Walls, keeper: Keeper | None = None) -> None:
        self._keeper = keeper or Keeper()
        self.scratch = self._keeper.scratch
        self.inputs = f"{self.scratch}/{INPUTS}"
        os.mkdir(self.inputs)
        self._keeper.begin(walls)
        self._turn = threading.Lock()
        # Ctrl-C can leave a slot neither idle nor busy, and the keeper waits for it all the same.
        self._lines: list[Connection] = []
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()
        self._interrupted = False

    def __enter__(self) -> "Slots":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            self._interrupted = True
            for slot in self._lines:
                # Unlike a close, this also wakes a thread that waits on the slot.
                with suppress(OSError), socket.socket(fileno=os.dup(slot.fileno())) as line:
                    line.shutdown(socket.SHUT_RDWR)
            self._idle.clear()
        self._keeper.close()

    def call(self, work: Callable[..., Result], *arguments: object) -> Result:
        """Raises `Void` if the work was never begun."""
        with self._turn:
            if self._interrupted:
                raise Void("interrupted", "the run was interrupted")
            try:
                slot = self._free_slot()
                slot.send((work, arguments))
            except OSError as error:
                raise Void("not_started", f"no process could take the job: {error.strerror}") from None
            self._busy.add(slot)
        try:
            answer = slot.recv()
        except (EOFError, OSError):
            raise Lost("the process that ran the job died") from None
        finally:
            with self._turn:
                self._busy.remove(slot)
        self._idle.append(slot)
        if isinstance(answer, Exception):
            raise answer
        return cast(Result, answer)

    def _free_slot(self) -> Connection:
        while self._idle:
            # An idle slot says nothing unless it has died.
            if not (slot := self._idle.pop()).poll():
                return slot
        ours, theirs = socket.socketpair()
        self._lines.append(slot := Connection(ours.detach()))
        with theirs:
            self._keeper.fork_slot(theirs)
        try:
            slot.recv()
        except EOFError:
            raise ChildProcessError(0, "it died as it started") from None
        return slot

    def on_every_node(self, work: Callable[..., Result], *arguments: object) -> dict[str, Result]:
        return {LOCAL: self.call(work, *arguments)}

    def attempt(self, job: JobSpec, logs: str) -> Attempt:
        try:
            return self.call(attempt, job, logs)
        except Void as void:
            return Attempt(void=void)

    def interrupt(self) -> None:
        with self._turn:
            self._interrupted = True
            for slot in self._busy:
                with suppress(OSError):
                    slot.send(None)
