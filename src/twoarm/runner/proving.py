"""Proving tasks, for a suite or outside any. A proof that held is kept, and serves until what it rests on changes."""

import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import msgspec

from twoarm.core.documents import typed
from twoarm.core.errors import Finding, Refused, refuse_any
from twoarm.core.network import Isolation, Reach
from twoarm.core.trees import status_of
from twoarm.core.version import JOB_RULES, __version__
from twoarm.job.contrast import ArmDifference
from twoarm.job.proof import NO_REFERENCE, Proof, prove
from twoarm.job.readiness import Readiness, sandbox_readiness
from twoarm.job.spec import Rules, TaskSpec, Void
from twoarm.job.worker.pool import Executor, Lost, WorkerPool
from twoarm.runner.options import Listener
from twoarm.runner.prepared import PreparedRun, hidden_places
from twoarm.runner.private_copy import PrivateCopy
from twoarm.sandbox.base import SandboxConfig
from twoarm.study.arms import Treatment
from twoarm.study.location import Location
from twoarm.study.resolved import PlacedTask
from twoarm.trial.storage import read_json

Result = TypeVar("Result", Proof, ArmDifference)
# No suite's id starts with a dot.
_KEPT = ".proofs"
# How `mine` and `references` prove: in no arm, by the hidden tests alone, twice.
_BARE = Treatment(), Rules(()), 2
_OTHER_WAYS = (
    "Or run jobs in Docker, with `sandbox: docker` and an `image`. As a last resort, `sandbox: none` in the suites "
    "runs them with no isolation: an agent can then read the hidden tests and all your files, and results say so."
)


class ProofCache:
    """Proofs that held, in `.twoarm/`, by the content of what was run and the programs that were installed.

    It need not notice every change to a machine: each run proves a task afresh, and so does each failed job.
    """

    def __init__(self, location: Location, copy: PrivateCopy, sandbox: SandboxConfig) -> None:
        self._location, self._copy = location, copy
        self._machine = __version__, JOB_RULES, sandbox.wanted, sorted(sandbox.expose), _installation_times()

    def _path(self, work: Callable[..., object], task: TaskSpec, arguments: tuple[object, ...]) -> Path:
        content = self._machine, work.__name__, self._copy.content_of((replace(task, prompts=()), *arguments))
        return self._location.local / _KEPT / f"{hashlib.sha256(repr(content).encode()).hexdigest()[:32]}.json"

    def get(self, work: Callable[..., Result], task: TaskSpec, *arguments: object) -> Result | None:
        kind: type[Result] = work.__annotations__["return"]
        return typed(read_json(self._path(work, task, arguments)), kind)

    def put(self, result: Result, work: Callable[..., Result], task: TaskSpec, *arguments: object) -> None:
        if result.ok:
            with suppress(OSError):
                self._location.local_folder(_KEPT)
                self._path(work, task, arguments).write_bytes(msgspec.json.encode(result))

    def has_proved(self, task: TaskSpec) -> bool:
        """Whether `mine` or `references` proved it, with no arm's files."""
        return self.get(prove, task, *_BARE) is not None


def _installation_times() -> list[tuple[str, int]]:
    """A folder's time changes when a program or a Python package in it is added, replaced or removed."""
    folders = [Path(each) for each in os.get_exec_path()]
    folders += [each for folder in folders for each in sorted(folder.parent.glob("lib/python3*/*-packages"))]
    return [(str(each), status.st_mtime_ns) for each in folders if (status := status_of(f"{each}/."))]


def forget_proofs(location: Location) -> None:
    """A task was found broken, so the machine is no longer the one on which they held."""
    shutil.rmtree(location.local / _KEPT, ignore_errors=True)


@dataclass(frozen=True)
class EachTask:
    """Does one check on many tasks, several at a time."""

    executor: Executor
    jobs: int
    listener: Listener
    cache: ProofCache

    @classmethod
    def of(cls, prepared: PreparedRun, executor: Executor, jobs: int, listener: Listener) -> "EachTask":
        cache = ProofCache(prepared.resolved.location, prepared.copy, prepared.sandbox_config)
        return cls(executor, jobs, listener, cache)

    def ask(
        self, noun: str, tasks: Mapping[str, TaskSpec], work: Callable[..., Result], *arguments: object
    ) -> dict[str, Result]:
        """Call `work` with a worker, each task and the `arguments`, once for tasks that differ only in prompts."""

        def answer_for(task: TaskSpec) -> Result:
            result = next(iter(self.executor.on_every_node(work, task, *arguments).values()))
            self.cache.put(result, work, task, *arguments)
            return result

        keys = {name: replace(task, prompts=()) for name, task in tasks.items()}
        answers = {key: kept for key in set(keys.values()) if (kept := self.cache.get(work, key, *arguments))}
        due, pool = [key for key in dict.fromkeys(keys.values()) if key not in answers], ThreadPoolExecutor(self.jobs)
        try:
            for done, (key, answer) in enumerate(zip(due, pool.map(answer_for, due), strict=True), 1):
                answers[key] = answer
                self.listener.progress(noun, done, len(due))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return {name: answers[key] for name, key in keys.items()}


def sandbox_findings(wanted: str, readiness: Readiness, *, limits_network: bool, sealed: bool = False) -> list[Finding]:
    """Why this machine cannot give the sandbox. A `sealed` trial cannot change it, so gets no other remedy."""
    if (fault := readiness.sandbox_fault) and wanted == "docker":
        message = f"Jobs are to run in containers, but {fault}."
    elif fault and sealed:
        message = f"This trial was sealed in a sandbox, and runs no job outside one, but {fault}."
    elif fault:
        message = f"Jobs need a sandbox, but {fault}. {_OTHER_WAYS}"
    elif limits_network and not readiness.limits_network:
        message = (
            "Containers can have a limited network only on Linux. Run twoarm in a Linux VM, or write `network: open` "
            "in the suites: an agent could then fetch the fix, and results say so."
        )
    else:
        return []
    return [Finding("sandbox_unavailable", message)]


class Prover:
    """Proves tasks outside any suite. A task with an image, its own or else `image`, is proved in a container."""

    def __init__(
        self, location: Location, isolation: Isolation, expose: Sequence[str], image: str | None, stack: ExitStack
    ) -> None:
        self._image = image
        self._location, self._isolation, self._expose, self._stack = location, isolation, tuple(expose), stack
        self._turn = threading.Lock()
        self._by_repository: dict[tuple[str | None, str], tuple[WorkerPool, PrivateCopy, ProofCache]] = {}
        self._closed = False

    def prove(self, task: PlacedTask, times: int = 2, record: bool = False, note: str | None = None) -> Proof:
        """Blocks, and may be called from many threads."""
        if not all(part.reference for part in task.parts):
            return NO_REFERENCE
        if self._image and not (task.placement.image or task.placement.build):
            task = replace(task, placement=replace(task.placement, image=self._image))
        try:
            with self._turn:
                pool, copy, cache = self._place_for(task)
                copy.add(task.inputs, [task])
            spec = copy.task_spec(task, self._isolation.network)
            how = Treatment(), Rules(()), times
            if not record and (kept := cache.get(prove, spec, *how)):
                return kept
            proof = pool.call(prove, spec, *how, record, note)
            if proof.listed:
                # As the task will be once its caller has written the list.
                spec = spec.expecting([proof.listed.expected])
            cache.put(replace(proof, listed=None), prove, spec, *how)
            return proof
        except Refused as refused:
            if refused.findings[0].code in ("sandbox_unavailable", "missing_image"):
                raise
            return Proof("setup_failed", "its files could not be copied", str(refused))
        except Void as void:
            return Proof("setup_failed", void.message, void.output)
        except Lost as lost:
            return Proof("setup_failed", str(lost))

    def _place_for(self, task: PlacedTask) -> tuple[WorkerPool, PrivateCopy, ProofCache]:
        """A fixture's repository is hidden here as in a job, or tests could pass by importing its present code."""
        if self._closed:
            raise Void("interrupted", "the proof was interrupted")
        repository = task.fixture if task.rev else None
        sandbox = "docker" if task.placement.image or task.placement.build else self._isolation.sandbox
        if (key := (repository, sandbox)) not in self._by_repository:
            hidden = hidden_places(self._location, (), filter(None, [repository]))
            pool = self._stack.enter_context(WorkerPool(config := SandboxConfig(sandbox, hidden, self._expose)))
            limited = Reach.of(self._isolation.network, task.placement.network) is not None
            refuse_any(sandbox_findings(sandbox, pool.call(sandbox_readiness), limits_network=limited))
            copy = PrivateCopy(self._location, pool.inputs)
            self._by_repository[key] = pool, copy, ProofCache(self._location, copy, config)
        return self._by_repository[key]

    def close(self) -> None:
        with self._turn:
            self._closed = True


@contextmanager
def prover(
    location: Location, isolation: Isolation, expose: Sequence[str] = (), image: str | None = None
) -> Iterator[Prover]:
    with ExitStack() as stack, closing(Prover(location, isolation, expose, image, stack)) as proving:
        yield proving
