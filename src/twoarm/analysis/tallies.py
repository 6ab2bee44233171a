"""Counts of an arm's recorded jobs, so that the records themselves need not be kept."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from twoarm.core.errors import counted, listing
from twoarm.trial.records import Record

# Why the gateway refuses a request. The cap and a model with no price end the session, and are told as that.
_REFUSALS = {
    "other_path": "for a path that it does not carry",
    "wrong_key": "with a wrong key",
    "unreadable": "that it could not read",
    "too_large": "too large",
    "provider_tool": "for a search or fetch at the provider",
}


def refused_requests(record: Record) -> Counter[str]:
    """A job's requests that the gateway refused, by their cause in words."""
    refused = sum((Counter(session.refused_requests) for session in record.sessions), Counter[str]())
    return Counter({words: refused[cause] for cause, words in _REFUSALS.items() if refused[cause]})


def refusal_sentence(refused: Counter[str], whose: str = "") -> str:
    causes = listing(f"{number:,} {words}" for words, number in sorted(refused.items()))
    return f"The gateway refused {counted(refused.total(), 'request')}{whose and f' of {whose}'}: {causes}."


@dataclass(frozen=True)
class Uptake:
    jobs: int
    used: int


@dataclass(frozen=True)
class Surroundings:
    """What happened around the agent, for the arms that have any. `prepare_s` is the mean over tasks."""

    prepare_s: dict[str, float]
    blocked_hosts: dict[str, dict[str, int]]
    rewards_missing: dict[str, int]


@dataclass
class ArmTally:
    harness_versions: Counter[str] = field(default_factory=Counter)
    models: Counter[tuple[str, ...]] = field(default_factory=Counter)
    answered_by: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)
    sandboxes: Counter[str | None] = field(default_factory=Counter)
    uptake: Counter[bool] = field(default_factory=Counter)
    endings: Counter[str] = field(default_factory=Counter)
    revisions: Counter[int] = field(default_factory=Counter)
    blocked_hosts: Counter[str] = field(default_factory=Counter)
    refused_requests: Counter[str] = field(default_factory=Counter)
    prepare_ms: dict[str, int] = field(default_factory=dict)
    rewards_missing: int = 0
    exit_code_only: int = 0
    open_network: int = 0
    job_rules: Counter[int | None] = field(default_factory=Counter)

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
        self.open_network += record.had_open_network
        self.job_rules[record.job_rules] += 1
        if record.uptake is not None:
            self.uptake[record.uptake] += 1
        self.revisions[record.harness.revision if record.harness else 0] += 1
        if record.blocked_hosts:
            self.blocked_hosts.update(record.blocked_hosts)
        if any(session.refused_requests for session in record.sessions):
            self.refused_requests.update(refused_requests(record))
        if record.prepare_ms is not None:
            self.prepare_ms[record.task] = record.prepare_ms
        self.rewards_missing += bool(record.reward_missing)
        self.exit_code_only += record.outcome.exit_code_only
        for session in record.sessions:
            self.endings[str(session.ended)] += 1


class Tallies(dict[str, ArmTally]):
    """Each arm's tally. `answers` has each job's arm and the models that answered it, in the records' order."""

    def __init__(self) -> None:
        self.answers: list[tuple[str, list[str]]] = []

    def __missing__(self, arm: str) -> ArmTally:
        return self.setdefault(arm, ArmTally())

    def add(self, record: Record) -> None:
        self[record.variant].add(record)
        if models := record.answered_by:
            self.answers.append((record.variant, models))

    def in_order(self, arms: Iterable[str]) -> Self:
        for arm in arms:
            self[arm] = self.pop(arm, ArmTally())
        return self


def surroundings_of(tallies: dict[str, ArmTally]) -> Surroundings:
    return Surroundings(
        {arm: round(fmean(each.prepare_ms.values()) / 1000, 3) for arm, each in tallies.items() if each.prepare_ms},
        {arm: dict(sorted(each.blocked_hosts.items())) for arm, each in tallies.items() if each.blocked_hosts},
        {arm: each.rewards_missing for arm, each in tallies.items() if each.rewards_missing},
    )


def uptake_of(tallies: dict[str, ArmTally]) -> dict[str, Uptake]:
    return {arm: Uptake(tally.uptake.total(), tally.uptake[True]) for arm, tally in tallies.items() if tally.uptake}
