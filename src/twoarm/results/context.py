"""A context suite, whose records another tool writes."""

from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median

from msgspec import Struct

from twoarm.ledger.unsealed import read_records
from twoarm.plans.freshness import freshness_digest
from twoarm.results.pilot import Metric, freshness
from twoarm.study.load import Study
from twoarm.study.location import declared_path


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
    suite: str
    version: int
    title: str | None
    question: str | None
    freshness: str
    metrics: dict[str, Metric]


def context_of(study: Study, suite_id: str) -> Context:
    loaded, methodology = study.suite(suite_id), study.methodology.sound()
    suite, found = loaded.sound(), read_records(study.location, suite_id, _Measurement).values()
    latest = sorted((each for each in found if each.methodology == methodology.version), key=lambda e: e.moment)[-1:]
    ratios = [ratio for record in latest for ratio in record.ratios]
    inputs = [declared_path(path, loaded.file) for path in suite.freshness_inputs]
    fresh = freshness(found, [each.inputs_digest for each in latest], lambda: freshness_digest(study.location, inputs))
    metrics = {"context_reduction_ratio": Metric(median(ratios) if ratios else None, len(ratios))}
    return Context(suite_id, suite.version, suite.title or methodology.title, methodology.question, fresh, metrics)
