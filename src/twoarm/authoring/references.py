"""Proving that tasks are unsolved at their start and solved by their references."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import UNSET, UnsetType

from twoarm.authoring.proofs import Halt, Tell, proofs
from twoarm.study.design import placed
from twoarm.study.load import Study


@dataclass(frozen=True)
class Proved:
    id: str
    ok: bool
    reason: str
    code: str
    output: str


@dataclass(frozen=True)
class References:
    tasks: list[Proved]
    halt: Halt | UnsetType


def prove_references(folder: Path, task_ids: tuple[str, ...], jobs: int, tell: Tell) -> References:
    study = Study(folder)
    tasks = {name: placed(task) for name, task in study.chosen_tasks(task_ids).items()}
    results: dict[str, Proved] = {}
    halt: Halt | UnsetType = UNSET
    try:
        with proofs(study, jobs, tell) as running:
            unbegun = list(reversed(tasks))
            while unbegun or running.waiting:
                while unbegun and len(running.waiting) < jobs:
                    running.begin(name := unbegun.pop(), tasks[name])
                name, proof = running.next_finished()
                results[name] = Proved(name, proof.ok, proof.reason, proof.code, "" if proof.ok else proof.output)
                tell(f"[{len(results)}/{len(tasks)}] {name}: {proof.code.replace('_', ' ')}")
    except KeyboardInterrupt:
        halt = Halt("interrupted", f"Interrupted after {len(results)} of {len(tasks)} tasks.")
    return References([results[name] for name in tasks if name in results], halt)
