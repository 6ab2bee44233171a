"""A study's protocols, against its suites."""

import os
from dataclasses import dataclass

from twoarm.findings import Finding
from twoarm.ledger.sealed import read_seal, sealed_versions
from twoarm.plans.digest import digest
from twoarm.results.choice import suite_ids
from twoarm.study.document import Document
from twoarm.study.load import Study
from twoarm.study.location import SUFFIXES
from twoarm.study.protocols import Protocol, Protocols, whole_digest


@dataclass(frozen=True)
class Listed:
    """There are no protocols if the file has findings."""

    protocols: tuple[Protocol, ...] = ()
    findings: tuple[Finding, ...] = ()


def listed_protocols(study: Study, *, against_declarations: bool = False) -> Listed:
    if not any(os.path.lexists(f"{study.location.folder}/protocols{suffix}") for suffix in SUFFIXES):
        return Listed()

    def check(document: Document) -> None:
        _check_names(document, study)
        if against_declarations:
            _check_digests(document, study)

    loaded = study.declaration("protocols", Protocols, check)
    return Listed(loaded.value.protocols if loaded.value else (), loaded.findings)


def _check_names(document: Document, study: Study) -> None:
    document.once_each("invalid_protocols", document.texts("protocols", key="id"), "protocol")
    document.once_each("invalid_protocols", document.texts("protocols", key="suite"), "suite")
    suites = suite_ids(study)
    for place, suite in document.texts("protocols", key="suite"):
        if suite not in suites:
            document.unknown("unknown_suite", place, f"There is no suite '{suite}'.", suite, suites)


def _check_digests(document: Document, study: Study) -> None:
    for entry in document.entries("protocols"):
        place, suite = (*entry, "registration_digest"), document.text(*entry, "suite")
        if not (listed := whole_digest(document.text(*place) or "")) or suite is None:
            continue
        if suite in study.suite_ids:
            if study.suite(suite).value is None:
                continue
            block = study.suite(suite).written.get("registration")
            actual = block and digest(block)
        elif versions := sealed_versions(study.location, suite):
            actual = read_seal(study.location, suite, versions[-1])[1].registration_digest
        else:
            continue
        if listed != actual:
            has = f"the registration {actual}" if actual else "no registration"
            message = f"The suite '{suite}' has {has}, not this one. Undo the change to it, or correct the protocol."
            document.fault("protocol_mismatch", place, message)
