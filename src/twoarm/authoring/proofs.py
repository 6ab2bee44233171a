"""Proving tasks several at once, under the conditions that the study's suites set for their jobs."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace

from twoarm.authoring.drafts import live_drafts, texts_in
from twoarm.runner.proving import Proof, prover
from twoarm.runner.signals import as_interrupt, on_stop_signals
from twoarm.study.design import PlacedTask
from twoarm.study.load import Study
from twoarm.study.location import declared_path

Tell = Callable[[str], None]
TIMES = 2
QUIET_SECONDS = 90


@dataclass(frozen=True)
class Halt:
    code: str
    message: str


class Proofs:
    def __init__(self, start: Callable[[PlacedTask], Future[Proof]], tell: Tell) -> None:
        self._start, self._tell = start, tell
        self.waiting: dict[Future[Proof], str] = {}

    def begin(self, task_id: str, task: PlacedTask) -> None:
        self.waiting[self._start(task)] = task_id

    def next_finished(self) -> tuple[str, Proof]:
        if not wait(self.waiting, QUIET_SECONDS, FIRST_COMPLETED).done:
            self._tell("Still proving. A command that never ends, as in a watch mode, runs until its timeout.")
        done = wait(self.waiting, return_when=FIRST_COMPLETED).done.pop()
        proof = done.result()
        sentence = f"{proof.reason[:1].upper()}{proof.reason[1:].rstrip('.')}."
        return self.waiting.pop(done), replace(proof, reason=sentence)


@contextmanager
def proofs(study: Study, jobs: int, tell: Tell) -> Iterator[Proofs]:
    # The prover is left first: that kills what still runs, which the threads are waiting for.
    with (
        on_stop_signals(as_interrupt),
        ThreadPoolExecutor(jobs) as threads,
        prover(study.location, *conditions(study)) as proving,
    ):
        yield Proofs(lambda task: threads.submit(proving.prove, task, times=TIMES), tell)


def conditions(study: Study) -> tuple[str, list[str]]:
    """The sandbox, and the paths that it shows."""
    drafts = {study.suite(name).file: draft for name, draft in live_drafts(study).items()}
    sandboxes = {str(draft.sandbox) for draft in drafts.values()}
    exposed = {declared_path(path, file) for file, draft in drafts.items() for path in texts_in(draft.expose)}
    sandbox = sandboxes.pop() if sandboxes in ({"none"}, {"bubblewrap"}) else "auto"
    return sandbox, sorted(str(study.location.root / os.path.expanduser(path)) for path in exposed)
