"""Proving that tasks are unsolved at their start and solved by their references."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import UNSET, UnsetType

from twoarm.authoring.drafts import tasks_in_begun_trials
from twoarm.authoring.proofs import Halt, Tell, proofs
from twoarm.authoring.suite_editing import Replacement, replace_lists
from twoarm.files import replace_whole
from twoarm.study.design import placed
from twoarm.study.listed_tests import ListedTests
from twoarm.study.load import Study


@dataclass(frozen=True)
class Proved:
    id: str
    ok: bool
    reason: str
    code: str
    output: str
    recorded: bool


@dataclass(frozen=True)
class References:
    tasks: list[Proved]
    halt: Halt | UnsetType


@dataclass(frozen=True)
class Request:
    """One field a flag."""

    tasks: tuple[str, ...] = ()
    jobs: int = 1
    record: bool = False
    image: str | None = None


def prove_references(folder: Path, request: Request, tell: Tell) -> References:
    """`record` leaves alone a list that a task has, which may have been edited, and all that a trial has sealed."""
    study = Study(folder)
    tasks = {name: placed(task) for name, task in study.chosen_tasks(request.tasks).items()}
    unlisted = {
        name
        for name, task in tasks.items()
        if request.record and not (task.tests or task.members or task.declared.harbor)
    } - tasks_in_begun_trials(study)
    results: dict[str, Proved] = {}
    halt: Halt | UnsetType = UNSET
    try:
        with proofs(study, request.jobs, request.image, tell) as running:
            unbegun = list(reversed(tasks))
            while unbegun or running.waiting:
                while unbegun and len(running.waiting) < request.jobs:
                    running.begin(name := unbegun.pop(), tasks[name], record=name in unlisted)
                name, proof = running.next_finished()
                if proof.listed:
                    _record(study, name, proof.listed)
                output = "" if proof.ok else proof.output
                results[name] = Proved(name, proof.ok, proof.reason, proof.code, output, bool(proof.listed))
                tell(f"[{len(results)}/{len(tasks)}] {name}: {proof.code.replace('_', ' ')}")
    except KeyboardInterrupt:
        halt = Halt("interrupted", f"Interrupted after {len(results)} of {len(tasks)} tasks.")
    return References([results[name] for name in tasks if name in results], halt)


def _record(study: Study, task_id: str, listed: ListedTests) -> None:
    file = study.task(task_id).file
    replace_whole({(study.location.root / file).with_name("tests.json"): listed.as_bytes()})
    replace_lists(study.location.root / file, file, [Replacement(("tests",), "./tests.json")])
