"""Any suite's summary."""

from twoarm.findings import Finding, Json, Refused, refuse_any
from twoarm.results.choice import suite_ids, version_to_read
from twoarm.results.context import context_summary
from twoarm.results.registered import SCHEMA, sealed_summary, unsealed_summary
from twoarm.results.trial_data import read_trial
from twoarm.results.unregistered import live_summary
from twoarm.study.design import design_of
from twoarm.study.load import Study


def summary_of(study: Study, suite_id: str, version: int | None = None, ceiling_microusd: int | None = None) -> Json:
    """`ceiling_microusd` is that of a run of a suite with no registration."""
    if (sealed := version_to_read(study, suite_id, version)) is not None:
        return sealed_summary(study, read_trial(study.location, suite_id, sealed))
    refuse_any(study.suite_findings(suite_id))
    suite = study.suite(suite_id).sound()
    if suite.kind == "context":
        return context_summary(study, suite_id)
    design = design_of(study, suite_id)
    return (
        unsealed_summary(design, suite.registration) if suite.registration else live_summary(design, ceiling_microusd)
    )


def all_summaries(study: Study) -> list[Json]:
    """A suite that cannot be summarised stands as its findings, unless none can."""
    summaries: list[Json] = []
    findings: list[Finding] = []
    for suite_id in suite_ids(study):
        try:
            summaries.append(summary_of(study, suite_id))
        except Refused as refused:
            findings += refused.findings
            summaries.append({"schema": SCHEMA, "suite": suite_id, "findings": [f.as_json() for f in refused.findings]})
    if all("findings" in summary for summary in summaries):
        refuse_any(findings)
    return summaries
