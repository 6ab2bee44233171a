"""A program's output, masked and kept within bounds however much of it there is."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from twoarm.job.environment import Secrets

HEAD_BYTES = 16 << 20
TAIL_BYTES = 1 << 20
LONGEST_LINE = 16 << 20
_JSON_LINE = re.compile(rb"^\{.*", re.MULTILINE)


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
        if len(self._partial) > LONGEST_LINE:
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
