"""Starting the fork server, and its scratch folder. This imports little, so that it starts while the runner loads."""

import fcntl
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from twoarm.core import trees
from twoarm.sandbox import host

_MARK = ".scratch-of-a-run"
_TIMEOUT_S, _REMOVAL_TIMEOUT_S = 10, 1
ABANDON = b"!"


def new_scratch() -> tuple[str, int]:
    """Its path, which says nothing of the study, and a lock that every process of the run keeps open."""
    folder = os.path.realpath(tempfile.mkdtemp())
    lock = os.open(f"{folder}/{_MARK}", os.O_RDWR | os.O_CREAT)
    fcntl.flock(lock, fcntl.LOCK_EX)
    return folder, lock


def clear_after(pointer: Path) -> None:
    """Wait for the last run's processes to end its agents; if they were all killed too, do that for them."""
    with suppress(OSError, ValueError):
        folder = os.fsdecode(pointer.read_bytes())
        with open(f"{folder}/{_MARK}", "rb") as lock:
            deadline = time.monotonic() + _TIMEOUT_S
            while not _takes(lock.fileno()):
                # Still in use: this study was copied from one that is running.
                if time.monotonic() > deadline:
                    return
                time.sleep(0.02)
            host.kill_by_home(folder)
            trees.remove(folder)


def _takes(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def python_calling(module: str, *arguments: str) -> list[str]:
    """The argv of a process that runs this module's `main`, and finds modules where this process does."""
    path = list(map(os.path.abspath, sys.path))
    program = f"import sys; sys.path[:] = {path!a}; from {module} import main; main(*sys.argv[1:])"
    return [sys.executable, "-P", "-c", program, *arguments]


def _fill_standard_descriptors() -> None:
    """If the user closed one, it would be given to the next file, and a child's own streams would replace that."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


class ForkServer:
    """The runner's end of the fork server. Once it and its workers' sockets are closed, the scratch folder goes."""

    def __init__(self) -> None:
        _fill_standard_descriptors()
        self.scratch, lock = new_scratch()
        self._control, theirs = socket.socketpair()
        self._is_abandoned = False
        self._process = subprocess.Popen(
            python_calling("twoarm.job.worker.fork_server", self.scratch, str(theirs.fileno())),
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=(lock, theirs.fileno()),
            start_new_session=True,
        )
        theirs.close()
        os.close(lock)

    def __enter__(self) -> "ForkServer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(self, sandbox_config: object) -> None:
        if self._process.stdin:
            with self._process.stdin as stdin:
                pickle.dump(sandbox_config, stdin)

    def fork_worker(self, line: socket.socket) -> None:
        """Returns once the server has the socket: macOS can lose a descriptor that is closed while on its way."""
        socket.send_fds(self._control, [b"+"], [line.fileno()])
        self._control.recv(1)

    def abandon(self) -> None:
        """Kill all that runs, and leave the scratch folder to be removed behind the caller's back: that can be slow."""
        with suppress(OSError):
            self._control.send(ABANDON)
            # The server closes its end once nothing runs.
            while self._control.recv(1):
                pass
        self._control.close()
        reaper = threading.Thread(target=self._process.wait, daemon=True)
        reaper.start()
        reaper.join(_REMOVAL_TIMEOUT_S)
        self._is_abandoned = True

    def close(self) -> None:
        if self._is_abandoned:
            return
        self._control.close()
        if self._process.stdin:
            with suppress(OSError):
                self._process.stdin.close()
        self._process.wait()
