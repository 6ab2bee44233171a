"""`verify`."""

import re
from dataclasses import replace

from twoarm.findings import Finding, Refused
from twoarm.ledger.sealed import sealed_versions
from twoarm.results.audit import Audit, audit
from twoarm.results.choice import newest_sealed
from twoarm.results.suites import not_sealed
from twoarm.study.load import Study


def verify(study: Study, suite_id: str, version: int | None, head: str | None) -> Audit:
    if head is not None:
        if not (found := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", head.strip().lower())):
            raise Refused(Finding("invalid_head", "--head is no digest. Give all of it: sha256: and 64 hex digits."))
        head = f"sha256:{found[1]}"
    if (chosen := newest_sealed(study, suite_id, version)) is None:
        raise not_sealed(suite_id)
    newest = audit(study.location, suite_id, chosen, head)
    # The summary vouches for the earlier versions too.
    earlier = sealed_versions(study.location, suite_id)[:-1] if version is None else []
    more = (finding for each in earlier for finding in audit(study.location, suite_id, each, None).findings)
    return replace(newest, findings=[*newest.findings, *more])
