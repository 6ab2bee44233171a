"""Counts of an arm's recorded jobs, so that the records themselves need not be kept."""

from collections import Counter
from dataclasses import dataclass, field

from twoarm.ledger.records import Record


@dataclass(frozen=True)
class Uptake:
    jobs: int
    used: int


@dataclass
class ArmTally:
    harness_versions: Counter[str] = field(default_factory=Counter)
    models: Counter[tuple[str, ...]] = field(default_factory=Counter)
    answered_by: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)
    sandboxes: Counter[str | None] = field(default_factory=Counter)
    uptake: Counter[bool] = field(default_factory=Counter)
    endings: Counter[str] = field(default_factory=Counter)

    def add(self, record: Record) -> None:
        if version := record.harness_version:
            self.harness_versions[version] += 1
        if answered_by := record.answered_by:
            self.answered_by.update(answered_by)
        elif record.models_reported:
            self.models[record.models_reported] += 1
        for warning in record.warnings:
            self.warnings[warning] += 1
        self.sandboxes[record.sandbox] += 1
        if record.uptake is not None:
            self.uptake[record.uptake] += 1
        for session in record.sessions:
            self.endings[str(session.ended)] += 1


def uptake_of(tallies: dict[str, ArmTally]) -> dict[str, Uptake]:
    return {arm: Uptake(tally.uptake.total(), tally.uptake[True]) for arm, tally in tallies.items() if tally.uptake}
