"""The executor for this machine: the runner's side of `job.keeper`."""

import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import cast

from twoarm.environments.protocol import INPUTS, Walls
from twoarm.job.attempt import Attempt, attempt
from twoarm.job.spec import JobSpec, Void
from twoarm.runner.executor import Lost, Result
from twoarm.runner.scratch import new_scratch

LOCAL = "local"


def python_calling(module: str, *arguments: str) -> list[str]:
    """The argv of a process that runs this module's `main`, and finds modules where this process does."""
    path = list(map(os.path.abspath, sys.path))
    program = f"import sys; sys.path[:] = {path!a}; from {module} import main; main(*sys.argv[1:])"
    return [sys.executable, "-P", "-c", program, *arguments]


class Slots:
    """Slots are made as calls need them. Leaving the `with` block kills all that runs, and removes the scratch."""

    def __init__(self, walls: Walls) -> None:
        self.scratch, lock = new_scratch()
        self.inputs = f"{self.scratch}/{INPUTS}"
        os.mkdir(self.inputs)
        self._control, theirs = socket.socketpair()
        self._keeper = subprocess.Popen(
            python_calling("twoarm.job.keeper", self.scratch, str(theirs.fileno())),
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=(lock, theirs.fileno()),
            start_new_session=True,
        )
        theirs.close()
        os.close(lock)
        if self._keeper.stdin:
            with self._keeper.stdin as stdin:
                pickle.dump(walls, stdin)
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
            self._control.close()
            for slot in self._lines:
                # Unlike a close, this also wakes a thread that waits on the slot.
                with suppress(OSError), socket.socket(fileno=os.dup(slot.fileno())) as line:
                    line.shutdown(socket.SHUT_RDWR)
            self._idle.clear()
        self._keeper.wait()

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
            socket.send_fds(self._control, [b"+"], [theirs.fileno()])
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
