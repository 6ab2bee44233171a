"""The run order, which depends only on the seed, the strata as sets, and the repetitions. It never changes.

Let draw(a, b, ...) be the SHA-256 of the UTF-8 lines `twoarm-order/v1`, the seed, a, b, ... For each repetition r:

1. Sort the strata by draw("stratum", r, id), and each one's tasks by draw("task", r, id).
2. Interleave by Tijdeman's chairman assignment. With k strata, let d = 1 / max(2, 2k - 2). At step t, from 1, a stratum
   that has the share s of all tasks and has had n turns in this round is eligible if t s - n >= d. Take the next task
   of the eligible stratum with the least floor((n + 1 - d) / s); the earlier in step 1 wins a tie.
3. A block has the arms in declared order, rotated. The first is rotated by the first byte of draw("lead"), each
   stratum's first by one more than that of the stratum before it, and each further block by one more than its
   stratum's last.

A block's TWOARM_SEED is the first 31 bits of draw("pair", task, r).
"""

import hashlib
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

# A task and a repetition: one job in each arm, adjacent in the order.
Block = tuple[str, int]


class Contrast(NamedTuple):
    control: str
    treatment: str


class Job(Struct, frozen=True, gc=False):
    id: str
    task: str
    stratum: str | None
    repetition: int
    variant: str

    @property
    def block(self) -> Block:
        return self.task, self.repetition


def job_id(task: str, variant: str, repetition: int) -> str:
    return f"{task}--{variant}--r{repetition}"


def _job(task: str, stratum: str | None, repetition: int, variant: str) -> Job:
    return Job(job_id(task, variant, repetition), task, stratum, repetition, variant)


def job_from_id(text: str, stratum_of: Mapping[str, str]) -> Job:
    task, variant, repetition = text.split("--")
    return Job(text, task, stratum_of[task], int(repetition[1:]), variant)


def _draw(seed: int, *labels: object) -> bytes:
    return hashlib.sha256("\n".join(map(str, ("twoarm-order/v1", seed, *labels))).encode()).digest()


def block_seed(seed: int, block: Block) -> int:
    """The same in every arm, and under 2^31 so that any generator takes it."""
    return int.from_bytes(_draw(seed, "pair", *block)[:4]) >> 1


def seeded_order(strata: Mapping[str, Iterable[str]], repetitions: int, seed: int, arms: Sequence[str]) -> list[Job]:
    members = {name: list(tasks) for name, tasks in strata.items()}
    sizes = {name: len(tasks) for name, tasks in members.items()}
    first_lead = _draw(seed, "lead")[0] % len(arms)
    lead: dict[str, int] = {}
    jobs: list[Job] = []
    for repetition in range(1, repetitions + 1):
        waiting = {name: _shuffled(tasks, seed, "task", repetition) for name, tasks in members.items()}
        for name in _interleaved({name: sizes[name] for name in _shuffled(sizes, seed, "stratum", repetition)}):
            task = next(waiting[name])
            side = lead.setdefault(name, (first_lead + len(lead)) % len(arms))
            jobs += [_job(task, name, repetition, arm) for arm in (*arms[side:], *arms[:side])]
            lead[name] = (side + 1) % len(arms)
    return jobs


def declared_order(tasks: Sequence[str], repetitions: int, arms: Sequence[str]) -> list[Job]:
    return [_job(task, None, number, arm) for task in tasks for number in range(1, repetitions + 1) for arm in arms]


def _shuffled(names: Iterable[str], seed: int, kind: str, repetition: int) -> Iterator[str]:
    return iter(sorted(names, key=lambda name: _draw(seed, kind, repetition, name)))


def _interleaved(sizes: Mapping[str, int]) -> Iterator[str]:
    """Tijdeman's chairman assignment: no stratum strays more than 1 - 1/m from its share. Ties go to the earlier.

    Each turn of a stratum has a window of steps that keeps that bound; of the open windows, the one that closes
    first is served.
    """
    total, m = sum(sizes.values()), max(2, 2 * len(sizes) - 2)
    opening: dict[int, list[tuple[int, int, str]]] = {}
    for rank, (name, size) in enumerate(sizes.items()):
        for turn in range(size):
            opens = -(-(m * turn + 1) * total // (m * size))
            closes = (m * turn + m - 1) * total // (m * size)
            opening.setdefault(opens, []).append((closes, rank, name))
    open_windows: list[tuple[int, int, str]] = []
    for step in range(1, total + 1):
        for window in opening.get(step, ()):
            heapq.heappush(open_windows, window)
        yield heapq.heappop(open_windows)[2]
