"""A sealed trial's checked records, reduced to what the analysis needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from twoarm.findings import Json
from twoarm.ledger import records
from twoarm.ledger.journal import Journal
from twoarm.ledger.records import Values
from twoarm.ledger.sealed import open_trial
from twoarm.plans.order import job_id
from twoarm.plans.seal import Seal
from twoarm.plans.stopping import Progress
from twoarm.results.comparison import TaskValues, comparison
from twoarm.results.rows import Row
from twoarm.study.location import Location
from twoarm.study.outcomes import Outcome


@dataclass
class ArmTally:
    """Counts of an arm's recorded jobs."""

    harness_versions: Counter[str] = field(default_factory=Counter)
    models: Counter[tuple[str, ...]] = field(default_factory=Counter)
    answered_by: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)
    sandboxes: Counter[str] = field(default_factory=Counter)
    uptake: Counter[bool] = field(default_factory=Counter)
    endings: Counter[str] = field(default_factory=Counter)

    def add(self, record: Json) -> None:
        if version := record["harness"]["version"]:
            self.harness_versions[version] += 1
        if answered_by := records.in_any_session(record, "answered_by"):
            self.answered_by.update(answered_by)
        elif record["models_reported"]:
            self.models[tuple(record["models_reported"])] += 1
        for warning in records.in_any_session(record, "warnings"):
            self.warnings[warning] += 1
        self.sandboxes[record["sandbox"]] += 1
        if record["uptake"] is not None:
            self.uptake[record["uptake"]] += 1
        for session in record["sessions"]:
            self.endings[session["ended"]] += 1


@dataclass(frozen=True)
class TrialData:
    """`values` are each recorded job's outcomes. Nothing here is blinded: ask `progress.finished` before showing it."""

    seal: Seal
    progress: Progress
    journal: Journal
    values: dict[str, Values]
    tallies: dict[str, ArmTally]

    @cached_property
    def pairs(self) -> dict[str, list[tuple[Values, Values]]]:
        """Each task's complete pairs, the control first."""
        return self.pairs_of(self.values)

    def pairs_of(self, values: Mapping[str, Values]) -> dict[str, list[tuple[Values, Values]]]:
        pairs = defaultdict(list)
        control, treatment = self.seal.arms
        for job in self.seal.order:
            if job.variant == control and job.id in values:
                partner = values.get(job_id(job.task, treatment, job.repetition))
                if partner is not None:
                    pairs[job.task].append((values[job.id], partner))
        return dict(sorted(pairs.items()))

    @property
    def rows(self) -> list[Row]:
        jobs = (job for job in self.seal.order if job.id in self.values)
        return [Row(job.task, job.variant, job.repetition, job.stratum, self.values[job.id]) for job in jobs]

    def compared(self, outcome: Outcome, tasks: Iterable[list[tuple[Values, Values]]], *, tested: bool = False) -> Json:
        every = list(tasks)
        usable = [usable_values(pairs, outcome.id) for pairs in every]
        left_out = sum(map(len, every)) - sum(len(control) for control, _ in usable)
        found = comparison(outcome, usable, self.seal.alpha, self.seal.settings, tested=tested)
        return found | {"pairs_left_out": left_out}


def usable_values(pairs: Iterable[tuple[Values, Values]], outcome_id: str) -> TaskValues:
    """A pair counts only if both of its jobs have the value."""
    both = [(control.get(outcome_id), treatment.get(outcome_id)) for control, treatment in pairs]
    known = [(first, second) for first, second in both if first is not None and second is not None]
    return [first for first, _ in known], [second for _, second in known]


def read_trial(location: Location, suite_id: str, version: int) -> TrialData:
    values: dict[str, Values] = {}
    tallies: dict[str, ArmTally] = defaultdict(ArmTally)

    def take(record: Json, outcomes: Values) -> None:
        values[record["id"]] = outcomes
        tallies[record["variant"]].add(record)

    trial = open_trial(location, suite_id, version, take)
    by_arm = {arm: tallies[arm] for arm in trial.seal.arms}
    return TrialData(trial.seal, trial.ledger.progress, trial.ledger.journal, values, by_arm)
