"""A job's record: its results, and all that says where they came from."""

from collections.abc import Mapping
from functools import partial

from msgspec import structs

from twoarm.git import user_git
from twoarm.ledger.records import JobResults, Program, Record, Repository
from twoarm.plans.digest import digest
from twoarm.plans.events import Launch
from twoarm.plans.freshness import bare_digest, by_input, configuration_digests, freshness_digest
from twoarm.plans.order import Job
from twoarm.runner.slots import LOCAL
from twoarm.runner.stage import Stage
from twoarm.study.design import Design
from twoarm.version import __version__


class Provenance:
    def __init__(self, stage: Stage, harness_versions: Mapping[str, str | None]) -> None:
        design = self._design = stage.design
        self._declarations = stage.inputs.declarations
        self._harness_versions = harness_versions
        self._files = by_input(design, stage.inputs.files)
        self._of_this_run = partial(
            Record,
            schema="economics-run/v1",
            suite=design.suite.id,
            suite_version=design.suite.version,
            methodology=design.methodology.version,
            registration_digest=digest(design.written_registration) if design.written_registration else None,
            provider=design.suite.provider,
            repository=_repository(design),
            twoarm_version=__version__,
            inputs_digest=freshness_digest(design.location, design.freshness_inputs),
            configuration_digest=configuration_digests(design, self._files)[0],
        )
        self._fixtures: dict[str, str] = {}

    def record(self, job: Job, launch: Launch, results: JobResults, charged: int) -> Record:
        if job.task not in self._fixtures:
            files = [self._files[name] for name in self._design.tasks[job.task].inputs]
            self._fixtures[job.task] = bare_digest([self._declarations[f"task {job.task}"], files])
        version = results.harness_version or self._harness_versions[job.variant]
        harness = structs.replace(results.harness or Program(), version=version)
        return self._of_this_run(
            id=job.id,
            task=job.task,
            variant=job.variant,
            repetition=job.repetition,
            stratum=job.stratum,
            attempt=launch.attempt,
            launch=launch.digest,
            fixture_digest=self._fixtures[job.task],
            charged_microusd=charged,
            **structs.asdict(structs.replace(results, harness=harness, node=results.node or LOCAL)),
        )


def _repository(design: Design) -> Repository:
    root = design.location.root
    if not (head := user_git(root, "rev-parse", "--verify", "HEAD")).ok:
        return Repository()
    runs = design.location.name_of(design.location.runs)
    changed = user_git(root, "status", "--porcelain", "--untracked-files=no", "--", ".", f":(exclude){runs}")
    return Repository(head.text, bool(changed.output))
