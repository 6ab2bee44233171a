"""The process that serves all the gateways of one machine's workers, and a worker's end of the talk with it.

The fork server starts it, so it outlasts a killed runner as the workers do. It imports its server only for its first
session, and workers never do: a copy in each would take several times the memory.
"""

import gc
import os
import resource
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Self

from twoarm.gateway import GatewaySpec, Metered, Status
from twoarm.harnesses.protocol import Report, Session
from twoarm.sandbox.base import Unavailable

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# How long answers that are under way are read after their session has ended, since usage comes last.
DRAIN_S = 30.0
# After an interrupt. The next run waits 10 s for a killed run's processes, and then reads what they have noted.
SHORT_DRAIN_S = 5.0
_POLL_S, _HANDOVER_S = 0.1, 5
# The first gateway loads the trusted certificates for all. Others that opened meanwhile would each load their own.
_opening = threading.Lock()


class GatewayClient:
    """One session's gateway, as its worker sees it. `session` is as the agent is to have it, with no real key."""

    def __init__(self, control: socket.socket, spec: GatewaySpec) -> None:
        ours, theirs = socket.socketpair()
        self._connection, self._status = Connection(ours.detach()), Status()
        try:
            with theirs:
                socket.send_fds(control, [b"+"], [theirs.fileno()])
                # macOS can lose a descriptor that is closed while it is on its way.
                self._connection.poll(_HANDOVER_S)
            self._connection.recv()
            self._connection.send(spec)
            opened = self._connection.recv()
        except (EOFError, OSError):
            raise Unavailable("the gateway's process has died") from None
        if isinstance(opened, Unavailable):
            raise opened
        self.port: int = opened[0]
        self.session: Session = opened[1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def status(self) -> Status:
        try:
            while self._connection.poll():
                self._status = self._connection.recv()
        except (EOFError, OSError):
            return Status(used=True, stopped=True)
        return self._status

    def end(self, own: Report, exit_code: int | None, *, hurry: bool) -> Metered | None:
        """Close it, once the agent is dead and its harness has its `own` report. None if the process has died."""
        try:
            drain_s = SHORT_DRAIN_S if hurry else DRAIN_S
            self._connection.send((replace(own, steps=None, last_message=None), exit_code, drain_s))
            while not isinstance(metered := self._connection.recv(), Metered):
                pass
        except (EOFError, OSError):
            return None
        steps = metered.report.steps if own.steps is None else own.steps
        return replace(metered, report=replace(metered.report, steps=steps, last_message=own.last_message))


def start(closing: Iterable[int]) -> tuple[int, socket.socket]:
    """Fork the process, without these descriptors. It ends once every copy of the returned socket is closed."""
    ours, theirs = socket.socketpair()
    if process := os.fork():
        theirs.close()
        return process, ours
    try:
        for descriptor in (ours.detach(), *closing):
            os.close(descriptor)
        loop = None
        while descriptors := socket.recv_fds(theirs, 1, 1)[1]:
            loop = loop or _started_loop()
            threading.Thread(target=_serve, args=(Connection(descriptors[0]), loop), daemon=True).start()
    finally:
        os._exit(0)


def _started_loop() -> "AbstractEventLoop":
    import asyncio

    # Before any thread, since one that imports can be given a module that another has half run.
    import_module("twoarm.gateway.server")
    # Otherwise each full collection would walk the price list, and hold up every stream meanwhile.
    gc.freeze()
    # Each session takes several descriptors.
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (10_240 if most < 0 else most, most))
    threading.Thread(target=(loop := asyncio.new_event_loop()).run_forever, daemon=True).start()
    return loop


def _serve(worker: Connection, loop: "AbstractEventLoop") -> None:
    """Answer one session's worker. Its requests are served in the loop."""
    import asyncio

    from twoarm.gateway.server import Gateway

    with worker, suppress(EOFError, OSError):
        worker.send(None)
        spec = worker.recv()
        try:
            with _opening:
                gateway = Gateway(spec)
        except Unavailable as fault:
            worker.send(fault)
            return
        serving, status, drain_s = asyncio.run_coroutine_threadsafe(gateway.serve(), loop), Status(), SHORT_DRAIN_S
        try:
            worker.send((gateway.port, gateway.session))
            while not worker.poll(_POLL_S):
                if status != gateway.status:
                    worker.send(status := gateway.status)
            own, exit_code, drain_s = worker.recv()
        finally:
            gateway.end(drain_s)
            serving.result()
        worker.send(gateway.metered(own, exit_code))
