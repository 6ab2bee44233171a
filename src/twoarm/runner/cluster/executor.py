"""The executor for a Ray cluster. Ray is spoken to by a process of its own, the driver.

Ray ends a process whose head has died, takes its signals and its output, and can keep a call waiting for a minute. The
process that writes the ledger must suffer none of that.
"""

import itertools
import os
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, cast

from twoarm.job.attempt import Attempt
from twoarm.job.spec import JobSpec, Void
from twoarm.job.worker import python_calling
from twoarm.job.worker.pool import Lost, Result
from twoarm.runner.cluster.connect import RAY_DEFAULTS, RAY_SETTINGS, check_joinable
from twoarm.runner.prepared import PreparedRun

# Time for the nodes that still answer to stop their agents and report the cost.
_TIMEOUT_S = 10
_GONE = "the line to the cluster is gone, as when its head dies"


@contextmanager
def connected(address: str, prepared: PreparedRun) -> Iterator["ClusterExecutor"]:
    check_joinable(address)
    executor = ClusterExecutor()
    try:
        executor.ask("open", address, prepared.sandbox_config, prepared.pool.inputs).result()
        yield executor
    finally:
        executor.close()


class ClusterExecutor:
    """The runner's end of the connection to the driver."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                python_calling("twoarm.runner.cluster.driver", str(theirs.fileno())),
                # Ray puts the current folder on its workers' import path, where a study's files would shadow modules.
                cwd="/",
                env={**RAY_DEFAULTS, **os.environ, **RAY_SETTINGS},
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._line, self._turn, self._numbers = Connection(ours.detach()), threading.Lock(), itertools.count()
        self._waiting: dict[int, Future[Any]] | None = {}
        self._deadline = threading.Timer(_TIMEOUT_S, self._process.kill)
        self._deadline.daemon = True
        threading.Thread(target=self._listen, args=[self._waiting], daemon=True).start()

    def ask(self, method: str, *arguments: object) -> Future[Any]:
        """Call a method of the driver's `Cluster`. Raises `Void` if it has died, as nothing is then begun."""
        with self._turn:
            if self._waiting is None:
                raise Void("worker_lost", _GONE)
            answer = self._waiting[number := next(self._numbers)] = Future()
            with suppress(OSError):
                self._line.send((number, method, arguments))
        return answer

    def _listen(self, waiting: dict[int, Future[Any]]) -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    number, answer = self._line.recv()
                    future = waiting.pop(number)
                    future.set_exception(answer) if isinstance(answer, Exception) else future.set_result(answer)
        finally:
            with self._turn:
                self._waiting = None
            for future in waiting.values():
                future.set_exception(Lost(_GONE))

    def on_every_node(self, work: Callable[..., Result], *arguments: object) -> dict[str, Result]:
        return cast(dict[str, Result], self.ask("on_every_node", work, *arguments).result())

    def attempt(self, job: JobSpec, logs: str) -> Attempt:
        try:
            return cast(Attempt, self.ask("attempt", job, logs).result())
        except Void as void:
            return Attempt(void=void)

    def interrupt(self) -> None:
        with suppress(Void):
            self.ask("interrupt")
        if self._deadline.ident is None:
            self._deadline.start()

    def close(self) -> None:
        try:
            with suppress(Void, Lost, TimeoutError):
                self.ask("close").result(_TIMEOUT_S)
        finally:
            self._deadline.cancel()
            self._process.kill()
            self._process.wait()
