"""Runs one program at a time, keeps its masked output, and stops it at its deadline or cap, or when the runner goes."""

import os
import re
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import BinaryIO

from twoarm.job.spec import Void
from twoarm.job.variables import Secrets
from twoarm.sandbox import host
from twoarm.sandbox.base import LaunchStatus, SandboxLaunch, Unavailable
from twoarm.sandbox.network.upstream import UnusableProxy

HEAD_BYTES = 16 << 20
TAIL_BYTES = 1 << 20
MAX_LINE_LENGTH = 16 << 20
_JSON_LINE = re.compile(rb"^\{.*", re.MULTILINE)
Sink = Callable[[bytes], None]
# From a command's argv and variables to the process that stands for it.
Launcher = Callable[[Sequence[str], Mapping[str, str]], SandboxLaunch]
GRACE_S = 2.0
# An agent reports its cost in files, so the cap is the one thing that has to be polled.
TICK_S = 0.1
SLEPT_S = 10.0


class Transcript:
    """Stores the head and the tail. With no path, or no output, no file is made.

    No result depends on a transcript, so one that cannot be written is no reason to void a paid attempt.
    """

    def __init__(self, path: str | None, secrets: Secrets) -> None:
        self._path, self._secrets = path, secrets
        self._file: BinaryIO | None = None
        self._unmasked = b""
        self._tail = bytearray()
        self._length = 0

    def write(self, chunk: bytes) -> None:
        masked = self._secrets.mask(self._unmasked + chunk)
        # The end may be the first half of a secret.
        cut = max(0, len(masked) - self._secrets.longest)
        self._unmasked = masked[cut:]
        self._keep(masked[:cut])

    def _keep(self, chunk: bytes) -> None:
        if self._path and chunk and self._length < HEAD_BYTES:
            with suppress(OSError):
                self._file = self._file or open(self._path, "wb")  # noqa: SIM115 - closed on leaving
                self._file.write(chunk[: HEAD_BYTES - self._length])
        self._length += len(chunk)
        self._tail += chunk
        del self._tail[:-TAIL_BYTES]

    def __enter__(self) -> "Transcript":
        return self

    def __exit__(self, *_: object) -> None:
        self._keep(self._unmasked)
        if self._file:
            with suppress(OSError), self._file:
                past_head = self._length - HEAD_BYTES
                if past_head > TAIL_BYTES:
                    self._file.write(b"\n[%d bytes left out]\n" % (past_head - TAIL_BYTES))
                if past_head > 0:
                    self._file.write(self._tail[-past_head:])

    def ending(self, lines: int = 30) -> str:
        return "\n".join(self._tail[-6000:].decode(errors="replace").rstrip().splitlines()[-lines:])


class Lines:
    """Reads whole lines out of a stream: JSON ones go to `hear`, and all are searched for `sought`."""

    def __init__(self, hear: Callable[[bytes], None] | None, sought: str | None) -> None:
        self._hear = hear
        self._sought = re.compile(sought, re.MULTILINE) if sought else None
        self._partial = bytearray()
        self.found = False

    def write(self, chunk: bytes) -> None:
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            self._partial += whole
            self.flush()
        self._partial += rest
        if len(self._partial) > MAX_LINE_LENGTH:
            self._search()
            # What follows is the middle of a line, and must not be taken for the start of one.
            self._partial[:] = b" "

    def flush(self) -> None:
        self._search()
        if self._hear:
            for line in _JSON_LINE.finditer(bytes(self._partial)):
                self._hear(line[0])
        self._partial.clear()

    def _search(self) -> None:
        if self._sought and self._partial and not self.found:
            self.found = bool(self._sought.search(self._partial.decode(errors="replace")))


@dataclass(frozen=True)
class Supervised:
    """Without `error`, that goes to `output`."""

    argv: Sequence[str]
    folder: str
    environment: Mapping[str, str]
    timeout_s: float
    launcher: Launcher
    output: Sink
    error: Sink | None = None
    stdin: str = os.devnull
    over_cap: Callable[[], bool] | None = None


@dataclass(frozen=True)
class Exit:
    """How a program ended. If not by itself, `stopped` is `timeout`, `cap`, `interrupted`, `slept` or `lost`."""

    code: int
    stopped: str | None
    seconds: float

    def __str__(self) -> str:
        return f"timed out after {self.seconds:.0f} s" if self.stopped == "timeout" else f"exit {self.code}"

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.stopped

    @property
    def killed(self) -> bool:
        """By someone else. A shell or a sandbox adds 128 to the signal's number."""
        return not self.stopped and any(self.code in (-each, 128 + each) for each in (signal.SIGKILL, signal.SIGTERM))

    def raise_if_void(self) -> None:
        if self.stopped == "interrupted":
            raise Void("interrupted", "the run was interrupted")
        if self.stopped == "slept":
            raise Void("machine_slept", "the machine slept or stood still during the job")
        if self.stopped == "lost":
            raise Void("container_lost", "the container, or the line to its engine, died during the job")


class NotStarted(Exception):
    """The program never ran."""


def _elapsed() -> float:
    """A clock that goes on while the machine sleeps."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.time()


def wake_on(*signals: signal.Signals) -> int:
    """A descriptor from which the numbers of these signals can be read as they come."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for each in signals:
        signal.signal(each, lambda *_: None)
    return reader


class Supervisor:
    """Runs a worker's programs. `runner` has something to read only if it interrupts, or has died."""

    def __init__(self, runner: Connection) -> None:
        host.adopt_orphans()
        self._runner = runner
        self._signals = wake_on(signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def run(self, program: Supervised) -> Exit:
        if select.select([self._runner], [], [], 0)[0]:
            Exit(0, "interrupted", 0).raise_if_void()
        # A launch may give the job's files to another user.
        with open(program.stdin, "rb", buffering=0) as stdin:
            return self._run(program, stdin.fileno())

    def _run(self, program: Supervised, stdin: int) -> Exit:
        try:
            launch = program.launcher(program.argv, program.environment)
        except UnusableProxy as fault:
            raise NotStarted(str(fault)) from None
        except Unavailable as fault:
            (program.error or program.output)(fault.output.encode())
            raise NotStarted(str(fault)) from None
        sinks = [program.output, program.error]
        pipes = [os.pipe() if sink else None for sink in sinks]
        readers = {pipe[0]: sink for pipe, sink in zip(pipes, sinks, strict=True) if pipe and sink}
        leader = code = None
        try:
            try:
                process = _start(program, launch, stdin, *(pipe and pipe[1] for pipe in pipes))
                leader, started = process.pid, time.monotonic()
                try:
                    stopped = self._watch(process, program, launch, dict(readers))
                    seconds, code = time.monotonic() - started, None if stopped else process.returncode
                finally:
                    host.kill_group(process.pid)
                    process.wait()
            finally:
                launch_status = launch.end(leader, code)
            _drain(readers)
        finally:
            for reader in readers:
                os.close(reader)
        if launch_status is LaunchStatus.NEVER_BEGAN and not stopped and process.returncode > 0:
            raise NotStarted("the sandbox could not start it")
        return Exit(process.returncode, "lost" if launch_status is LaunchStatus.LOST else stopped, seconds)

    def _watch(
        self, process: "subprocess.Popen[bytes]", program: Supervised, launch: SandboxLaunch, readers: dict[int, Sink]
    ) -> str | None:
        last = _elapsed()
        deadline, next_look = last + program.timeout_s, last + TICK_S
        stopped, runner = None, [self._runner.fileno()]
        while True:
            wait = min(deadline - last, TICK_S if program.over_cap else 1.0)
            ready = select.select([*readers, self._signals, *runner], [], [], max(wait, 0))[0]
            now, reason = _elapsed(), None
            for reader in readers.keys() & ready:
                if chunk := os.read(reader, 1 << 16):
                    readers[reader](chunk)
                else:
                    del readers[reader]
            if self._signals in ready and set(os.read(self._signals, 4096)) != {signal.SIGCHLD}:
                reason = "interrupted"
            if runner and runner[0] in ready:
                if _is_gone(self._runner):
                    return "interrupted"
                reason, runner = "interrupted", []
            # A shorter stall matters only if it is what made the program late.
            if now - last > SLEPT_S or (now - last > GRACE_S and now >= deadline and not stopped):
                reason = reason or "slept"
            if process.poll() is not None:
                return stopped or reason
            if program.over_cap and now >= next_look:
                next_look = now + TICK_S
                reason = reason or ("cap" if program.over_cap() else None)
            if now >= deadline:
                if stopped:
                    return stopped
                reason = reason or "timeout"
            if reason and not stopped:
                if not program.over_cap:
                    return reason
                stopped, deadline = reason, now + GRACE_S
                launch.interrupt(process.pid)
            last = now


def _is_gone(runner: Connection) -> bool:
    try:
        runner.recv()
    except (EOFError, OSError):
        return True
    return False


def _start(
    program: Supervised, launch: SandboxLaunch, stdin: int, output: int | None, error: int | None
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            launch.argv,
            cwd="/" if launch.dies_with_parent else program.folder,
            env=launch.variables,
            stdin=stdin,
            stdout=output,
            stderr=error or output,
            pass_fds=launch.descriptors,
            start_new_session=True,
            # It makes the start slower, so only what spends money and has no sandbox to end it gets this.
            preexec_fn=host.die_with_parent if program.over_cap and not launch.dies_with_parent else None,
        )
    except OSError as failure:
        raise NotStarted(str(failure.strerror).lower()) from None
    finally:
        for writer in filter(None, (output, error)):
            os.close(writer)


def _drain(readers: Mapping[int, Sink]) -> None:
    for reader, sink in readers.items():
        os.set_blocking(reader, False)
        with suppress(BlockingIOError):
            while chunk := os.read(reader, 1 << 16):
                sink(chunk)
