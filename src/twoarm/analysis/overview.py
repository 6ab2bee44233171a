"""A whole study: every suite, the state of each protocol, and all that was spent."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from twoarm.analysis.pilot import Pilot
from twoarm.analysis.registered import Trial
from twoarm.analysis.suites import Summary, UnreadableSuite, read_all, suite_ids
from twoarm.core.digests import digest
from twoarm.core.documents import typed
from twoarm.core.errors import Finding, Refused
from twoarm.core.money import charge, to_micro
from twoarm.study.document import Document
from twoarm.study.load import Study
from twoarm.study.location import SUFFIXES, Location
from twoarm.study.protocols import Protocol, Protocols, whole_digest
from twoarm.trial.events import Amend, Judged, JudgeLaunch, Launch, Recorded, Voided
from twoarm.trial.ledger import Journal
from twoarm.trial.records import Record
from twoarm.trial.sealed import JOURNAL, read_seal, sealed_versions, version_folder
from twoarm.trial.storage import json_names, read_json


@dataclass(frozen=True)
class ListedProtocols:
    """The protocols in `protocols.yaml`, or else its findings."""

    protocols: tuple[Protocol, ...] = ()
    findings: tuple[Finding, ...] = ()


def listed_protocols(study: Study, *, against_declarations: bool = False) -> ListedProtocols:
    if not any(os.path.lexists(f"{study.location.folder}/protocols{suffix}") for suffix in SUFFIXES):
        return ListedProtocols()

    def check(document: Document) -> None:
        _check_names(document, study)
        if against_declarations:
            _check_digests(document, study)

    loaded = study.declaration("protocols", Protocols, check)
    return ListedProtocols(loaded.value.protocols if loaded.value else (), loaded.findings)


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


@dataclass(frozen=True)
class VersionCharge:
    """What one version of a suite was charged, in micro-dollars. If `damaged`, as far as it could be read."""

    suite: str
    version: int
    sealed: bool
    charged: int
    in_flight: int = 0
    damaged: bool = False


def spent_by(location: Location, suite_id: str) -> list[VersionCharge]:
    """All that a suite was charged. One version may have several entries, as when its methodology changed."""
    sealed = [_of_seal(location, suite_id, version) for version in sealed_versions(location, suite_id)]
    return [*_unsealed(location, suite_id), *sealed]


def withdrawn_tasks(study: Study) -> set[str]:
    """The tasks that any of a study's trials withdrew."""
    location = study.location
    sealed = ((name, version) for name in suite_ids(study) for version in sealed_versions(location, name))
    journals = filter(None, (_sealed_journal(location, *each) for each in sealed))
    return {
        entry.withdraw for each in journals for entry in each.entries if isinstance(entry, Amend) and entry.withdraw
    }


def _sealed_journal(location: Location, suite_id: str, version: int) -> Journal | None:
    try:
        seal, _ = read_seal(location, suite_id, version)
    except Refused:
        return None
    return Journal.read(version_folder(location, suite_id, version) / JOURNAL, JOURNAL, seal.digest)


def _of_seal(location: Location, suite_id: str, version: int) -> VersionCharge:
    if (journal := _sealed_journal(location, suite_id, version)) is None:
        return VersionCharge(suite_id, version, True, 0, damaged=True)
    return _of_journal(journal, suite_id, version, sealed=True)


def _unsealed(location: Location, suite_id: str) -> Iterator[VersionCharge]:
    folder, journalled = location.runs / suite_id, set[tuple[int, int, str]]()
    for path in sorted(folder.glob("journal-*")):
        if match := re.fullmatch(r"journal-m([0-9]{1,15})-v([0-9]{1,15})\.jsonl", path.name):
            versions = int(match[1]), int(match[2])
            journal = Journal.read(path, path.name, digest(versions))
            journalled |= {(*versions, entry.job) for entry in journal.entries if isinstance(entry, Launch)}
            yield _of_journal(journal, suite_id, versions[1], sealed=False)
    # Other tools write records, and no journal.
    for shelf in (folder, *folder.glob("earlier/*/")):
        for record in filter(None, (typed(read_json(shelf / name), Record) for name in json_names(shelf))):
            if (record.methodology, record.suite_version, record.id) not in journalled:
                charged = charge(record.cost_microusd, record.reported_microusd, record.charged_microusd or 0)
                yield VersionCharge(suite_id, record.suite_version, False, charged)


def _of_journal(journal: Journal, suite_id: str, version: int, *, sealed: bool) -> VersionCharge:
    charged, caps = 0, {}
    for entry in journal.entries:
        judge = entry.outcome if isinstance(entry, JudgeLaunch | Judged) else None
        if isinstance(entry, Launch | JudgeLaunch):
            caps[entry.job, judge] = entry.cap_microusd
        elif isinstance(entry, Recorded | Voided | Judged):
            charged += entry.charged_microusd
            caps.pop((entry.job, judge), None)
    return VersionCharge(suite_id, version, sealed, charged, sum(caps.values()), journal.damage is not None)


class Overview:
    """A study's `suites` by id, and by suite its `protocols` and their `states`, in the order of their file."""

    def __init__(self, study: Study) -> None:
        self._location, listed = study.location, listed_protocols(study)
        self.suites: dict[str, Summary | UnreadableSuite] = {
            each.plan.suite if isinstance(each, Trial | Pilot) else each.suite: each for each in read_all(study)
        }
        self.protocol_findings = listed.findings
        self.protocols = {each.suite: each.id for each in listed.protocols}
        self.states = {each.suite: _state_of(each, self.suites[each.suite]) for each in listed.protocols}

    @cached_property
    def spent(self) -> list[VersionCharge]:
        """The charges by suite and version, even of suites that are no longer declared."""
        names = sorted(path.name for path in self._location.runs.glob("*/"))
        sums = _summed(each for name in names for each in spent_by(self._location, name))
        rehearsals = self._location.for_rehearsals
        sums += _summed(
            replace(each, suite=f"the rehearsal of {each.suite}")
            for path in rehearsals.runs.glob("*/")
            for each in spent_by(rehearsals, path.name)
        )
        return [each for each in map(self._as_summarised, sums) if each.charged or each.in_flight or each.damaged]

    def _as_summarised(self, spent: VersionCharge) -> VersionCharge:
        """The charge as a pilot's summary has it: only that knows the caps for other tools' unknown costs."""
        pilot = self.suites.get(spent.suite)
        if isinstance(pilot, Pilot) and (pilot.plan.version, False) == (spent.version, spent.sealed):
            return replace(spent, charged=max(spent.charged, to_micro(pilot.account.spend.charged_usd)))
        return spent


def _summed(parts: Iterable[VersionCharge]) -> list[VersionCharge]:
    groups = defaultdict(list)
    for part in parts:
        groups[part.suite, part.version, part.sealed].append(part)
    return [
        VersionCharge(
            *key, sum(p.charged for p in group), sum(p.in_flight for p in group), any(p.damaged for p in group)
        )
        for key, group in sorted(groups.items())
    ]


def _state_of(protocol: Protocol, summary: Summary | UnreadableSuite) -> str:
    """Its suite's status, unless that suite is not the trial that was planned."""
    if isinstance(summary, UnreadableSuite):
        return "unreadable"
    if isinstance(summary, Trial) and summary.plan.registration_digest == protocol.registration_digest:
        return summary.status
    return "mismatch"
