"""Proving tasks outside any suite, for `references` and `mine`."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from twoarm.environments.protocol import Walls
from twoarm.findings import Refused
from twoarm.job.proof import NO_REFERENCE, Proof, prove
from twoarm.job.spec import Rules, Treatment, Void
from twoarm.runner.executor import Lost
from twoarm.runner.private_copy import PrivateCopy
from twoarm.runner.slots import Slots
from twoarm.runner.specs import task_spec
from twoarm.runner.walls import hidden_places
from twoarm.study.design import PlacedTask
from twoarm.study.location import Location

__all__ = ["Proof", "Prover", "prover"]


class Prover:
    def __init__(self, location: Location, sandbox: str, expose: Sequence[str], stack: ExitStack) -> None:
        self._location, self._sandbox, self._expose, self._stack = location, sandbox, tuple(expose), stack
        self._turn = threading.Lock()
        self._by_repository: dict[str | None, tuple[Slots, PrivateCopy]] = {}
        self._closed = False

    def prove(self, task: PlacedTask, times: int = 2) -> Proof:
        """Blocks, and may be called from many threads."""
        if not task.reference:
            return NO_REFERENCE
        try:
            with self._turn:
                slots, copy = self._place_for(task)
                copy.add(task.inputs, [task])
            return slots.call(prove, task_spec(task, copy), Treatment(), Rules(()), times)
        except Refused as refused:
            return Proof("setup_failed", "its files could not be copied", str(refused))
        except Void as void:
            return Proof("setup_failed", void.message, void.output)
        except Lost as lost:
            return Proof("setup_failed", str(lost))

    def _place_for(self, task: PlacedTask) -> tuple[Slots, PrivateCopy]:
        """A fixture's repository is hidden here as in a job, or tests could pass by importing its present code."""
        if self._closed:
            raise Void("interrupted", "the proof was interrupted")
        repository = task.fixture if task.rev else None
        if repository not in self._by_repository:
            hidden = hidden_places(self._location, (), filter(None, [repository]))
            slots = self._stack.enter_context(Slots(Walls(self._sandbox, hidden, self._expose)))
            self._by_repository[repository] = slots, PrivateCopy(self._location, slots.inputs)
        return self._by_repository[repository]

    def close(self) -> None:
        with self._turn:
            self._closed = True
        self._stack.close()


@contextmanager
def prover(location: Location, sandbox: str = "auto", expose: Sequence[str] = ()) -> Iterator[Prover]:
    proving = Prover(location, sandbox, expose, ExitStack())
    try:
        yield proving
    finally:
        proving.close()
