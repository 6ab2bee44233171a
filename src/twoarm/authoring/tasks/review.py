"""What is doubtful about each task: its prompt's flags, and how a pilot fared on it."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from twoarm.analysis.suites import read_suite, unblinded
from twoarm.authoring.drafts import live_drafts, tasks_in_begun_trials
from twoarm.authoring.tasks.describe import is_model_written, rewrite_of
from twoarm.authoring.tasks.flags import Flag, awaits_review
from twoarm.study.load import Study
from twoarm.trial.records import Record
from twoarm.trial.unsealed import recorded_tasks


@dataclass(frozen=True)
class Reviewed:
    """A task's flags and jobs. `always_failed` are the tests that every job failed, as far as records name them.

    A `sealed` task is in a trial that has begun, which an edit would break.
    """

    id: str
    flags: list[Flag]
    model_written: bool
    sealed: bool
    jobs: int
    accepted: int
    always_failed: list[str]


@dataclass(frozen=True)
class Review:
    """What `review` answers. `suites` are those whose jobs were read."""

    suites: list[str]
    tasks: list[Reviewed]
    unsolved: list[str]
    trials: list[str]


def review(folder: Path, suite_id: str | None) -> Review:
    """Review every task. A trial's jobs are read only if it is named, and never while it is blinded."""
    study = Study(folder)
    pilots = [name for name, draft in live_drafts(study).items() if not draft.registration]
    suites = [suite_id] if suite_id else [name for name in pilots if recorded_tasks(study.location, name)]
    records: dict[str, list[Record]] = defaultdict(list)
    for name in suites:
        results = unblinded(read_suite(study, name))
        for job in results.observations:
            if results.ledger and (record := results.ledger.read(job)):
                records[record.task].append(record)
    root, sealed = study.location.root, tasks_in_begun_trials(study)
    trials = [name for name, draft in live_drafts(study).items() if draft.registration]
    tasks = [
        Reviewed(
            id=name,
            flags=awaits_review(root / task.file),
            model_written=is_model_written(rewrite_of(name, task, root)),
            sealed=name in sealed,
            jobs=len(records[name]),
            accepted=sum(record.outcome.completed for record in records[name]),
            always_failed=_always_failed(records[name]),
        )
        for name, task in study.chosen_tasks().items()
    ]
    return Review(suites, tasks, [task.id for task in tasks if task.jobs and not task.accepted], trials)


def _always_failed(records: list[Record]) -> list[str]:
    failed = [set(record.tests.failed) for record in records if record.tests]
    return sorted(set.intersection(*failed)) if failed else []
