"""The processes that run jobs.

The runner starts one fork server, in a session of its own, so that it outlives a `kill -9`. The server forks a worker
for each job that is to run at once. A worker whose socket to the runner closes kills its job; the server kills what a
dead worker leaves, and last removes the scratch folder.
"""

import gc
import os
import pickle
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

import charset_normalizer  # noqa: F401 - imported once, for all workers

from twoarm.core import trees
from twoarm.core.errors import Refused
from twoarm.harnesses.registry import HARNESSES
from twoarm.job import attempt, variables  # noqa: F401 - imported once, for all workers
from twoarm.job.context import WorkerContext
from twoarm.job.supervisor import Supervisor, wake_on
from twoarm.job.worker import ABANDON
from twoarm.sandbox import host
from twoarm.sandbox.base import Environment, SandboxConfig
from twoarm.sandbox.host import Host
from twoarm.sandbox.registry import environment_for

_ContextMaker = Callable[[Supervisor, dict[str, str]], WorkerContext]


def main(scratch: str, control_descriptor: str) -> None:
    """A `SandboxConfig` comes on standard input; each descriptor sent on the control socket asks for a worker."""
    host.adopt_orphans()
    signals = wake_on(signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    sandbox: Environment = Host()
    control = socket.socket(fileno=int(control_descriptor))
    try:
        with suppress(EOFError, pickle.UnpicklingError):
            sandbox_config: SandboxConfig = pickle.load(sys.stdin.buffer)
            sandbox, fault = environment_for(sandbox_config, scratch)
            for name in sandbox_config.harnesses:
                # On a node that lacks it, the worker that is asked will say so.
                with suppress(KeyError, Refused):
                    HARNESSES[name].preload()
            # Otherwise the collector would touch, and so copy, every page in every worker.
            gc.freeze()
            gateways, spared = None, set()
            if sandbox_config.gateway:
                from twoarm.gateway import process

                gateway_process, gateways = process.start(closing=[control.fileno()])
                spared.add(gateway_process)
            context_with = partial(WorkerContext, scratch, sandbox_config, sandbox, fault, gateways=gateways)
            _serve(scratch, context_with, control, signals, spared)
    finally:
        host.kill_children()
        sandbox.close()
        # Neither the runner nor a reader of its output need wait for the rest.
        control.close()
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
        trees.remove(scratch)


def _serve(scratch: str, context_with: _ContextMaker, control: socket.socket, signals: int, spared: set[int]) -> None:
    workers: set[int] = set()
    listening = [control.fileno()]
    while listening or workers:
        ready = select.select([*listening, signals], [], [])[0]
        if signals in ready:
            os.read(signals, 4096)
            if ended := {worker for worker in workers if os.waitpid(worker, os.WNOHANG)[0]}:
                workers -= ended
                if listening:
                    host.kill_children(workers | spared)
        if control.fileno() in ready:
            message, descriptors = _received(control)
            if message == ABANDON:
                return
            if not descriptors:
                listening = []
            elif worker := os.fork():
                os.close(descriptors[0])
                workers.add(worker)
            else:
                control.close()
                _be_worker(scratch, context_with, Connection(descriptors[0]))


def _received(control: socket.socket) -> tuple[bytes, list[int]]:
    """The runner's message, with a worker's line if it sent one. Both are empty if the runner has gone."""
    message, descriptors = b"", list[int]()
    with suppress(ConnectionError):
        message, descriptors, *_ = socket.recv_fds(control, 1, 1)
        if descriptors:
            control.send(b"+")
    return message, descriptors


def _be_worker(scratch: str, context_with: _ContextMaker, runner: Connection) -> None:
    fork_server = os.getppid()
    try:
        context = context_with(Supervisor(runner), variables.allowed())
        runner.send("ready")
        while True:
            # None is an interrupt that came too late to matter.
            if request := runner.recv():
                work, arguments = request
                try:
                    answer = work(context, *arguments)
                except Exception as error:
                    answer = error
                runner.send(answer)
                context.sweep()
    except (EOFError, OSError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        # Ray kills the children of a worker that it stops, the fork server among them.
        if os.getppid() != fork_server:
            with suppress(OSError):
                trees.remove(scratch)
        os._exit(0)
