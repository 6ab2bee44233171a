"""A live suite with no registration: medians over valid pairs, and no verdict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from twoarm.findings import counted
from twoarm.ledger.ledger import Ledger
from twoarm.ledger.records import Record
from twoarm.ledger.unsealed import is_current, open_unsealed, pilot_isolation, run_records
from twoarm.plans.freshness import by_input, configuration_digests, freshness_digest
from twoarm.plans.inputs import file_digests
from twoarm.plans.order import Block, Contrast, job_id
from twoarm.plans.plan import Plan
from twoarm.results.caveats import outcome_caveats, run_caveats
from twoarm.results.deviations import job_deviations
from twoarm.results.observations import Observation, TaskJobs, by_task
from twoarm.results.standing import Account, Note, account_of
from twoarm.results.tallies import Surroundings, Tallies, Uptake, surroundings_of, uptake_of
from twoarm.results.trial import EarlierVersion, earlier_versions
from twoarm.study.design import Arm, Design
from twoarm.study.reach import Isolation

STATUSES = (
    *("valid", "missing", "excluded", "incomparable"),
    *("both_failed", "control_failed", "treatment_failed", "usage_unavailable"),
)
_FAILURES = {(False, False): "both_failed", (False, True): "control_failed", (True, False): "treatment_failed"}


@dataclass(frozen=True)
class Metric:
    value: float | None
    n: int
    interval: tuple[float, float] | None = None
    level: float | None = None


@dataclass(frozen=True)
class PairStatus:
    task: str
    repetition: int
    status: str


@dataclass(frozen=True)
class Accepted:
    jobs: int
    accepted: int


@dataclass(frozen=True)
class PilotContrast:
    treatment: str
    pairs: dict[str, int]
    not_valid: list[PairStatus]
    metrics: dict[str, Metric]


def freshness(found: Collection[object], digests: Collection[str | None], digest_now: Callable[[], str]) -> str:
    """`digests` are those of the records, among all that were `found`, that are of the declared version."""
    if not digests:
        return "incompatible" if found else "no_evidence"
    return "current" if set(digests) == {digest_now()} else "stale"


class Pilot:
    """`ceiling` is that of the run that has just ended, in micro-dollars."""

    def __init__(self, design: Design, ceiling: int | None = None) -> None:
        self.design, self._found = design, run_records(design)
        self.ledger: Ledger = open_unsealed(design, self._found, ceiling)
        self.plan: Plan = self.ledger.progress.plan
        self.account: Account = account_of(self.ledger.progress)
        self.earlier_versions: list[EarlierVersion] = earlier_versions(
            design.location, self.plan.suite, self.plan.version
        )
        planned = (self._found[job.id] for job in self.plan.order if job.id in self._found)
        self._records = {each.id: each for each in planned if each.methodology == design.methodology.version}
        self._current = [each for each in self._records.values() if is_current(each, design)]
        self._excluded = {each.run for each in design.methodology.outliers.excluded}
        self.observations: Mapping[str, Observation] = {
            each.id: self._observation(each) for each in self._current if each.id not in self._excluded
        }
        self._tallies = Tallies().in_order(self.plan.arms)
        # Other tools digest a configuration, and name endings, in their own ways.
        self._own = [each for each in self._current if each.twoarm_version]
        for record in self._own:
            self._tallies.add(record)
        self.isolation: Isolation = pilot_isolation(design, self._found)
        self.deviations: list[Note] = job_deviations({arm.id: arm.model for arm in design.arms}, self._tallies)
        self.uptake: dict[str, Uptake] = uptake_of(self._tallies)
        self.surroundings: Surroundings = surroundings_of(self._tallies)

    def _observation(self, record: Record) -> Observation:
        category = self.design.tasks[record.task].declared.category
        judged = self.ledger.progress.judging.values.get(record.id, {})
        return Observation(record.task, record.variant, record.repetition, category, {**record.values, **judged})

    @cached_property
    def freshness(self) -> str:
        design, digests = self.design, [each.inputs_digest for each in self._current]
        return freshness(self._found, digests, lambda: freshness_digest(design.location, design.freshness_inputs))

    @property
    def accepted(self) -> dict[str, Accepted]:
        jobs = Counter((each.variant, each.outcome.completed) for each in self._current)
        return {arm: Accepted(jobs[arm, False] + jobs[arm, True], jobs[arm, True]) for arm in self.plan.arms}

    @cached_property
    def _configurations(self) -> list[str]:
        design = self.design
        files = file_digests(design.location, set(design.configuration_inputs))
        return configuration_digests(design, by_input(design, files))

    @cached_property
    def caveats(self) -> list[Note]:
        found = outcome_caveats(self._tallies) + run_caveats(self.ledger.progress, self.isolation, self._tallies)
        if outdated := sum(each.configuration_digest not in self._configurations for each in self._own):
            message = (
                f"The arms or settings have changed since {counted(outdated, 'job')} ran. To measure them as they are "
                f"now, set `version: {self.plan.version + 1}` in {self.design.suite_file} and run it again."
            )
            found.append(Note("arms_changed", message))
        return found

    @cached_property
    def contrasts(self) -> list[PilotContrast]:
        return [self._contrast(arm) for arm in self.design.treatments]

    def comparable(self, contrast: PilotContrast) -> list[TaskJobs]:
        """Every pair whose sides can be compared: among valid pairs alone, all jobs are accepted."""
        apart = {(each.task, each.repetition) for each in contrast.not_valid if each.status == "incomparable"}
        kept = (each for each in self.observations.values() if (each.task, each.repetition) not in apart)
        return by_task(kept, Contrast(self.plan.control, contrast.treatment))

    def _contrast(self, treatment: Arm) -> PilotContrast:
        pairs: dict[Block, tuple[Record, Record]] = {}
        for task in by_task(map(self._observation, self._records.values()), Contrast(self.plan.control, treatment.id)):
            for pair in zip(task.control, task.treatment, strict=True):
                first, second = (self._records[job_id(task.id, each.arm, each.repetition or 0)] for each in pair)
                pairs[task.id, first.repetition] = first, second
        statuses = {first.block: self._status(treatment, pairs.get(first.block)) for first, *_ in self.plan.blocks}
        valid, counts = [pairs[block] for block in statuses if statuses[block] == "valid"], Counter(statuses.values())
        return PilotContrast(
            treatment=treatment.id,
            pairs={"planned": len(statuses)} | {status: counts[status] for status in STATUSES},
            not_valid=[PairStatus(*block, status) for block, status in statuses.items() if status != "valid"],
            metrics={
                "effective_token_reduction": self._reduction(valid, lambda record: record.tokens),
                "cost_reduction": self._reduction(valid, lambda record: record.cost_microusd),
            },
        )

    def _status(self, treatment: Arm, pair: tuple[Record, Record] | None) -> str:
        if pair is None or not any(is_current(each, self.design) for each in pair):
            return "missing"
        first, second = pair
        if {first.id, second.id} & self._excluded:
            return "excluded"
        if self._conditions(treatment, first) != self._conditions(treatment, second):
            return "incomparable"
        unmeasured = None in (first.tokens, second.tokens)
        failure = _FAILURES.get((first.outcome.completed, second.outcome.completed))
        return failure or ("usage_unavailable" if unmeasured else "valid")

    def _conditions(self, treatment: Arm, record: Record) -> list[object]:
        """What the two sides must share: all but that in which the variants are declared to differ."""
        arms = self.design.control, treatment
        same_program = len({(arm.harness, arm.harness_version, arm.command) for arm in arms}) == 1
        same_model, same_args = arms[0].model == treatment.model, arms[0].args == treatment.args
        as_declared = record.twoarm_version and record.configuration_digest in self._configurations
        return [
            record.suite_version,
            record.fixture_digest,
            record.repository and record.repository.commit,
            len(record.sessions),
            same_program and record.harness_version,
            same_model and record.model_requested,
            same_model and same_program and sorted(record.models_reported or ()),
            same_model and same_program and same_args and (as_declared or record.configuration_digest),
        ]

    def _reduction(self, valid: list[tuple[Record, Record]], amount: Callable[[Record], int | None]) -> Metric:
        shares, settings = defaultdict(list), self.design.methodology.statistics
        for pair in valid:
            control, treatment = map(amount, pair)
            if control and treatment is not None:
                shares[pair[0].task].append((control - treatment) / control)
        values, level = [value for task in shares.values() for value in task], settings.confidence_bp / 10_000
        interval = None
        if values and len(values) >= settings.min_pairs_for_interval:
            from twoarm.stats.bootstrap import median_interval

            tasks = [shares[task] for task in sorted(shares)]
            interval = median_interval(tasks, level, settings.resamples, settings.seed)
        return Metric(median(values) if values else None, len(values), interval, level)
