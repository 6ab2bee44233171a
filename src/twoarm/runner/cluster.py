"""The executor for a Ray cluster: it chooses the node for each attempt."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from twoarm.findings import Refused
from twoarm.job.attempt import Attempt
from twoarm.job.spec import JobSpec, Void
from twoarm.runner.executor import Result
from twoarm.runner.joining import joined, knock
from twoarm.runner.stage import Stage

if TYPE_CHECKING:
    from twoarm.runner.member import Member


@contextmanager
def connected(address: str, stage: Stage) -> Iterator["Cluster"]:
    with joined(address):
        from twoarm.runner.member import enlist, start

        members = enlist(stage.walls, stage.slots.inputs)
        try:
            start(members)
            yield Cluster(address, members)
        finally:
            for member in members:
                member.close()


class Cluster:
    def __init__(self, address: str, members: Sequence["Member"]) -> None:
        self._address, self._members = address, members
        self._voided_on: dict[JobSpec, list[Member]] = {}
        self._running = dict.fromkeys(members, 0)
        self._turn = threading.Lock()

    def on_every_node(self, work: Callable[..., Result], *arguments: object) -> dict[str, Result]:
        asked = {member: member.ask_to_call(work, *arguments) for member in self._members}
        return {member.name: member.answer(asked[member]) for member in self._members}

    def attempt(self, job: JobSpec, logs: str) -> Attempt:
        try:
            # With its head gone, Ray takes work for another minute and then ends it.
            knock(self._address)
        except Refused:
            return Attempt(void=Void("worker_lost", "the cluster's head does not answer"))
        untried, voided_on = list(self._members), self._voided_on.pop(job, [])
        while untried:
            # The fault may be the node's own, such as a bad key.
            with self._least_loaded([each for each in untried if each not in voided_on] or untried) as member:
                if attempt := member.attempt(job, logs):
                    if attempt.void:
                        self._voided_on[job] = [*voided_on, member]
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
