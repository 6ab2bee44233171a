"""A whole study: every suite, the state of each protocol, and all that was spent."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from twoarm.ledger.spent import Spent, spent_by
from twoarm.money import to_micro
from twoarm.results.pilot import Pilot
from twoarm.results.protocols import listed_protocols
from twoarm.results.suites import Summary, Unreadable, read_all
from twoarm.results.trial import Trial
from twoarm.study.load import Study
from twoarm.study.protocols import Protocol


class Overview:
    """`suites` are by id. `protocols` are by their suite's, in the order of their file, and so are `states`."""

    def __init__(self, study: Study) -> None:
        self._location, listed = study.location, listed_protocols(study)
        self.suites: dict[str, Summary | Unreadable] = {
            each.plan.suite if isinstance(each, Trial | Pilot) else each.suite: each for each in read_all(study)
        }
        self.protocol_findings = listed.findings
        self.protocols = {each.suite: each.id for each in listed.protocols}
        self.states = {each.suite: _state_of(each, self.suites[each.suite]) for each in listed.protocols}

    @cached_property
    def spent(self) -> list[Spent]:
        """By suite and version, even of suites that are no longer declared."""
        names = sorted(path.name for path in self._location.runs.glob("*/"))
        found = _summed(each for name in names for each in spent_by(self._location, name))
        return [each for each in map(self._as_summarised, found) if each.charged or each.in_flight or each.damaged]

    def _as_summarised(self, spent: Spent) -> Spent:
        """Only a declared suite has the caps at which another tool's records of unknown cost are charged."""
        pilot = self.suites.get(spent.suite)
        if isinstance(pilot, Pilot) and (pilot.plan.version, False) == (spent.version, spent.sealed):
            return replace(spent, charged=max(spent.charged, to_micro(pilot.account.spend.charged_usd)))
        return spent


def _summed(parts: Iterable[Spent]) -> list[Spent]:
    groups = defaultdict(list)
    for part in parts:
        groups[part.suite, part.version, part.sealed].append(part)
    return [
        Spent(*key, sum(p.charged for p in group), sum(p.in_flight for p in group), any(p.damaged for p in group))
        for key, group in sorted(groups.items())
    ]


def _state_of(protocol: Protocol, summary: Summary | Unreadable) -> str:
    """Its suite's status, unless that suite is not the trial that was planned."""
    if isinstance(summary, Unreadable):
        return "unreadable"
    if isinstance(summary, Trial) and summary.plan.registration_digest == protocol.registration_digest:
        return summary.status
    return "mismatch"
