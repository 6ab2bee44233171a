"""The one verdict, and whether it would survive the worst reading of what was lost."""

from dataclasses import replace
from typing import Literal

from msgspec import Struct, structs

from twoarm.results.comparison import Comparison, Tested
from twoarm.results.evidence import Evidence
from twoarm.results.observations import TaskJobs

Verdict = Literal["favourable", "unfavourable", "inconclusive"]


class Sensitivity(Struct, frozen=True):
    jobs: int
    difference: float | None
    p_value: float | None
    verdict: Verdict
    survives: bool


class Primary(Tested, frozen=True):
    """A result `about` these tasks alone has, beside it, the interval that tasks like them would have."""

    verdict: Verdict
    sensitivity: Sensitivity | None
    about: str
    look: int
    similar_tasks_interval: tuple[float, float] | None


def verdict_of(found: Comparison) -> Verdict:
    """Every method's interval leaves out zero only when its test rejects."""
    if found.interval is None or found.interval[0] <= 0 <= found.interval[1]:
        return "inconclusive"
    return "favourable" if (found.interval[0] > 0) == (found.better == "higher") else "unfavourable"


def primary_of(evidence: Evidence) -> Primary:
    found, method, wider = _tested(evidence, evidence.tasks), evidence.plan.method, None
    if method.about == "these_tasks":
        compare = replace(evidence.compare, method=replace(method, about="similar_tasks"))
        wider = compare.described(evidence.plan.primary, evidence.tasks).interval
    verdict = verdict_of(found)
    return Primary(
        **structs.asdict(found),
        verdict=verdict,
        sensitivity=_sensitivity(evidence, verdict),
        about=method.about,
        look=evidence.look,
        similar_tasks_interval=wider,
    )


def _tested(evidence: Evidence, tasks: list[TaskJobs]) -> Tested:
    """Its p-value allows for the other treatments and looks."""
    found = evidence.compare.tested(evidence.plan.primary, tasks)
    if found.p_value is None:
        return found
    return structs.replace(found, p_value=evidence.plan.boundary.p_value(found.p_value, evidence.look))


def _sensitivity(evidence: Evidence, verdict: Verdict) -> Sensitivity | None:
    outcome = evidence.plan.primary
    if verdict == "inconclusive":
        return None
    if outcome.binary and (jobs := len(evidence.doubtful)):
        supposed = evidence.doubts_against(evidence.contrast[verdict == "favourable"])
    elif outcome.id == "spend" and (jobs := evidence.unknown_costs):
        # The jobs that leave no cost are often the costliest: those that were killed.
        supposed = evidence.costs_against(evidence.contrast, evidence.observations)
    else:
        return None
    found = _tested(evidence, evidence.paired(supposed))
    return Sensitivity(jobs, found.difference, found.p_value, verdict_of(found), verdict_of(found) == verdict)
