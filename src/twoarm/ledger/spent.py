"""All that a suite was ever charged, under any version, with or without a seal."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from twoarm.documents import typed
from twoarm.findings import Refused
from twoarm.ledger.disk import json_names, read_json
from twoarm.ledger.journal import Journal
from twoarm.ledger.records import Record
from twoarm.ledger.sealed import JOURNAL, read_seal, sealed_versions, version_folder
from twoarm.money import charge
from twoarm.plans.digest import digest
from twoarm.plans.events import Judged, JudgeLaunch, Launch, Recorded, Voided
from twoarm.study.location import Location


@dataclass(frozen=True)
class Spent:
    """In micro-dollars. What is `damaged` was counted as far as it could be read."""

    suite: str
    version: int
    sealed: bool
    charged: int
    in_flight: int = 0
    damaged: bool = False


def spent_by(location: Location, suite_id: str) -> list[Spent]:
    """One version may have several entries, as when its methodology changed."""
    sealed = [_of_seal(location, suite_id, version) for version in sealed_versions(location, suite_id)]
    return [*_unsealed(location, suite_id), *sealed]


def _of_seal(location: Location, suite_id: str, version: int) -> Spent:
    try:
        seal, _ = read_seal(location, suite_id, version)
    except Refused:
        return Spent(suite_id, version, True, 0, damaged=True)
    journal = Journal.read(version_folder(location, suite_id, version) / JOURNAL, JOURNAL, seal.digest)
    return _of_journal(journal, suite_id, version, sealed=True)


def _unsealed(location: Location, suite_id: str) -> Iterator[Spent]:
    folder, journalled = location.runs / suite_id, set[tuple[int, int, str]]()
    for path in sorted(folder.glob("journal-*")):
        if found := re.fullmatch(r"journal-m([0-9]{1,15})-v([0-9]{1,15})\.jsonl", path.name):
            versions = int(found[1]), int(found[2])
            journal = Journal.read(path, path.name, digest(versions))
            journalled |= {(*versions, entry.job) for entry in journal.entries if isinstance(entry, Launch)}
            yield _of_journal(journal, suite_id, versions[1], sealed=False)
    # Other tools write records, and no journal.
    for shelf in (folder, *folder.glob("earlier/*/")):
        for record in filter(None, (typed(read_json(shelf / name), Record) for name in json_names(shelf))):
            if (record.methodology, record.suite_version, record.id) not in journalled:
                charged = charge(record.cost_microusd, record.reported_microusd, record.charged_microusd or 0)
                yield Spent(suite_id, record.suite_version, False, charged)


def _of_journal(journal: Journal, suite_id: str, version: int, *, sealed: bool) -> Spent:
    charged, caps = 0, {}
    for entry in journal.entries:
        judge = entry.outcome if isinstance(entry, JudgeLaunch | Judged) else None
        if isinstance(entry, Launch | JudgeLaunch):
            caps[entry.job, judge] = entry.cap_microusd
        elif isinstance(entry, Recorded | Voided | Judged):
            charged += entry.charged_microusd
            caps.pop((entry.job, judge), None)
    return Spent(suite_id, version, sealed, charged, sum(caps.values()), journal.damage is not None)
