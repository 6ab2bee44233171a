"""Any version of any suite, read into what may be shown of it."""

from dataclasses import dataclass

from twoarm.analysis.pilot import Context, Pilot, context_of
from twoarm.analysis.registered import Blinded, Results, sealed_trial, unsealed_trial
from twoarm.core.errors import Finding, Refused, listing, refuse_any, suggestion
from twoarm.study.load import Study
from twoarm.study.resolved import resolved_suite
from twoarm.trial.cost_projection import paused_words
from twoarm.trial.plan import registered_plan
from twoarm.trial.sealed import sealed_versions

Summary = Blinded | Results | Pilot | Context


@dataclass(frozen=True)
class UnreadableSuite:
    suite: str
    findings: tuple[Finding, ...]


def suite_ids(study: Study) -> list[str]:
    """The suites that are declared, and those that only a seal is left of."""
    folders = (path.name for path in study.location.runs.glob("*/"))
    return sorted({*study.suite_ids, *(name for name in folders if sealed_versions(study.location, name))})


def newest_sealed(study: Study, suite_id: str, asked: int | None) -> int | None:
    versions = sealed_versions(study.location, suite_id)
    if not versions and suite_id not in study.suite_ids:
        message = f"There is no suite '{suite_id}'. {suggestion(suite_id, suite_ids(study))}"
        raise Refused(Finding("unknown_suite", message))
    if asked is not None and asked not in versions:
        message = f"'{suite_id}' has no sealed version {asked}. Sealed: {listing(versions) or 'none'}."
        raise Refused(Finding("unknown_version", message))
    return max(versions, default=None) if asked is None else asked


def version_to_read(study: Study, suite_id: str, asked: int | None) -> int | None:
    """A sealed version; or None for the suite as declared, where that is newer than any seal."""
    version = newest_sealed(study, suite_id, asked)
    if asked is None and version is not None and suite_id in study.suite_ids:
        declared = study.suite(suite_id).value
        if declared and declared.version > version and not study.suite_findings(suite_id):
            return None
    return version


def read_suite(study: Study, suite_id: str, version: int | None = None, ceiling: int | None = None) -> Summary:
    """Read a suite of any kind. `ceiling` is that of a pilot's run, in micro-dollars."""
    if (sealed := version_to_read(study, suite_id, version)) is not None:
        return sealed_trial(study, suite_id, sealed)
    refuse_any(study.suite_findings(suite_id))
    if study.suite(suite_id).sound().kind == "context":
        return context_of(study, suite_id)
    resolved = resolved_suite(study, suite_id)
    if registration := resolved.suite.registration:
        return unsealed_trial(resolved, registered_plan(resolved, registration))
    return Pilot(resolved, ceiling)


def read_all(study: Study) -> list[Summary | UnreadableSuite]:
    """Read every suite. One that cannot be read stands as its findings, unless none can."""
    suites: list[Summary | UnreadableSuite] = []
    for suite_id in suite_ids(study):
        try:
            suites.append(read_suite(study, suite_id))
        except Refused as refused:
            suites.append(UnreadableSuite(suite_id, refused.findings))
    if len(unreadable := [each for each in suites if isinstance(each, UnreadableSuite)]) == len(suites):
        refuse_any(finding for each in unreadable for finding in each.findings)
    return suites


def unblinded(summary: Summary) -> Results | Pilot:
    """The summary, if its jobs' outcomes may be shown; or else Refused."""
    if isinstance(summary, Context):
        message = f"'{summary.suite}' is a context suite, which is not run. See `twoarm summary {summary.suite}`."
        raise Refused(Finding("not_live", message))
    if not isinstance(summary, Blinded):
        return summary
    if summary.seal is None:
        raise not_sealed(summary.plan.suite)
    suite_id, progress = summary.plan.suite, summary.progress
    resume = f"Finish it: twoarm run {suite_id}{' --pause-at-ceiling' * progress.pausing}"
    remedy = paused_words(progress) if progress.paused else resume
    raise Refused(Finding("blinded", f"'{suite_id}' is blinded until its stopping rule is met. {remedy}"))


def conclusions(summary: Summary, treatment: str | None) -> list[str]:
    """A treatment's verdict and decision, as far as it has them. Of several treatments, one must be named."""
    known = () if isinstance(summary, Context) else summary.plan.treatments
    if treatment is None and known[1:]:
        message = f"The suite has several treatments. Name one with --treatment: {listing(known)}."
        raise Refused(Finding("no_treatment_named", message))
    if treatment is not None and treatment not in known:
        message = f"The suite has no treatment '{treatment}'. {suggestion(treatment, known)}"
        raise Refused(Finding("unknown_treatment", message))
    return summary.contrasts[known.index(treatment or known[0])].conclusions if isinstance(summary, Results) else []


def not_sealed(suite_id: str) -> Refused:
    return Refused(Finding("not_sealed", f"'{suite_id}' has no seal, and so no results. See `twoarm register --help`."))
