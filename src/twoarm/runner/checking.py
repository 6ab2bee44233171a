"""`check` and the dry run: what a study declares, with nothing run."""

from dataclasses import dataclass, replace

from twoarm.analysis.overview import listed_protocols
from twoarm.core.digests import digest
from twoarm.core.errors import Finding, refuse_any
from twoarm.study.load import Study
from twoarm.study.resolved import resolved_suite
from twoarm.trial.order import Job
from twoarm.trial.plan import RegisteredPlan, plan_of
from twoarm.trial.sealed import read_seal, remedy_for_change, sealed_versions


@dataclass(frozen=True)
class CheckedSuite:
    id: str
    registration_digest: str | None


@dataclass(frozen=True)
class Checked:
    findings: tuple[Finding, ...]
    suites: list[CheckedSuite]
    tasks: int


@dataclass(frozen=True)
class Order:
    """What the dry run answers. If there is a seal, `sealed_order` says whether this is the sealed plan."""

    registration_digest: str | None
    jobs: list[Job]
    sealed_order: bool | None = None
    warnings: tuple[str, ...] = ()


def check(study: Study) -> Checked:
    refuse_any([*study.all_findings(), *listed_protocols(study, against_declarations=True).findings])
    # What a sandbox cannot enforce shows only once a suite is joined with its tasks.
    for name in study.suite_ids:
        if study.suite(name).sound().kind == "live":
            resolved_suite(study, name)
    blocks = {name: study.suite(name).written.get("registration") for name in study.suite_ids}
    return Checked(
        (), [CheckedSuite(name, each and digest(each)) for name, each in blocks.items()], len(study.task_ids)
    )


def plan(study: Study, suite_id: str) -> Order:
    planned = plan_of(resolved_suite(study, suite_id))
    order = Order(planned.registration_digest if isinstance(planned, RegisteredPlan) else None, list(planned.order))
    if planned.version not in sealed_versions(study.location, suite_id):
        return order
    sealed = read_seal(study.location, suite_id, planned.version)[1]
    if (sealed.registration_digest, sealed.order) == (order.registration_digest, order.jobs):
        return replace(order, sealed_order=True)
    remedy = remedy_for_change(study.location, suite_id, planned.version)
    message = (
        f"This is not the plan that was sealed: the suite has changed since, and `run` would refuse it. The seal of "
        f"version {planned.version} has the registration {sealed.registration_digest}. {remedy}"
    )
    return replace(order, sealed_order=False, warnings=(message,))
