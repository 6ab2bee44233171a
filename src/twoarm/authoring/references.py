"""Proving that tasks are unsolved at their start and solved by their references."""

from pathlib import Path

from twoarm.authoring.proofs import Proofs, Tell, proofs
from twoarm.findings import Json
from twoarm.study.design import placed
from twoarm.study.load import Study


def prove_references(folder: Path, task_ids: tuple[str, ...], jobs: int, tell: Tell) -> Json:
    study = Study(folder)
    tasks = {name: placed(task) for name, task in study.chosen_tasks(task_ids).items()}
    results: dict[str, Json] = {}
    halt = {}
    try:
        with proofs(study, jobs) as start:
            running: Proofs[str] = Proofs(start, tell)
            unbegun = list(reversed(tasks))
            while unbegun or running.waiting:
                while unbegun and len(running.waiting) < jobs:
                    running.begin(name := unbegun.pop(), tasks[name])
                name, proof = running.next_finished()
                output = "" if proof.ok else proof.output
                results[name] = {
                    "id": name,
                    "ok": proof.ok,
                    "reason": proof.reason,
                    "code": proof.code,
                    "output": output,
                }
                tell(f"[{len(results)}/{len(tasks)}] {name}: {proof.code.replace('_', ' ')}")
    except KeyboardInterrupt:
        halt = {"halt": {"code": "interrupted", "message": f"Interrupted after {len(results)} of {len(tasks)} tasks."}}
    return {"tasks": [results[name] for name in tasks if name in results], **halt}
