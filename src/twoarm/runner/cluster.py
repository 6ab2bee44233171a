"""The executor for a Ray cluster: it chooses the node for each attempt."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from twoarm.runner.executor import Result
from twoarm.runner.joining import joined
from twoarm.runner.stage import Stage
from twoarm.trial.attempt import Attempt
from twoarm.trial.spec import JobSpec, Void

if TYPE_CHECKING:
    from twoarm.runner.member import Member


@contextmanager
def connected(address: str, stage: Stage) -> Iterator["Cluster"]:
    with joined(address):
        from twoarm.runner.member import enlist, start

        members = enlist(stage.walls, stage.slots.inputs)
        try:
            start(members)
            yield Cluster(members)
        finally:
            for member in members:
                member.close()


class Cluster:
    def __init__(self, members: Sequence["Member"]) -> None:
        self._members = members
        self._running = dict.fromkeys(members, 0)
        self._turn = threading.Lock()

    def on_every_node(self, work: Callable[..., Result], *arguments: object) -> dict[str, Result]:
        asked = {member: member.ask_to_call(work, *arguments) for member in self._members}
        return {member.name: member.answer(asked[member]) for member in self._members}

    def attempt(self, job: JobSpec, logs: str) -> Attempt:
        untried = list(self._members)
        while untried:
            with self._least_loaded(untried) as member:
                if attempt := member.attempt(job, logs):
                    return attempt
            untried.remove(member)
        return Attempt(void=Void("worker_lost", "no node of the cluster is left"))

    @contextmanager
    def _least_loaded(self, members: Sequence["Member"]) -> Iterator["Member"]:
        with self._turn:
            member = min(members, key=lambda each: (self._running[each] + 1) / each.cpus)
            self._running[member] += 1
        try:
            yield member
        finally:
            with self._turn:
                self._running[member] -= 1

    def interrupt(self) -> None:
        for member in self._members:
            member.interrupt()
