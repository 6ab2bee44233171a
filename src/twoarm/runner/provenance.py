"""A job's record: its results, and all that says where they came from."""

from collections.abc import Mapping

from twoarm.findings import Json
from twoarm.git import user_git
from twoarm.job.attempt import Attempt
from twoarm.ledger import records
from twoarm.plans.digest import digest
from twoarm.plans.freshness import bare_digest, by_input, configuration_digest, freshness_digest
from twoarm.plans.order import Job
from twoarm.runner.slots import LOCAL
from twoarm.runner.stage import Stage
from twoarm.study.design import Design
from twoarm.version import __version__


class Provenance:
    def __init__(self, stage: Stage, harness_versions: Mapping[str, str | None]) -> None:
        design = self._design = stage.design
        self._declarations: Json = stage.inputs["declarations"]
        self._harness_versions = harness_versions
        self._files = by_input(design, stage.inputs["files"])
        written = design.written_registration
        self._shared = {
            "registration_digest": written and digest(written),
            "provider": design.suite.provider,
            "repository": _repository(design),
            "twoarm_version": __version__,
            "inputs_digest": freshness_digest(design.location, design.freshness_inputs),
            "configuration_digest": configuration_digest(design, self._declarations, self._files),
        }
        self._fixtures: dict[str, str] = {}

    def record(self, job: Job, launch: Json, attempt: Attempt) -> Json:
        design, harness = self._design, attempt.results["harness"]
        if job.task not in self._fixtures:
            files = [self._files[name] for name in design.tasks[job.task].inputs]
            self._fixtures[job.task] = bare_digest([self._declarations[f"task {job.task}"], files])
        return {
            "schema": records.SCHEMA,
            "id": job.id,
            "suite": design.suite.id,
            "suite_version": design.suite.version,
            "methodology": design.methodology.version,
            "task": job.task,
            "variant": job.variant,
            "repetition": job.repetition,
            "stratum": job.stratum,
            "attempt": launch["attempt"],
            "launch": launch["digest"],
            **self._shared,
            "fixture_digest": self._fixtures[job.task],
            "node": LOCAL,
            **attempt.results,
            "harness": harness | {"version": harness["version"] or self._harness_versions[job.variant]},
            "charged_microusd": attempt.charged,
        }


def _repository(design: Design) -> Json:
    root = design.location.root
    if not (head := user_git(root, "rev-parse", "--verify", "HEAD")).ok:
        return {"commit": None, "dirty": None}
    runs = design.location.name_of(design.location.runs)
    changed = user_git(root, "status", "--porcelain", "--untracked-files=no", "--", ".", f":(exclude){runs}")
    return {"commit": head.text, "dirty": bool(changed.output)}
