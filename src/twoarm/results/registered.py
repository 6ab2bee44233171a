"""The summary of a registered suite. Until its stopping rule is met, no outcome is so much as computed."""

from collections import Counter

from twoarm.findings import Json, Refused
from twoarm.ledger.sealed import sealed_versions
from twoarm.money import to_micro, to_usd
from twoarm.plans.digest import digest
from twoarm.plans.seal import job_caps, order_of
from twoarm.plans.stopping import Progress
from twoarm.results.deviations import caveats, deviations
from twoarm.results.trial_data import TrialData, read_trial
from twoarm.results.verdict import primary_result
from twoarm.study.design import Design
from twoarm.study.load import Study
from twoarm.study.location import Location
from twoarm.study.registration import Registration

SCHEMA = "twoarm-summary/v1"
_BLIND: Json = {"primary": None, "secondary": [], "strata": [], "uptake": None, "session_endings": None}


def sealed_summary(study: Study, data: TrialData) -> Json:
    seal, progress = data.seal, data.progress
    suite_id = seal.document["suite"]
    return {
        **_heading(suite_id, seal.version, seal.registration_digest, progress.status, seal.arms),
        **_standing(progress, list(seal.strata), seal.arms),
        **(_results(data) if progress.finished else _BLIND),
        "deviations": deviations(study, data),
        "caveats": caveats(data),
        "earlier_versions": earlier_versions(study.location, suite_id, seal.version),
        "journal_head": data.journal.head,
    }


def unsealed_summary(design: Design, registration: Registration) -> Json:
    suite, arms = design.suite, (design.control.id, design.treatment.id)
    progress = Progress(order_of(design), job_caps(design), to_micro(registration.stopping.budget_ceiling_usd))
    return {
        **_heading(suite.id, suite.version, digest(design.written_registration), "not_sealed", arms),
        **_standing(progress, [stratum.id for stratum in registration.strata], arms),
        **_BLIND,
        "deviations": [],
        "caveats": [],
        "earlier_versions": earlier_versions(design.location, suite.id, suite.version),
        "journal_head": None,
    }


def _heading(suite_id: str, version: int, registration_digest: str, status: str, arms: tuple[str, str]) -> Json:
    return {
        "schema": SCHEMA,
        "suite": suite_id,
        "version": version,
        "registered": True,
        "registration_digest": registration_digest,
        "status": status,
        "control": arms[0],
        "treatment": arms[1],
    }


def spend_and_voids(progress: Progress, arms: tuple[str, str]) -> Json:
    voids = Counter(void["job"].split("--")[1] for void in progress.voids)
    return {
        "spend": {
            "reported_usd": to_usd(progress.reported),
            "charged_usd": to_usd(progress.charged),
            "ceiling_usd": None if progress.ceiling is None else to_usd(progress.ceiling),
            "void_usd": to_usd(sum(void["charged_microusd"] for void in progress.voids)),
            # Attempts that are running, or that a dead runner left: they may have spent this much more.
            "in_flight_usd": to_usd(sum(launch["cap_microusd"] for launch in progress.in_flight.values())),
        },
        "void_attempts": {arm: voids[arm] for arm in arms},
        "void_causes": dict(sorted(Counter(void["cause"] for void in progress.voids).items())),
    }


def _standing(progress: Progress, strata: list[str], arms: tuple[str, str]) -> Json:
    missing: dict[str | None, list[Json]] = {name: [] for name in strata}
    unrun = "ceiling" if progress.status == "stopped_at_ceiling" else "pending"
    for first, second in zip(progress.order[::2], progress.order[1::2], strict=True):
        if lacking := {job.variant for job in (first, second) if job.id not in progress.recorded}:
            missing[first.stratum].append(
                {
                    "task": first.task,
                    "repetition": first.repetition,
                    "lacks": [arm for arm in arms if arm in lacking],
                    "reason": "skipped" if first.pair in progress.skipped else unrun,
                }
            )
    planned = len(progress.order) // 2
    pairs = {"planned": planned, "complete": planned - sum(map(len, missing.values()))}
    return spend_and_voids(progress, arms) | {"pairs": pairs, "missing": missing}


def _results(data: TrialData) -> Json:
    seal, pairs = data.seal, data.pairs
    primary = seal.outcomes("primary")[0]
    return {
        "primary": primary_result(data),
        "secondary": [data.compared(outcome, pairs.values()) for outcome in seal.outcomes("secondary")],
        "strata": [
            {"id": name} | data.compared(primary, (pairs[task] for task in sorted(tasks) if task in pairs))
            for name, tasks in seal.strata.items()
        ],
        "uptake": {
            arm: {"jobs": tally.uptake.total(), "used": tally.uptake[True]}
            for arm, tally in data.tallies.items()
            if tally.uptake
        },
        "session_endings": {arm: dict(sorted(tally.endings.items())) for arm, tally in data.tallies.items()},
    }


def earlier_versions(location: Location, suite_id: str, version: int) -> list[Json]:
    return [_earlier(location, suite_id, each) for each in sealed_versions(location, suite_id) if each < version]


def _earlier(location: Location, suite_id: str, version: int) -> Json:
    try:
        data = read_trial(location, suite_id, version)
    except Refused:
        return {"version": version, "status": "damaged", "registration_digest": None, "verdict": None}
    return {
        "version": version,
        "status": data.progress.status,
        "registration_digest": data.seal.registration_digest,
        "verdict": primary_result(data)["verdict"] if data.progress.finished else None,
    }
