"""The summary of a live suite with no registration: medians over valid pairs, and no verdict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import median

from twoarm.findings import Json, counted
from twoarm.ledger import records
from twoarm.ledger.unsealed import open_unsealed, run_records
from twoarm.plans.freshness import by_input, configuration_digest, freshness_digest
from twoarm.plans.inputs import declaration_digests, file_digests
from twoarm.plans.order import job_id
from twoarm.results.deviations import unfinished_sessions
from twoarm.results.registered import SCHEMA, earlier_versions, spend_and_voids
from twoarm.results.rows import Row
from twoarm.study.design import Design

STATUSES = (
    *("valid", "missing", "excluded", "incomparable"),
    *("both_failed", "control_failed", "treatment_failed", "usage_unavailable"),
)


@dataclass(frozen=True)
class _Pair:
    task: str
    repetition: int
    status: str
    sides: tuple[Json, ...]


def freshness(found: Collection[Json], current: Collection[Json], digest_now: Callable[[], str]) -> str:
    if not current:
        return "incompatible" if found else "no_evidence"
    now = digest_now()
    return "current" if all(record.get("inputs_digest") == now for record in current) else "stale"


def live_summary(design: Design, ceiling_microusd: int | None = None) -> Json:
    suite, arms, found = design.suite, (design.control.id, design.treatment.id), run_records(design)
    current = _current(design, found)
    progress, pairs = open_unsealed(design, found, ceiling_microusd).progress, _pairs(design, current)
    valid, counts = [pair for pair in pairs if pair.status == "valid"], Counter(pair.status for pair in pairs)
    summary = {
        "schema": SCHEMA,
        "suite": suite.id,
        "version": suite.version,
        "registered": False,
        "kind": "live",
        "status": progress.status,
        "control": arms[0],
        "treatment": arms[1],
        "freshness": freshness(
            found.values(), current.values(), lambda: freshness_digest(design.location, design.freshness_inputs)
        ),
        **spend_and_voids(progress, arms),
        "pairs": {"planned": len(pairs)} | {status: counts[status] for status in STATUSES},
        "not_valid": [
            {"task": pair.task, "repetition": pair.repetition, "status": pair.status}
            for pair in pairs
            if pair.status != "valid"
        ],
        "metrics": {
            "effective_token_reduction": _reduction(design, valid, records.tokens),
            "cost_reduction": _reduction(design, valid, records.cost_microusd),
        },
        "accepted": {arm: _share(current, arm, lambda record: record["outcome"]["completed"]) for arm in arms},
        "uptake": {arm: share for arm in arms if (share := _share(current, arm, _uptake, "used"))["jobs"]},
        "caveats": live_caveats(design, current),
        "earlier_versions": earlier_versions(design.location, suite.id, suite.version),
    }
    return summary | {"unmet_thresholds": _unmet(design, valid, summary)}


def live_caveats(design: Design, current: dict[str, Json]) -> list[Json]:
    # Other tools digest a configuration, and name endings, in their own ways.
    own = [record for record in current.values() if "twoarm_version" in record]
    endings = {
        arm.id: Counter(
            str(s.get("ended")) for record in own if record["variant"] == arm.id for s in record["sessions"]
        )
        for arm in design.arms
    }
    found = unfinished_sessions(endings)
    if outdated := _outdated(design, own):
        message = (
            f"The arms or settings have changed since {counted(outdated, 'job')} ran. To measure them as they are now, "
            f"set `version: {design.suite.version + 1}` in {design.suite_file} and run it again."
        )
        found.append({"code": "arms_changed", "message": message})
    if unwalled := sum(record.get("sandbox") == "none" for record in current.values()):
        found.append({"code": "no_sandbox", "message": f"{counted(unwalled, 'job')} ran with no sandbox."})
    return found


def _outdated(design: Design, found: list[Json]) -> int:
    made_under = [each.get("configuration_digest") for each in found if each["suite_version"] == design.suite.version]
    if not made_under:
        return 0
    files = file_digests(design.location, {name for arm in design.arms for name in arm.inputs})
    return len(made_under) - made_under.count(
        configuration_digest(design, declaration_digests(design), by_input(design, files))
    )


def live_rows(design: Design, current: dict[str, Json]) -> list[Row]:
    """Every declared job that has a record and is not excluded."""
    suite = design.suite
    excluded = {each.run for each in design.methodology.outliers.excluded}
    return [
        Row(task, arm.id, repetition, design.tasks[task].declared.category, records.outcome_values(current[name]))
        for task in suite.tasks
        for repetition in range(1, suite.repetitions + 1)
        for arm in design.arms
        if (name := job_id(task, arm.id, repetition)) in current and name not in excluded
    ]


def current_records(design: Design) -> dict[str, Json]:
    return _current(design, run_records(design))


def _current(design: Design, found: dict[str, Json]) -> dict[str, Json]:
    return {name: record for name, record in found.items() if record["methodology"] == design.methodology.version}


def _uptake(record: Json) -> object:
    return record.get("uptake")


def _share(current: dict[str, Json], arm: str, flag: Callable[[Json], object], key: str = "accepted") -> Json:
    flags = [flag(record) for record in current.values() if record["variant"] == arm]
    return {"jobs": sum(isinstance(each, bool) for each in flags), key: sum(each is True for each in flags)}


def _pairs(design: Design, current: dict[str, Json]) -> list[_Pair]:
    excluded, pairs = {each.run for each in design.methodology.outliers.excluded}, []
    for task in design.suite.tasks:
        for repetition in range(1, design.suite.repetitions + 1):
            names = [job_id(task, arm.id, repetition) for arm in design.arms]
            sides = tuple(current[name] for name in names if name in current)
            if len(sides) < 2:
                status = "missing"
            else:
                status = "excluded" if excluded.intersection(names) else _status(design, *sides)
            pairs.append(_Pair(task, repetition, status, sides))
    return pairs


def _status(design: Design, control: Json, treatment: Json) -> str:
    if _conditions(design, control) != _conditions(design, treatment):
        return "incomparable"
    match control["outcome"]["completed"], treatment["outcome"]["completed"]:
        case False, False:
            return "both_failed"
        case False, True:
            return "control_failed"
        case True, False:
            return "treatment_failed"
    return "usage_unavailable" if None in (records.tokens(control), records.tokens(treatment)) else "valid"


def _conditions(design: Design, record: Json) -> list[object]:
    """What the two sides must share: all but that in which the variants are declared to differ."""
    first, second = design.arms
    same_program = (first.harness, first.harness_version, first.command) == (
        second.harness,
        second.harness_version,
        second.command,
    )
    same_model = first.model == second.model
    return [
        record["suite_version"],
        record.get("fixture_digest"),
        (record.get("repository") or {}).get("commit"),
        len(record["sessions"]),
        same_program and (record.get("harness") or {}).get("version"),
        same_model and record.get("model_requested"),
        same_model and same_program and sorted(record.get("models_reported") or []),
        same_model and same_program and first.args == second.args and record.get("configuration_digest"),
    ]


def _reduction(design: Design, valid: list[_Pair], amount: Callable[[Json], int | None]) -> Json:
    by_task, settings = defaultdict(list), design.methodology.statistics
    for pair in valid:
        control, treatment = map(amount, pair.sides)
        if control and treatment is not None:
            by_task[pair.task].append((control - treatment) / control)
    values, level = [value for task in by_task.values() for value in task], settings.confidence_bp / 10_000
    interval = None
    if values and len(values) >= settings.min_pairs_for_interval:
        from twoarm.stats.bootstrap import median_interval

        interval = list(
            median_interval([by_task[task] for task in sorted(by_task)], level, settings.resamples, settings.seed)
        )
    return {"value": median(values) if values else None, "n": len(values), "interval": interval, "level": level}


def _unmet(design: Design, valid: list[_Pair], summary: Json) -> list[Json]:
    wanted = design.methodology.publication
    categories = Counter(design.tasks[pair.task].declared.category for pair in valid)
    enough = [name for name, pairs in categories.items() if name and pairs >= (wanted.min_pairs_per_category or 1)]
    interval = summary["metrics"]["effective_token_reduction"]["interval"]
    width = interval and round((interval[1] - interval[0]) * 10_000)
    floors = {
        "min_valid_pairs": len(valid),
        "min_categories": len(enough),
        "min_pairs_per_category": min(categories.values(), default=0),
        "min_repetitions": design.suite.repetitions,
        "min_valid_pair_rate_bp": len(valid) * 10_000 // summary["pairs"]["planned"],
    }
    if wanted.min_categories is not None and len(enough) >= wanted.min_categories:
        del floors["min_pairs_per_category"]
    unmet: Json = {name: found for name, found in floors.items() if found < (getattr(wanted, name) or 0)}
    if wanted.max_interval_width_bp is not None and (width is None or width > wanted.max_interval_width_bp):
        unmet["max_interval_width_bp"] = width
    if wanted.require_current and summary["freshness"] != "current":
        unmet["require_current"] = summary["freshness"]
    return [{"threshold": name, "required": getattr(wanted, name), "found": found} for name, found in unmet.items()]
