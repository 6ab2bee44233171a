"""Which jobs a name on the command line means."""

from collections.abc import Iterable, Sequence

from twoarm.findings import Finding, Refused, listing, suggestion
from twoarm.ledger.sealed import read_seal
from twoarm.plans.order import Job
from twoarm.plans.plan import plan_of
from twoarm.results.choice import version_to_read
from twoarm.study.design import design_of
from twoarm.study.load import Study


def jobs_named(name: str, order: Sequence[Job]) -> list[Job]:
    """One task's jobs, or some of them. Each part of `task--arm--r1` may be cut short, and later ones left out."""
    jobs = list(order)
    for place, begun in enumerate(name.split("--", 2)):
        parts = [job.id.split("--")[place] for job in jobs]
        meant = _begun_by(begun, parts)
        jobs = [job for job, part in zip(jobs, parts, strict=True) if part in meant]
    tasks = sorted({job.task for job in jobs})
    if len(tasks) > 1:
        raise Refused(Finding("ambiguous_name", f"'{name}' could be {listing(tasks)}. Type more of it."))
    if not tasks:
        known = {each for job in order for each in (job.id, job.task)}
        raise Refused(Finding("unknown_job", f"There is no job or task '{name}'. {suggestion(name, known)}"))
    return jobs


def _begun_by(begun: str, names: Iterable[str]) -> set[str]:
    """A whole name wins over those that it begins, so that `r1` is not also `r10`."""
    fitting = {name for name in names if f"{name}-".casefold().startswith(begun.casefold())}
    return {begun} & fitting or {name for name in fitting if name.casefold() == begun.casefold()} or fitting


def planned_order(study: Study, suite_id: str, version: int | None) -> Sequence[Job]:
    sealed = version_to_read(study, suite_id, version)
    return (read_seal(study.location, suite_id, sealed)[1] if sealed else plan_of(design_of(study, suite_id))).order


def completions(begun: str, order: Sequence[Job], *, jobs: bool) -> list[str]:
    """Tasks first. With `jobs`, a task's jobs are offered once no other task fits."""
    tasks = sorted({job.task for job in order if job.task.startswith(begun)})
    if not jobs or len(tasks) > 1:
        return tasks
    return tasks + sorted(job.id for job in order if job.id.startswith(begun))
