"""A suite's results as rows, once they may be seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from twoarm.findings import Finding, Json, Refused
from twoarm.plans.seal import job_caps
from twoarm.results.choice import version_to_read
from twoarm.results.deviations import caveats
from twoarm.results.rows import Row
from twoarm.results.trial_data import read_trial
from twoarm.results.unregistered import current_records, live_caveats, live_rows
from twoarm.study.design import design_of
from twoarm.study.load import Study


@dataclass(frozen=True)
class SuiteResults:
    """`caps` has each task's cap for a whole job, in micro-dollars."""

    control: str
    treatment: str
    rows: Sequence[Row]
    caveats: Sequence[Json]
    caps: Mapping[str, int]


def blinded(suite_id: str) -> Refused:
    message = f"'{suite_id}' is blinded until its stopping rule is met. Finish it: twoarm run {suite_id}"
    return Refused(Finding("blinded", message))


def not_sealed(suite_id: str) -> Refused:
    return Refused(Finding("not_sealed", f"'{suite_id}' has no seal, and so no results. See `twoarm register --help`."))


def suite_results(folder: Path, suite_id: str, version: int | None = None) -> SuiteResults:
    study = Study(folder)
    if (sealed := version_to_read(study, suite_id, version)) is not None:
        data = read_trial(study.location, suite_id, sealed)
        if not data.progress.finished:
            raise blinded(suite_id)
        return SuiteResults(*data.seal.arms, data.rows, caveats(data), data.progress.caps)
    design = design_of(study, suite_id)
    if design.suite.registration:
        raise not_sealed(suite_id)
    arms, current = (design.control.id, design.treatment.id), current_records(design)
    return SuiteResults(*arms, live_rows(design, current), live_caveats(design, current), job_caps(design))
