"""The envoy's process: it joins a Ray cluster, and chooses the node for each attempt."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from twoarm.environments.protocol import Walls
from twoarm.findings import Refused
from twoarm.job.attempt import Attempt
from twoarm.job.spec import JobSpec, Void
from twoarm.runner.executor import Lost, Result
from twoarm.runner.joining import join, knock
from twoarm.runner.options import MOST_AT_ONCE

if TYPE_CHECKING:
    from twoarm.runner.member import Member


def main(descriptor: str) -> None:
    """Answers the runner's calls. It ends the moment that the runner does, and the nodes then end their agents."""
    runner, cluster, turn = Connection(int(descriptor)), Cluster(), threading.Lock()

    def answer(number: int, method: str, arguments: Sequence[object]) -> None:
        try:
            result = getattr(cluster, method)(*arguments)
        except (Refused, Void, Lost) as failure:
            result = failure
        except BaseException as error:
            result = Lost(f"Ray failed ({type(error).__name__})")
        with turn:
            runner.send((number, result))

    threads = ThreadPoolExecutor(2 * MOST_AT_ONCE)
    with suppress(EOFError, OSError):
        while True:
            threads.submit(answer, *runner.recv())
    os._exit(0)


class Cluster:
    def __init__(self, address: str = "", members: Sequence["Member"] = ()) -> None:
        self._address, self._members = address, members
        self._voided_on: dict[JobSpec, list[Member]] = {}
        self._running: Counter[Member] = Counter()
        self._turn = threading.Lock()

    def open(self, address: str, walls: Walls, inputs: str) -> None:
        join(address)
        from twoarm.runner.member import enlist, start

        self._address, self._members = address, enlist(walls, inputs)
        start(self._members)

    def close(self) -> None:
        # A node that hangs must not keep the others from clearing up.
        with ThreadPoolExecutor(len(self._members) or 1) as threads:
            for member in self._members:
                threads.submit(member.close)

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
