"""A cluster node's part of a run: its own checked copy of the inputs, and slots as on any machine."""

import io
import os
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from twoarm.plans.digest import digest
from twoarm.plans.inputs import file_digests
from twoarm.runner.executor import Result
from twoarm.runner.slots import Slots
from twoarm.study.location import Location
from twoarm.trial import tree
from twoarm.trial.attempt import Attempt
from twoarm.trial.spec import JobSpec, Void, Walls
from twoarm.trial.spending import last_report


def content_digest(inputs: str) -> str:
    return digest(file_digests(Location(Path(inputs), Path(inputs)), ["."]))


def bundled(inputs: str) -> bytes:
    bundle = io.BytesIO()
    with tarfile.open(fileobj=bundle, mode="w:gz", compresslevel=1) as archive:
        archive.add(inputs, ".")
    return bundle.getvalue()


class Node:
    def __init__(self, walls: Walls) -> None:
        self._slots = Slots(walls)
        self._logs: dict[str, str] = {}

    def receive(self, bundle: bytes, expected: str) -> None:
        """`expected` is the digest of the driver's private copy, which it has checked against the seal."""
        with tarfile.open(fileobj=io.BytesIO(bundle)) as archive:
            archive.extractall(self._slots.inputs, filter="tar")
        if content_digest(self._slots.inputs) != expected:
            raise Void("seal_mismatch", "the inputs that reached a node do not match the seal")

    def call(self, work: Callable[..., Result], *arguments: object) -> Result:
        return self._slots.call(work, *arguments)

    def attempt(self, job: JobSpec, key: str) -> tuple[Attempt, dict[str, bytes]]:
        """Also returns the transcripts and the diff."""
        logs = self._logs[key] = tempfile.mkdtemp(prefix="", dir=self._slots.scratch)
        try:
            attempt = self._slots.attempt(job, logs)
            names = os.listdir(logs) if os.path.isdir(logs) else []
            return attempt, {name: Path(logs, name).read_bytes() for name in names}
        finally:
            tree.remove(self._logs.pop(key))

    def spent(self, key: str) -> int:
        return last_report(logs) if (logs := self._logs.get(key)) else 0

    def interrupt(self) -> None:
        self._slots.interrupt()

    def close(self) -> None:
        self._slots.close()
