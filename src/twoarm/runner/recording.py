"""Building what is stored of a job: its record, and each try of a judge."""

import hashlib
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec import structs

from twoarm.core.digests import digest
from twoarm.core.files import read_small
from twoarm.core.git import user_git
from twoarm.core.money import charge
from twoarm.core.version import __version__
from twoarm.job.attempt import Attempt
from twoarm.job.judge import JUDGED_DIFF
from twoarm.job.spec import JobSpec, Void
from twoarm.job.spending import last_report
from twoarm.job.worker.pool import LOCAL, Executor
from twoarm.runner.faults import FIRST_JOBS
from twoarm.runner.prepared import PreparedRun, Specs
from twoarm.study.resolved import ResolvedSuite
from twoarm.trial.events import Judged, JudgeLaunch, Launch
from twoarm.trial.inputs import bare_digest, by_input, configuration_digests, freshness_digest
from twoarm.trial.ledger import Ledger, LocalFiles
from twoarm.trial.order import Job
from twoarm.trial.records import JobResults, ProgramRecord, Record, Repository


class Provenance:
    """Builds each job's record: its results, and all that says where they came from."""

    def __init__(self, prepared: PreparedRun, harness_versions: Mapping[str, str | None]) -> None:
        resolved = self._resolved = prepared.resolved
        self._declarations = prepared.inputs.declarations
        self._harness_versions = harness_versions
        self._files = by_input(resolved, prepared.inputs.files)
        self._of_this_run = partial(
            Record,
            schema="economics-run/v1",
            suite=resolved.suite.id,
            suite_version=resolved.suite.version,
            methodology=resolved.methodology.version,
            registration_digest=digest(resolved.written_registration) if resolved.written_registration else None,
            provider=resolved.suite.provider,
            repository=_repository(resolved),
            twoarm_version=__version__,
            inputs_digest=freshness_digest(resolved.location, resolved.freshness_inputs),
            configuration_digest=configuration_digests(resolved, self._files)[0],
        )
        self._fixtures: dict[str, str] = {}

    def record(self, job: Job, launch: Launch, results: JobResults, charged: int) -> Record:
        if job.task not in self._fixtures:
            files = [self._files[name] for name in self._resolved.tasks[job.task].inputs]
            self._fixtures[job.task] = bare_digest([self._declarations[f"task {job.task}"], files])
        version = results.harness_version or self._harness_versions[job.variant]
        harness = structs.replace(results.harness or ProgramRecord(), version=version)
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


def _repository(resolved: ResolvedSuite) -> Repository:
    root = resolved.location.root
    if not (head := user_git(root, "rev-parse", "--verify", "HEAD")).ok:
        return Repository()
    runs = resolved.location.name_of(resolved.location.runs)
    changed = user_git(root, "status", "--porcelain", "--untracked-files=no", "--", ".", f":(exclude){runs}")
    return Repository(head.text, bool(changed.output))


class Judges:
    """Runs a judge's tries for the scheduler, and enters how each ended."""

    def __init__(self, ledger: Ledger, local: LocalFiles) -> None:
        self._ledger, self._local = ledger, local

    def _logs(self, launch: JudgeLaunch) -> str:
        return f"{os.path.dirname(self._local.attempt_folder(launch.job, 1))}/judge-{launch.outcome}-{launch.attempt}"

    def shown_logs(self, launch: JudgeLaunch) -> str:
        return self._local.location.name_of(Path(self._logs(launch)))

    def attempt(self, launch: JudgeLaunch, specs: Specs, executor: Executor) -> Attempt:
        """Blocks. With no diff to show, as in a clone, the try ends at once, with no value and no cost."""
        spec = self._spec(launch, specs)
        return executor.attempt(spec, self._logs(launch)) if spec else Attempt()

    def _spec(self, launch: JudgeLaunch, specs: Specs) -> JobSpec | None:
        if (record := self._ledger.read(launch.job)) is None:
            return None
        diff = read_small(f"{self._local.attempt_folder(launch.job, record.attempt or 0)}/{JUDGED_DIFF}", 1 << 30)
        if diff is None or hashlib.sha256(diff).hexdigest() != record.outcome.judged_diff_sha256:
            return None
        return specs.judge(self._ledger.progress.job(launch.job), launch.outcome, diff)

    def enter(self, launch: JudgeLaunch, attempt: Attempt) -> None:
        value = attempt.results.outcome.values[launch.outcome] if attempt.results else None
        message = "" if value is not None else "it gave no number" if attempt.results else "its job's diff is not here"
        cause, message = (attempt.void.cause, attempt.void.message) if attempt.void else (None, message)
        cost = attempt.reported, attempt.charged
        self._ledger.enter(
            Judged(launch.job, launch.outcome, launch.attempt, *cost, value, cause, message, attempt.metered)
        )

    def why_broken(self, launch: JudgeLaunch) -> str | None:
        """At most once for each judge: when this try was the last of its first few, and none gave a number."""
        if self._ledger.progress.judging.silent_since_start.get(launch.outcome) != FIRST_JOBS:
            return None
        return (
            f"The judge {launch.outcome} gave no number for its first {FIRST_JOBS} jobs, so it may be set up wrongly. "
            f"Its last output is in {self.shown_logs(launch)}.\n"
            "If that is as it should be, the next run goes on."
        )

    def lost(self, launch: JudgeLaunch, void: Void) -> Attempt:
        """Nobody saw the try end."""
        spent, metered = last_report(self._logs(launch))
        return Attempt(True, spent, charge(None, spent, launch.cap_microusd), void, metered=metered)

    def settle_crash(self) -> list[str]:
        """Void the tries that a crash left in flight, and return what to tell the user."""
        launches = list(self._ledger.progress.judging.in_flight.values())
        for launch in launches:
            self.enter(launch, self.lost(launch, Void("runner_died", "the runner died")))
        return [
            f"An earlier run died during the judge {each.outcome} of {each.job}. It is charged at least its cap."
            for each in launches
        ]
