"""Proving that tasks are unsolved at their start and solved by their references, as the suites would run them."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import UNSET, UnsetType

from twoarm.authoring.declarations import edit_declaration
from twoarm.authoring.drafts import Draft, live_drafts, tasks_in_begun_trials, texts_in
from twoarm.core.files import replace_whole
from twoarm.core.network import Isolation, NetworkSetting
from twoarm.job.proof import Proof
from twoarm.runner.options import Listener, as_interrupt, on_stop_signals
from twoarm.runner.proving import prover
from twoarm.study.load import Study
from twoarm.study.location import declared_path
from twoarm.study.resolved import PlacedTask, placed
from twoarm.study.test_lists import ListedTests

TIMES = 2
# A proof that is still running is shown this often, and one that takes long is named.
_SHOW_EVERY_S, SLOW_S = 1.0, 90.0


def every_core() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Stopped:
    """Why an authoring command ended early."""

    code: str
    message: str


@dataclass
class _Begun:
    """A proof in flight. `note` is the file in which it says its step."""

    task_id: str
    note: Path
    began: float
    is_slow: bool = False

    @property
    def label(self) -> str:
        return ": ".join(filter(None, [self.task_id, self.note.read_text()]))


class Proofs:
    """The proofs in flight."""

    def __init__(
        self, start: Callable[[PlacedTask, bool, str], Future[Proof]], notes: Path, listener: Listener
    ) -> None:
        self._start, self._notes, self._listener = start, notes, listener
        self.waiting: dict[Future[Proof], _Begun] = {}

    def begin(self, task_id: str, task: PlacedTask, *, record: bool) -> None:
        (note := self._notes / task_id).touch()
        self.waiting[self._start(task, record, str(note))] = _Begun(task_id, note, time.monotonic())

    def flying(self) -> dict[str, float]:
        """Each one's task and step, and its seconds so far."""
        return {begun.label: time.monotonic() - begun.began for begun in self.waiting.values()}

    def next_finished(self, show: Callable[[dict[str, float]], None]) -> tuple[str, Proof]:
        while not (done := wait(self.waiting, _SHOW_EVERY_S, FIRST_COMPLETED).done):
            show(self.flying())
            for begun in self.waiting.values():
                if not begun.is_slow and time.monotonic() - begun.began >= SLOW_S:
                    begun.is_slow = True
                    self._listener.note(f"Slow: {begun.label}. A hang or a watch mode runs until the timeout.")
        proof = (finished := done.pop()).result()
        sentence = f"{proof.reason[:1].upper()}{proof.reason[1:].rstrip('.')}."
        return self.waiting.pop(finished).task_id, replace(proof, reason=sentence)


@contextmanager
def proofs(study: Study, jobs: int, image: str | None, listener: Listener) -> Iterator[Proofs]:
    # The prover is left first: that kills what still runs, which the threads are waiting for.
    with (
        on_stop_signals(as_interrupt),
        TemporaryDirectory() as notes,
        ThreadPoolExecutor(jobs) as threads,
        prover(study.location, *conditions(study, image)) as proving,
    ):
        yield Proofs(lambda task, *how: threads.submit(proving.prove, task, TIMES, *how), Path(notes), listener)


def conditions(study: Study, image: str | None) -> tuple[Isolation, list[str], str | None]:
    """The sandbox and network, the paths that it shows, and the image of tasks that name none."""
    drafts = {study.suite(name).file: draft for name, draft in live_drafts(study).items()}
    exposed = {
        path if path.startswith("~") else str(study.location.root / declared_path(path, file))
        for file, draft in drafts.items()
        for path in texts_in(draft.expose)
    }
    sandbox = _shared(draft.sandbox for draft in drafts.values())
    image = image or _shared(draft.image for draft in drafts.values())
    sandbox = "docker" if image else sandbox if sandbox in ("none", "docker") else "auto"
    return Isolation.of(sandbox, _widest_network(drafts.values())), sorted(exposed), image


def _widest_network(drafts: Collection[Draft]) -> NetworkSetting | None:
    """All that any suite allows. A task that cannot be proved with this can be proved in no suite."""
    if any(draft.network == "open" for draft in drafts):
        return "open"
    return tuple(sorted({host.strip().lower() for draft in drafts for host in texts_in(draft.network)})) or None


def _shared(written: Iterable[object]) -> str | None:
    values = {each if isinstance(each, str) else None for each in written}
    return values.pop() if len(values) == 1 else None


@dataclass(frozen=True)
class ProvedTask:
    id: str
    ok: bool
    reason: str
    code: str
    output: str
    recorded: bool


@dataclass(frozen=True)
class References:
    tasks: list[ProvedTask]
    halt: Stopped | UnsetType


@dataclass(frozen=True)
class ReferencesRequest:
    """The flags of `references`."""

    tasks: tuple[str, ...] = ()
    jobs: int = field(default_factory=every_core)
    record: bool = False
    image: str | None = None


def prove_references(folder: Path, request: ReferencesRequest, listener: Listener) -> References:
    """Prove tasks. `record` leaves alone a task's own list, which may have been edited, and all that is sealed."""
    study = Study(folder)
    tasks = {name: placed(task) for name, task in study.chosen_tasks(request.tasks).items()}
    unlisted = {
        name
        for name, task in tasks.items()
        if request.record and not (task.tests or task.members or task.declared.harbor)
    } - tasks_in_begun_trials(study)
    results: dict[str, ProvedTask] = {}
    halt: Stopped | UnsetType = UNSET

    def show(flying: dict[str, float]) -> None:
        listener.progress("tasks tried", len(results), len(tasks), flying=flying)

    try:
        with proofs(study, request.jobs, request.image, listener) as running:
            unbegun = list(reversed(tasks))
            while unbegun or running.waiting:
                while unbegun and len(running.waiting) < request.jobs:
                    running.begin(name := unbegun.pop(), tasks[name], record=name in unlisted)
                name, proof = running.next_finished(show)
                if proof.listed:
                    _record(study, name, proof.listed)
                output = "" if proof.ok else proof.output
                results[name] = ProvedTask(name, proof.ok, proof.reason, proof.code, output, bool(proof.listed))
                show(running.flying())
    except KeyboardInterrupt:
        halt = Stopped("interrupted", f"Interrupted after {len(results)} of {len(tasks)} tasks.")
    return References([results[name] for name in tasks if name in results], halt)


def _record(study: Study, task_id: str, listed: ListedTests) -> None:
    file = study.task(task_id).file
    replace_whole({(study.location.root / file).with_name("tests.json"): listed.as_bytes()})
    edit_declaration(study.location.root / file, file, {("tests",): "./tests.json"})
