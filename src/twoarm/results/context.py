"""The summary of a context suite, whose records another tool writes."""

from datetime import UTC, datetime
from statistics import median

from twoarm.findings import Json
from twoarm.ledger.unsealed import read_records
from twoarm.plans.freshness import freshness_digest
from twoarm.results.registered import SCHEMA
from twoarm.results.unregistered import freshness
from twoarm.study.load import Study
from twoarm.study.location import declared_path


def context_summary(study: Study, suite_id: str) -> Json:
    loaded, version = study.suite(suite_id), study.methodology.sound().version
    suite, found = loaded.sound(), read_records(study.location, suite_id, _is_well_formed).values()
    latest = sorted((record for record in found if record["methodology"] == version), key=_measured_at)[-1:]
    ratios = [ratio for record in latest for ratio in _ratios(record)]
    inputs = [declared_path(path, loaded.file) for path in suite.freshness_inputs]
    return {
        "schema": SCHEMA,
        "suite": suite_id,
        "version": suite.version,
        "registered": False,
        "kind": "context",
        "freshness": freshness(found, latest, lambda: freshness_digest(study.location, inputs)),
        "metrics": {"context_reduction_ratio": {"value": median(ratios) if ratios else None, "n": len(ratios)}},
    }


def _measured_at(record: Json) -> datetime:
    moment = datetime.fromisoformat(record["measured_at"])
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _ratios(record: Json) -> list[float]:
    seeds = (seed for seed in record["seeds"] if seed["candidate_tokens"])
    return [1 - seed["selected_tokens"] / seed["candidate_tokens"] for seed in seeds]


def _is_well_formed(record: Json) -> bool:
    try:
        _measured_at(record)
        return type(record["methodology"]) is int and all(abs(ratio) < 1e18 for ratio in _ratios(record))
    except (KeyError, TypeError, ValueError, OverflowError):
        return False
