"""Proving tasks outside any suite, for `references` and `mine`."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from twoarm.environments.protocol import Walls
from twoarm.findings import Refused, refuse_any
from twoarm.job.proof import NO_REFERENCE, Proof, prove
from twoarm.job.readiness import sandbox_readiness
from twoarm.job.spec import Rules, Treatment, Void
from twoarm.runner.executor import Lost
from twoarm.runner.private_copy import PrivateCopy
from twoarm.runner.sandbox_checks import sandbox_findings
from twoarm.runner.slots import Slots
from twoarm.runner.specs import task_spec
from twoarm.runner.walls import hidden_places
from twoarm.study.design import PlacedTask
from twoarm.study.location import Location
from twoarm.study.reach import Isolation, Reach

__all__ = ["Proof", "Prover", "prover"]


class Prover:
    def __init__(
        self, location: Location, isolation: Isolation, expose: Sequence[str], image: str | None, stack: ExitStack
    ) -> None:
        self._image = image
        self._location, self._isolation, self._expose, self._stack = location, isolation, tuple(expose), stack
        self._turn = threading.Lock()
        self._by_repository: dict[tuple[str | None, str], tuple[Slots, PrivateCopy]] = {}
        self._closed = False

    def prove(self, task: PlacedTask, times: int = 2, record: bool = False, note: str | None = None) -> Proof:
        """Blocks, and may be called from many threads."""
        if not all(part.reference for part in task.parts):
            return NO_REFERENCE
        if self._image and not (task.placement.image or task.placement.build):
            task = replace(task, placement=replace(task.placement, image=self._image))
        try:
            with self._turn:
                slots, copy = self._place_for(task)
                copy.add(task.inputs, [task])
            spec = task_spec(task, copy, self._isolation.network)
            return slots.call(prove, spec, Treatment(), Rules(()), times, record, note)
        except Refused as refused:
            if refused.findings[0].code in ("sandbox_unavailable", "missing_image"):
                raise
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
        sandbox = "docker" if task.placement.image or task.placement.build else self._isolation.sandbox
        if (key := (repository, sandbox)) not in self._by_repository:
            hidden = hidden_places(self._location, (), filter(None, [repository]))
            slots = self._stack.enter_context(Slots(Walls(sandbox, hidden, self._expose)))
            limited = Reach.of(self._isolation.network, task.placement.network) is not None
            refuse_any(sandbox_findings(sandbox, slots.call(sandbox_readiness), limits_network=limited))
            self._by_repository[key] = slots, PrivateCopy(self._location, slots.inputs)
        return self._by_repository[key]

    def close(self) -> None:
        with self._turn:
            self._closed = True
        self._stack.close()


@contextmanager
def prover(
    location: Location, isolation: Isolation, expose: Sequence[str] = (), image: str | None = None
) -> Iterator[Prover]:
    """A task with an image, its own or else `image`, is proved in a container."""
    proving = Prover(location, isolation, expose, image, ExitStack())
    try:
        yield proving
    finally:
        proving.close()
