"""Proving tasks several at once, under the conditions that the study's suites set for their jobs."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from typing import Generic, TypeVar

from twoarm.findings import Json
from twoarm.runner.proving import Proof, prover
from twoarm.runner.signals import as_interrupt, on_stop_signals
from twoarm.study.design import PlacedTask
from twoarm.study.load import Study
from twoarm.study.location import declared_path

Subject = TypeVar("Subject")
Tell = Callable[[str], None]
TIMES = 2
QUIET_SECONDS = 90


class Proofs(Generic[Subject]):
    def __init__(self, start: Callable[[PlacedTask], Future[Proof]], tell: Tell) -> None:
        self._start, self._tell = start, tell
        self.waiting: dict[Future[Proof], Subject] = {}

    def begin(self, subject: Subject, task: PlacedTask) -> None:
        self.waiting[self._start(task)] = subject

    def next_finished(self) -> tuple[Subject, Proof]:
        if not wait(self.waiting, QUIET_SECONDS, FIRST_COMPLETED).done:
            self._tell("Still proving. A command that never ends, as in a watch mode, runs until its timeout.")
        done = wait(self.waiting, return_when=FIRST_COMPLETED).done.pop()
        proof = done.result()
        sentence = f"{proof.reason[:1].upper()}{proof.reason[1:].rstrip('.')}."
        return self.waiting.pop(done), replace(proof, reason=sentence)


@contextmanager
def proofs(study: Study, jobs: int) -> Iterator[Callable[[PlacedTask], Future[Proof]]]:
    # The prover is left first: that kills what still runs, which the threads are waiting for.
    with (
        on_stop_signals(as_interrupt),
        ThreadPoolExecutor(jobs) as threads,
        prover(study.location, **conditions(study)) as proving,
    ):
        yield lambda task: threads.submit(proving.prove, task, times=TIMES)


def conditions(study: Study) -> Json:
    """Read as written, since a suite that waits for its tasks has findings."""
    suites = [suite for suite in map(study.suite, study.suite_ids) if isinstance(suite.written, dict)]
    live = [suite for suite in suites if suite.written.get("kind") == "live"]
    sandboxes = {str(suite.written.get("sandbox")) for suite in live}
    exposed = {
        declared_path(path, suite.file)
        for suite in live
        if isinstance(paths := suite.written.get("expose"), list)
        for path in paths
        if isinstance(path, str)
    }
    return {
        "sandbox": sandboxes.pop() if sandboxes in ({"none"}, {"bubblewrap"}) else "auto",
        "expose": sorted(str(study.location.root / os.path.expanduser(path)) for path in exposed),
    }
