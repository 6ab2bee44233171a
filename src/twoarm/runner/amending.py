"""`skip` and `amend`: the changes to a trial's course that its owner may journal."""

from collections.abc import Iterator
from contextlib import contextmanager

from twoarm.findings import Finding, Refused, suggestion
from twoarm.ledger import unsealed
from twoarm.ledger.disk import sole_writer
from twoarm.ledger.ledger import Ledger
from twoarm.ledger.local import LocalFiles
from twoarm.ledger.sealed import open_trial
from twoarm.money import to_micro
from twoarm.plans.events import Amend, Skip
from twoarm.plans.plan import RegisteredPlan
from twoarm.runner.listener import Listener
from twoarm.runner.options import check_ceiling
from twoarm.runner.run import check_resumable, settle_crash
from twoarm.study.design import design_of
from twoarm.study.load import Study
from twoarm.study.location import Location


@contextmanager
def held(study: Study, suite_id: str, sealed_version: int | None) -> Iterator[Ledger]:
    """The ledger, with no runner beside it. What a crash left in flight stays so: its charge could end the trial."""
    with sole_writer(study.location.runs / suite_id):
        if sealed_version is None:
            design = design_of(study, suite_id)
            ledger = unsealed.open_unsealed(design, unsealed.run_records(design))
        else:
            ledger = open_trial(study.location, suite_id, sealed_version).ledger
        local = LocalFiles(study.location, suite_id, ledger.progress.plan.version)
        if sealed_version is not None and not ledger.progress.finished:
            check_resumable(ledger, local)
        ledger.recover()
        yield ledger


def skip(ledger: Ledger, location: Location, job_id: str, why: str, listener: Listener) -> None:
    progress, why = ledger.progress, _published(why)
    if job_id not in progress.position:
        raise Refused(Finding("unknown_job", f"There is no job '{job_id}'. {suggestion(job_id, progress.position)}"))
    # A skip that is refused in any case changes nothing, and no skip ends a trial by what a crash cost.
    if job_id in progress.in_flight or progress.judging.is_judging(job_id) or not progress.why_not_skip(job_id):
        local, pausing = LocalFiles(location, progress.plan.suite, progress.plan.version), progress.pausing
        settle_crash(ledger, local, listener, pause=isinstance(progress.plan, RegisteredPlan))
        if not progress.at_ceiling:
            ledger.set_pause(pausing)
    if reason := progress.why_not_skip(job_id):
        raise Refused(Finding("cannot_skip", f"{job_id} cannot be skipped: {reason}."))
    ledger.enter(Skip(job_id, why))


def amend(ledger: Ledger, why: str, ceiling_usd: float | None, task: str | None) -> None:
    check_ceiling(ceiling_usd)
    if task is not None and task not in (tasks := ledger.progress.plan.caps):
        raise Refused(Finding("unknown_task", f"The trial has no task '{task}'. {suggestion(task, tasks)}"))
    event = Amend(_published(why), None if ceiling_usd is None else to_micro(ceiling_usd), task)
    if breach := ledger.progress.breach(event):
        raise Refused(Finding(breach[0], f"{breach[1]}."))
    ledger.enter(event)


def _published(why: str) -> str:
    if not why.strip() or len(why) > 2000:
        raise Refused(Finding("invalid_reason", "--why is published with the result. Give 1 to 2,000 characters."))
    return why.encode(errors="replace").decode()
