"""Proving tasks several at once, under the conditions that the study's suites set for their jobs."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from twoarm.authoring.drafts import Draft, live_drafts, texts_in
from twoarm.runner.proving import Proof, prover
from twoarm.runner.signals import as_interrupt, on_stop_signals
from twoarm.study.design import PlacedTask
from twoarm.study.load import Study
from twoarm.study.location import declared_path
from twoarm.study.reach import Isolation, NetworkSetting

Tell = Callable[[str], None]
TIMES = 2
# A proof's step is told no more often than the first, and again after the second.
STEP_SECONDS, QUIET_SECONDS = 5.0, 90.0


@dataclass(frozen=True)
class Halt:
    code: str
    message: str


@dataclass
class _Begun:
    """`note` is the file in which the proof says its step."""

    task_id: str
    note: Path
    told_at: float
    step: str = ""


class Proofs:
    def __init__(self, start: Callable[[PlacedTask, bool, str], Future[Proof]], notes: Path, tell: Tell) -> None:
        self._start, self._notes, self._tell = start, notes, tell
        self.waiting: dict[Future[Proof], _Begun] = {}

    def begin(self, task_id: str, task: PlacedTask, *, record: bool) -> None:
        (note := self._notes / task_id).touch()
        self.waiting[self._start(task, record, str(note))] = _Begun(task_id, note, time.monotonic())

    def next_finished(self) -> tuple[str, Proof]:
        while not (done := wait(self.waiting, STEP_SECONDS / 5, FIRST_COMPLETED).done):
            for begun in self.waiting.values():
                self._tell_step(begun)
        proof = (finished := done.pop()).result()
        sentence = f"{proof.reason[:1].upper()}{proof.reason[1:].rstrip('.')}."
        return self.waiting.pop(finished).task_id, replace(proof, reason=sentence)

    def _tell_step(self, begun: _Begun) -> None:
        step, quiet = begun.note.read_text() or begun.step, time.monotonic() - begun.told_at
        if step != begun.step and quiet >= STEP_SECONDS:
            self._tell(f"  {begun.task_id}: {step}")
        elif quiet >= QUIET_SECONDS:
            self._tell(f"  {begun.task_id}: {step} (slow; a hang or a watch mode runs until the timeout)")
        else:
            return
        begun.step, begun.told_at = step, time.monotonic()


@contextmanager
def proofs(study: Study, jobs: int, image: str | None, tell: Tell) -> Iterator[Proofs]:
    # The prover is left first: that kills what still runs, which the threads are waiting for.
    with (
        on_stop_signals(as_interrupt),
        TemporaryDirectory() as notes,
        ThreadPoolExecutor(jobs) as threads,
        prover(study.location, *conditions(study, image)) as proving,
    ):
        yield Proofs(lambda task, *how: threads.submit(proving.prove, task, TIMES, *how), Path(notes), tell)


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
    """A task that cannot be proved with this can be proved in no suite."""
    if any(draft.network == "open" for draft in drafts):
        return "open"
    return tuple(sorted({host.strip().lower() for draft in drafts for host in texts_in(draft.network)})) or None


def _shared(written: Iterable[object]) -> str | None:
    values = {each if isinstance(each, str) else None for each in written}
    return values.pop() if len(values) == 1 else None
