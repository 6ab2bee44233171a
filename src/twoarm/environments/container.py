"""A running container, whose first process is a shell that reads twoarm's orders.

That shell ends when its input does, and the container with it. So no container outlives the process that started it,
however that dies. It is also the container's init: no process there can kill it, and it reaps those that are orphaned.
"""

import os
import select
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from uuid import uuid4

from twoarm.environments import engine
from twoarm.environments.protocol import Unavailable

_PATIENCE_S = 300
_PARTING_S = 60
# A shell reaps while it waits for a child, and not while it reads. So a child awaits the empty line before each order.
_IDLE = b"until (read -r _; :); do :; done 2>/dev/null"


class Running:
    def __init__(self, scratch: str, options: Sequence[str], image: str) -> None:
        self.name = f"twoarm-{uuid4().hex}"
        self._client = subprocess.Popen(
            ["docker", *engine.run_argv(scratch, "--interactive", "--name", self.name, *options, image)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )

    def order(self, script: str, failure: str = "the container stopped") -> None:
        """Runs it as root, and waits. This costs a hundredth of a `docker exec`."""
        assert self._client.stdin and self._client.stdout
        mark, said, deadline = uuid4().hex.encode(), b"", time.monotonic() + _PATIENCE_S
        with suppress(BrokenPipeError):
            self._client.stdin.write(
                b'\n{\n%s\n} </dev/null 2>&1; echo "%s$?."; %s\n' % (os.fsencode(script), mark, _IDLE)
            )
        while not said.partition(mark)[2].endswith(b".\n"):
            ready = select.select([self._client.stdout], [], [], max(0, deadline - time.monotonic()))[0]
            if not (chunk := os.read(self._client.stdout.fileno(), 1 << 16) if ready else b""):
                break
            said = said[-4096:] + chunk
        output, _, code = said.partition(mark)
        if code != b"0.\n":
            raise Unavailable(failure, output.decode(errors="replace").strip())

    def release(self) -> None:
        """Let it end. `wait` sees it gone."""
        assert self._client.stdin
        self._client.stdin.close()

    def wait(self) -> None:
        try:
            self._client.wait(_PARTING_S)
        except subprocess.TimeoutExpired:
            self._client.kill()
        with self._client:
            pass
