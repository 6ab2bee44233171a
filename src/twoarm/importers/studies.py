"""A study's own results, so that one trial's arm can meet another's."""

import re
from pathlib import Path

from twoarm.findings import Finding, Refused, listing
from twoarm.importers.source import Source
from twoarm.results.suites import read_suite, unblinded
from twoarm.study.load import Study


def study_of(folder: Path) -> Study | None:
    """None unless the folder is a study's own, or its `runs/SUITE` or `runs/SUITE/vN`."""
    try:
        study = Study(folder)
    except Refused:
        return None
    return study if _suite_in(study, folder) or folder.resolve() in _tops(study) else None


def read_study(study: Study, folder: Path) -> Source:
    suite, version = _suite_in(study, folder) or (_only_suite(study, folder), None)
    results = unblinded(read_suite(study, suite, version))
    notes = [f"Read version {results.plan.version} of the suite '{suite}'."]
    return Source(str(folder), rows=list(results.observations.values()), notes=notes, exact_tasks=True)


def _tops(study: Study) -> tuple[Path, ...]:
    return study.location.root, study.location.folder, study.location.runs


def _suite_in(study: Study, folder: Path) -> tuple[str, int | None] | None:
    found = re.fullmatch(rf"{re.escape(str(study.location.runs))}/([^/]+)(?:/v([0-9]+))?", str(folder.resolve()))
    return (found[1], int(found[2]) if found[2] else None) if found else None


def _only_suite(study: Study, folder: Path) -> str:
    suites = sorted(path.name for path in study.location.runs.glob("*/"))
    if len(suites) == 1:
        return suites[0]
    runs = folder / study.location.runs.relative_to(folder.resolve())
    message = (
        f"More than one suite has run here. Name one of: {listing(runs / each for each in suites)}."
        if suites
        else "No suite of this study has run yet."
    )
    raise Refused(Finding("no_suite_named" if suites else "no_trials", message, str(folder)))
