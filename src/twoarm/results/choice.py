"""Which version of a suite a command means."""

from twoarm.findings import Finding, Refused, listing, suggestion
from twoarm.ledger.sealed import sealed_versions
from twoarm.study.load import Study


def suite_ids(study: Study) -> list[str]:
    """Those that are declared, and those that only a seal is left of."""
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
