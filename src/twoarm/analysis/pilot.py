"""Suites with no registration, live or of another tool's records: medians over valid pairs, and no verdict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from statistics import median

from msgspec import Struct

from twoarm.analysis.caveats import job_deviations, outcome_caveats, run_caveats
from twoarm.analysis.observations import Observation, TaskJobs, by_task
from twoarm.analysis.progress import Account, Note, account_of
from twoarm.analysis.registered import EarlierVersion, earlier_versions
from twoarm.analysis.tallies import Surroundings, Tallies, Uptake, surroundings_of, uptake_of
from twoarm.core.errors import counted
from twoarm.core.network import Isolation
from twoarm.study.arms import Arm
from twoarm.study.load import Study
from twoarm.study.location import declared_path
from twoarm.study.resolved import ResolvedSuite
from twoarm.trial.inputs import by_input, configuration_digests, file_digests, freshness_digest
from twoarm.trial.ledger import Ledger
from twoarm.trial.order import Block, Contrast, job_id
from twoarm.trial.plan import Plan
from twoarm.trial.records import Record
from twoarm.trial.stopping import Progress
from twoarm.trial.unsealed import is_current, open_unsealed, pilot_isolation, read_records, run_records

STATUSES = (
    *("valid", "missing", "excluded", "incomparable"),
    *("both_failed", "control_failed", "treatment_failed", "usage_unavailable"),
)
# Two jobs that differ in this alone were still paid for on the same terms.
HELPER_MODEL = "a further model that one arm used"
_MODELS = "the models that answered"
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


def freshness(records: Collection[object], digests: Collection[str | None], digest_now: Callable[[], str]) -> str:
    """Whether records are current. `digests` are of those, among all `records`, that are of the declared version."""
    if not digests:
        return "incompatible" if records else "no_evidence"
    return "current" if set(digests) == {digest_now()} else "stale"


class Pilot:
    """A live suite with no registration, read. `ceiling` is that of a run that has just ended, in micro-dollars."""

    def __init__(self, resolved: ResolvedSuite, ceiling: int | None = None) -> None:
        self.resolved, self._stored = resolved, run_records(resolved)
        self.ledger: Ledger = open_unsealed(resolved, self._stored, ceiling)
        self.progress: Progress = self.ledger.progress
        self.plan: Plan = self.progress.plan
        self.account: Account = account_of(self.progress)
        self.earlier_versions: list[EarlierVersion] = earlier_versions(
            resolved.location, self.plan.suite, self.plan.version
        )
        planned = (self._stored[job.id] for job in self.plan.order if job.id in self._stored)
        self._records = {each.id: each for each in planned if each.methodology == resolved.methodology.version}
        self._current = [each for each in self._records.values() if is_current(each, resolved)]
        self._excluded = {each.run for each in resolved.methodology.outliers.excluded}
        self.observations: Mapping[str, Observation] = {
            each.id: self._observation(each) for each in self._current if each.id not in self._excluded
        }
        self._tallies = Tallies().in_order(self.plan.arms)
        # Other tools digest a configuration, and name endings, in their own ways.
        self._own = [each for each in self._current if each.twoarm_version]
        for record in self._own:
            self._tallies.add(record)
        self.isolation: Isolation = pilot_isolation(resolved, self._stored)
        self.deviations: list[Note] = job_deviations({arm.id: arm.model for arm in resolved.arms}, self._tallies)
        self.uptake: dict[str, Uptake] = uptake_of(self._tallies)
        self.surroundings: Surroundings = surroundings_of(self._tallies)

    def _observation(self, record: Record) -> Observation:
        category = self.resolved.tasks[record.task].declared.category
        judged = self.progress.judging.values.get(record.id, {})
        return Observation(record.task, record.variant, record.repetition, category, {**record.values, **judged})

    @cached_property
    def freshness(self) -> str:
        resolved, digests = self.resolved, [each.inputs_digest for each in self._current]
        return freshness(self._stored, digests, lambda: freshness_digest(resolved.location, resolved.freshness_inputs))

    @property
    def accepted(self) -> dict[str, Accepted]:
        jobs = Counter((each.variant, each.outcome.completed) for each in self._current)
        return {arm: Accepted(jobs[arm, False] + jobs[arm, True], jobs[arm, True]) for arm in self.plan.arms}

    @cached_property
    def _configurations(self) -> list[str]:
        resolved = self.resolved
        files = file_digests(resolved.location, set(resolved.configuration_inputs))
        return configuration_digests(resolved, by_input(resolved, files))

    @cached_property
    def caveats(self) -> list[Note]:
        notes = outcome_caveats(self._tallies) + run_caveats(self.progress, self.isolation, self._tallies)
        if outdated := sum(each.configuration_digest not in self._configurations for each in self._own):
            message = (
                f"The arms or settings have changed since {counted(outdated, 'job')} ran. To measure them as they are "
                f"now, set `version: {self.plan.version + 1}` in {self.resolved.suite_file} and run it again."
            )
            notes.append(Note("arms_changed", message))
        return notes

    @cached_property
    def contrasts(self) -> list[PilotContrast]:
        return [self._contrast(arm) for arm in self.resolved.treatments]

    def differences(self, contrast: PilotContrast) -> dict[Block, list[str]]:
        """What the two jobs of each incomparable pair differ in."""
        treatment = next(arm for arm in self.resolved.treatments if arm.id == contrast.treatment)
        arms = self.plan.control, treatment.id
        apart = [(each.task, each.repetition) for each in contrast.not_valid if each.status == "incomparable"]
        return {
            (task, number): self._differences(treatment, *(self._records[job_id(task, arm, number)] for arm in arms))
            for task, number in apart
        }

    def comparable(self, contrast: PilotContrast, despite: Collection[str] = ()) -> list[TaskJobs]:
        """Every pair whose sides can be compared: among valid pairs alone, all jobs are accepted."""
        apart = {block for block, names in self.differences(contrast).items() if set(names).difference(despite)}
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
        if pair is None or not any(is_current(each, self.resolved) for each in pair):
            return "missing"
        first, second = pair
        if {first.id, second.id} & self._excluded:
            return "excluded"
        if self._differences(treatment, first, second):
            return "incomparable"
        unmeasured = None in (first.tokens, second.tokens)
        failure = _FAILURES.get((first.outcome.completed, second.outcome.completed))
        return failure or ("usage_unavailable" if unmeasured else "valid")

    def _differences(self, treatment: Arm, first: Record, second: Record) -> list[str]:
        ours, theirs = self._conditions(treatment, first), self._conditions(treatment, second)
        fewer, more = sorted((set(each.models_reported or ()) for each in (first, second)), key=len)
        helped = fewer and fewer < more
        return [HELPER_MODEL if name == _MODELS and helped else name for name in ours if ours[name] != theirs[name]]

    def _conditions(self, treatment: Arm, record: Record) -> dict[str, object]:
        """What the two sides must share: all but that in which the variants are declared to differ."""
        arms = self.resolved.control, treatment
        same_program = len({(arm.harness, arm.harness_version, arm.command) for arm in arms}) == 1
        same_model, same_args = arms[0].model == treatment.model, arms[0].args == treatment.args
        as_declared = record.twoarm_version and record.configuration_digest in self._configurations
        return {
            "the suite's version": record.suite_version,
            "the fixture": (record.fixture_digest, record.repository and record.repository.commit),
            "the number of sessions": len(record.sessions),
            "the agent's version": same_program and record.harness_version,
            "the model asked for": same_model and record.model_requested,
            _MODELS: same_model and same_program and sorted(record.models_reported or ()),
            "the settings": same_model and same_program and same_args and (as_declared or record.configuration_digest),
        }

    def _reduction(self, valid: list[tuple[Record, Record]], amount: Callable[[Record], int | None]) -> Metric:
        shares, settings = defaultdict(list), self.resolved.methodology.statistics
        for pair in valid:
            control, treatment = map(amount, pair)
            if control and treatment is not None:
                shares[pair[0].task].append((control - treatment) / control)
        values, level = [value for task in shares.values() for value in task], settings.confidence_bp / 10_000
        interval = None
        if values and len(values) >= settings.min_pairs_for_interval:
            from twoarm.stats.intervals import median_interval

            tasks = [shares[task] for task in sorted(shares)]
            interval = median_interval(tasks, level, settings.resamples, settings.seed)
        return Metric(median(values) if values else None, len(values), interval, level)


@dataclass(frozen=True)
class UnmetThreshold:
    threshold: str
    required: int | bool
    found: int | str | None


def unmet_thresholds(pilot: Pilot, contrast: PilotContrast) -> list[UnmetThreshold]:
    resolved, valid = pilot.resolved, contrast.pairs["valid"]
    wanted = resolved.methodology.publication
    categories = Counter(resolved.tasks[first.task].declared.category for first, *_ in pilot.plan.blocks)
    categories -= Counter(resolved.tasks[pair.task].declared.category for pair in contrast.not_valid)
    enough = [name for name, pairs in categories.items() if name and pairs >= (wanted.min_pairs_per_category or 1)]
    interval = contrast.metrics["effective_token_reduction"].interval
    width = round((interval[1] - interval[0]) * 10_000) if interval else None
    floors = {
        "min_valid_pairs": valid,
        "min_categories": len(enough),
        "min_pairs_per_category": min(categories.values(), default=0),
        "min_repetitions": resolved.suite.repetitions,
        "min_valid_pair_rate_bp": valid * 10_000 // contrast.pairs["planned"],
    }
    if wanted.min_categories is not None and len(enough) >= wanted.min_categories:
        del floors["min_pairs_per_category"]
    unmet = [
        UnmetThreshold(name, least, reached)
        for name, reached in floors.items()
        if reached < (least := getattr(wanted, name) or 0)
    ]
    if (widest := wanted.max_interval_width_bp) is not None and (width is None or width > widest):
        unmet.append(UnmetThreshold("max_interval_width_bp", widest, width))
    if wanted.require_current and pilot.freshness != "current":
        unmet.append(UnmetThreshold("require_current", True, pilot.freshness))
    return unmet


class _Seed(Struct):
    candidate_tokens: float | None
    selected_tokens: float


class _Measurement(Struct):
    methodology: int
    measured_at: str
    seeds: list[_Seed]
    inputs_digest: str | None = None

    def __post_init__(self) -> None:
        if self.moment and any(abs(ratio) >= 1e18 for ratio in self.ratios):
            raise ValueError

    @property
    def moment(self) -> datetime:
        moment = datetime.fromisoformat(self.measured_at)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    @property
    def ratios(self) -> list[float]:
        return [1 - seed.selected_tokens / seed.candidate_tokens for seed in self.seeds if seed.candidate_tokens]


@dataclass(frozen=True)
class Context:
    """A context suite, read: another tool's measure of how much of the context it left out."""

    suite: str
    version: int
    title: str | None
    question: str | None
    freshness: str
    metrics: dict[str, Metric]


def context_of(study: Study, suite_id: str) -> Context:
    loaded, methodology = study.suite(suite_id), study.methodology.sound()
    suite, records = loaded.sound(), read_records(study.location, suite_id, _Measurement).values()
    latest = sorted((each for each in records if each.methodology == methodology.version), key=lambda e: e.moment)[-1:]
    ratios = [ratio for record in latest for ratio in record.ratios]
    inputs = [declared_path(path, loaded.file) for path in suite.freshness_inputs]
    fresh = freshness(
        records, [each.inputs_digest for each in latest], lambda: freshness_digest(study.location, inputs)
    )
    metrics = {"context_reduction_ratio": Metric(median(ratios) if ratios else None, len(ratios))}
    return Context(suite_id, suite.version, suite.title or methodology.title, methodology.question, fresh, metrics)
