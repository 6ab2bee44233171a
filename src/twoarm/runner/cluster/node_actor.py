"""A cluster node's part of a run: its own checked copy of the inputs, and workers as on any machine."""

import asyncio
import io
import signal
import tarfile
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from twoarm.core import trees
from twoarm.core.digests import digest
from twoarm.job.attempt import Attempt
from twoarm.job.spec import JobSpec, Void
from twoarm.job.spending import SpendNote, last_report
from twoarm.job.worker.pool import Lost, Result, WorkerPool
from twoarm.runner.options import MAX_AT_ONCE
from twoarm.sandbox.base import SandboxConfig
from twoarm.study.location import Location
from twoarm.trial.inputs import file_digests

# How an attempt ended, and its transcripts and diff by name.
Returned = tuple[Attempt | Lost, dict[str, bytes]]


@dataclass(frozen=True)
class Bundle:
    """A private copy of the inputs, which has been checked against the seal, packed to travel."""

    archive: bytes
    digest: str

    @classmethod
    def of(cls, folder: str) -> "Bundle":
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as archive:
            archive.add(folder, ".")
        return cls(packed.getvalue(), _digest_of(folder))

    def unpack(self, folder: str) -> None:
        with tarfile.open(fileobj=io.BytesIO(self.archive)) as archive:
            # Before Python 3.11.4, `extractall` takes no filter.
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)
            archive.extractall(folder)
        if _digest_of(folder) != self.digest:
            raise Void("seal_mismatch", "its copy of the inputs does not match the seal")


def _digest_of(folder: str) -> str:
    return digest(file_digests(Location(Path(folder), Path(folder)), ["."]))


class NodeActor:
    """A Ray actor. `attempt` is a coroutine because Ray would otherwise start a thread for every possible call."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_AT_ONCE)
        self._logs: dict[str, str] = {}

    def open(self, sandbox_config: SandboxConfig, inputs: Bundle) -> None:
        # Ray makes its workers the first that the kernel kills for memory, and an agent's death is scored.
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("0")
        # Ray blocks SIGINT. An agent would inherit that, and at its cap be killed before it could report its cost.
        blocked = signal.pthread_sigmask(signal.SIG_SETMASK, ())
        try:
            self._pool = WorkerPool(sandbox_config)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        try:
            inputs.unpack(self._pool.inputs)
        except BaseException:
            self._pool.close()
            raise

    def call(self, work: Callable[..., Result], *arguments: object) -> Result:
        return self._pool.call(work, *arguments)

    async def attempt(self, job: JobSpec, key: str) -> Returned:
        return await asyncio.wrap_future(self._threads.submit(self._attempt, job, key))

    def _attempt(self, job: JobSpec, key: str) -> Returned:
        try:
            logs = self._logs[key] = tempfile.mkdtemp(prefix="", dir=self._pool.scratch)
        except OSError as error:
            return Attempt(void=Void("not_started", f"no folder could be made for the job: {error.strerror}")), {}
        ending: Attempt | Lost
        try:
            ending = self._pool.attempt(job, logs)
        except Lost as lost:
            ending = lost
        files = {}
        # The result is paid for. It must not be lost because an agent with no sandbox spoiled its own logs.
        with suppress(OSError):
            files = {file.name: file.read_bytes() for file in Path(logs).iterdir() if file.is_file()}
            trees.remove(logs)
        del self._logs[key]
        return ending, files

    def spent(self, key: str) -> SpendNote:
        return last_report(logs) if (logs := self._logs.get(key)) else SpendNote()

    def interrupt(self) -> None:
        self._pool.interrupt()

    def close(self) -> None:
        self._pool.close()
