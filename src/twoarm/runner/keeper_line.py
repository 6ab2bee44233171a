"""The runner's line to `job.keeper`. This imports little, so that the keeper can start while the runner still loads."""

import os
import pickle
import socket
import subprocess
import sys
from contextlib import suppress

from twoarm.runner.scratch import new_scratch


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


class Keeper:
    """Once it is closed, and its slots' lines are, it removes the scratch folder and ends."""

    def __init__(self) -> None:
        _fill_standard_descriptors()
        self.scratch, lock = new_scratch()
        self._control, theirs = socket.socketpair()
        self._process = subprocess.Popen(
            python_calling("twoarm.job.keeper", self.scratch, str(theirs.fileno())),
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=(lock, theirs.fileno()),
            start_new_session=True,
        )
        theirs.close()
        os.close(lock)

    def __enter__(self) -> "Keeper":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(self, walls: object) -> None:
        if self._process.stdin:
            with self._process.stdin as stdin:
                pickle.dump(walls, stdin)

    def fork_slot(self, line: socket.socket) -> None:
        """Returns once the keeper has the line: macOS can lose a descriptor that is closed while it is on its way."""
        socket.send_fds(self._control, [b"+"], [line.fileno()])
        self._control.recv(1)

    def close(self) -> None:
        self._control.close()
        if self._process.stdin:
            with suppress(OSError):
                self._process.stdin.close()
        self._process.wait()
