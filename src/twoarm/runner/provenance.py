"""A job's record: its results, and all that says where they came from."""

from collections.abc import Mapping

from twoarm.findings import Json
from twoarm.git import user_git
from twoarm.ledger import records
from twoarm.plans.digest import digest
from twoarm.plans.freshness import freshness_digest
from twoarm.plans.order import Job
from twoarm.runner.slots import LOCAL
from twoarm.runner.stage import Stage
from twoarm.study.design import Design
from twoarm.trial.attempt import Attempt
from twoarm.version import __version__


class Provenance:
    def __init__(self, stage: Stage, harness_versions: Mapping[str, str | None]) -> None:
        design = self._design = stage.design
        self._declarations: Json = stage.inputs["declarations"]
        self._harness_versions = harness_versions
        self._files = _by_input(design, stage.inputs["files"])
        # More tasks or repetitions make no earlier pair incomparable.
        settings = design.suite.model_dump(mode="json", exclude={"tasks", "repetitions", "title"}, exclude_unset=True)
        parts = [value for name, value in self._declarations.items() if not name.startswith(("task ", "suite"))]
        arm_files = [self._files[name] for arm in design.arms for name in arm.inputs]
        written = design.written_registration
        self._shared = {
            "registration_digest": written and digest(written),
            "provider": design.suite.provider,
            "repository": _repository(design),
            "twoarm_version": __version__,
            "inputs_digest": freshness_digest(design.location, design.freshness_inputs),
            "configuration_digest": _hex([settings, parts, arm_files]),
        }
        self._fixtures: dict[str, str] = {}

    def record(self, job: Job, launch: Json, attempt: Attempt) -> Json:
        design, harness = self._design, attempt.results["harness"]
        if job.task not in self._fixtures:
            files = [self._files[name] for name in design.tasks[job.task].inputs]
            self._fixtures[job.task] = _hex([self._declarations[f"task {job.task}"], files])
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


def _hex(value: object) -> str:
    return digest(value).removeprefix("sha256:")


def _by_input(design: Design, files: Mapping[str, str]) -> dict[str, str]:
    """One digest for each input, whether a file or a folder."""
    members: dict[str, list[str]] = {name: [] for name in design.inputs}
    for file, content in files.items():
        name = file
        while name:
            if name in members:
                members[name].append(f"{file}\0{content}")
            name = name.rpartition("/")[0]
    return {name: _hex("\n".join(lines)) for name, lines in members.items()}


def _repository(design: Design) -> Json:
    root = design.location.root
    if not (head := user_git(root, "rev-parse", "--verify", "HEAD")).ok:
        return {"commit": None, "dirty": None}
    runs = design.location.name_of(design.location.runs)
    changed = user_git(root, "status", "--porcelain", "--untracked-files=no", "--", ".", f":(exclude){runs}")
    return {"commit": head.text, "dirty": bool(changed.output)}
