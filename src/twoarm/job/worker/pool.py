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
from twoarm.job.worker import ForkServer
from twoarm.sandbox.base import INPUTS, SandboxConfig

Result = TypeVar("Result")
LOCAL = "local"


class Lost(Exception):
    """The process or machine that had the work died, and nobody saw how the work ended."""


class Executor(Protocol):
    def on_every_node(self, work: Callable[..., Result], *arguments: object) -> dict[str, Result]:
        """Call a function of `twoarm.job` on a worker of each node. Results are by the node's name."""

    def attempt(self, job: JobSpec, logs: str) -> Attempt:
        """Blocks, and may be called from many threads. Each call runs the job at most once."""

    def interrupt(self) -> None:
        """Make every attempt, begun or not, end soon."""


class WorkerPool:
    """This machine's workers, forked as calls need them. Closing it kills all that runs, and removes the scratch."""

    def __init__(self, sandbox_config: SandboxConfig, fork_server: ForkServer | None = None) -> None:
        self._fork_server = fork_server or ForkServer()
        self.scratch = self._fork_server.scratch
        self.inputs = f"{self.scratch}/{INPUTS}"
        os.mkdir(self.inputs)
        self._fork_server.begin(sandbox_config)
        self._turn = threading.Lock()
        # Ctrl-C can leave a worker neither idle nor busy, and the fork server waits for it all the same.
        self._lines: list[Connection] = []
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()
        self._interrupted = False

    def __enter__(self) -> "WorkerPool":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close(at_once=kind is KeyboardInterrupt)

    def close(self, *, at_once: bool = False) -> None:
        """`at_once` does not wait for a worker that is copying or removing a large workspace."""
        with self._turn:
            self._interrupted = True
            for worker in self._lines:
                # Unlike a close, this also wakes a thread that waits on the worker.
                with suppress(OSError), socket.socket(fileno=os.dup(worker.fileno())) as line:
                    line.shutdown(socket.SHUT_RDWR)
            self._idle.clear()
        if at_once:
            self._fork_server.abandon()
        self._fork_server.close()

    def call(self, work: Callable[..., Result], *arguments: object) -> Result:
        """Call `work` on a free worker, and wait. Raises `Void` if it was never begun."""
        with self._turn:
            if self._interrupted:
                raise Void("interrupted", "the run was interrupted")
            try:
                worker = self._free_worker()
                worker.send((work, arguments))
            except OSError as error:
                raise Void("not_started", f"no process could take the job: {error.strerror}") from None
            self._busy.add(worker)
        try:
            answer = worker.recv()
        except (EOFError, OSError):
            raise Lost("the process that ran the job died") from None
        finally:
            with self._turn:
                self._busy.remove(worker)
        self._idle.append(worker)
        if isinstance(answer, Exception):
            raise answer
        return cast(Result, answer)

    def _free_worker(self) -> Connection:
        while self._idle:
            # An idle worker says nothing unless it has died.
            if not (worker := self._idle.pop()).poll():
                return worker
        ours, theirs = socket.socketpair()
        self._lines.append(worker := Connection(ours.detach()))
        with theirs:
            self._fork_server.fork_worker(theirs)
        try:
            worker.recv()
        except EOFError:
            raise ChildProcessError(0, "it died as it started") from None
        return worker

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
            for worker in self._busy:
                with suppress(OSError):
                    worker.send(None)
