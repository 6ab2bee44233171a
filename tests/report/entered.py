"""Trials whose results are entered straight into the ledger, for designs that would take too long to run."""

from support.studies import Study

from twoarm.analysis.registered import due_look
from twoarm.core.money import charge
from twoarm.study.location import locate
from twoarm.trial.events import Voided
from twoarm.trial.records import JobOutcome, Record, SessionRecord
from twoarm.trial.sealed import open_trial


def planned(top, **settings):
    """With no references and, unless it is given an agent, the fake executor: sealing and running are quick."""
    study = Study(top, **settings)
    study.fake = "agent" not in settings
    del study.task["reference"]
    return study


def enter(study, result_of, jobs=None, voids=None):
    """`result_of(job)` gives whether it was accepted and its cost in dollars, or None for a cost that is unknown.

    `voids` has the dollars that some jobs spend on a void attempt first.
    """
    voids = dict(voids or {})
    ledger = open_trial(locate(study.folder), "main", study.suite["version"]).ledger
    while not ledger.progress.finished and len(ledger.progress.recorded) != jobs:
        if ledger.progress.look_is_due:
            ledger.enter(due_look(locate(study.folder), "main", study.suite["version"]))
            continue
        job = ledger.progress.next_job()
        launch, (accepted, usd) = ledger.launch(job), result_of(job)
        if spent := round(voids.pop(job.id, 0) * 1e6):
            ledger.enter(Voided(job.id, launch.attempt, "agent_void", "It gave up.", True, spent, spent))
            continue
        cost = None if usd is None else round(usd * 1e6)
        ledger.record(record_of(job, accepted, cost, charge(cost, 0, launch.cap_microusd), study.suite["version"]))
    return study


def record_of(job, accepted, cost, charged, version=1):
    return Record(
        schema="economics-run/v1",
        id=job.id,
        task=job.task,
        variant=job.variant,
        repetition=job.repetition,
        stratum=job.stratum,
        methodology=1,
        suite_version=version,
        sandbox="bubblewrap",
        sessions=(SessionRecord(ended="success", duration_ms=1000, reported_cost_microusd=cost),),
        outcome=JobOutcome(accepted),
        charged_microusd=charged,
    )
