"""`runs/<suite>/` of a suite with no registration. Other tools write records there too, so the files have the say."""

from itertools import count
from pathlib import Path
from typing import TypeVar

from twoarm.core.digests import digest
from twoarm.core.documents import typed
from twoarm.core.errors import Finding, Refused, refuse_any
from twoarm.core.files import make_folder, sync_folder
from twoarm.core.money import charge
from twoarm.core.network import Isolation
from twoarm.study.location import Location
from twoarm.study.resolved import ResolvedSuite
from twoarm.trial.ledger import Journal, Ledger
from twoarm.trial.plan import plan_of
from twoarm.trial.records import Record
from twoarm.trial.stopping import Progress
from twoarm.trial.storage import RESTORE, json_names, read_json

_Kind = TypeVar("_Kind")
_RECORDS = "*--*--r*.json"


def read_records(location: Location, suite_id: str, kind: type[_Kind]) -> dict[str, _Kind]:
    """By file name, without its ending."""
    folder = location.runs / suite_id
    records = {name.removesuffix(".json"): typed(read_json(folder / name), kind) for name in json_names(folder)}
    refuse_any(
        Finding("record_damaged", f"This is not a whole record. {RESTORE}", location.name_of(folder / f"{stem}.json"))
        for stem, record in records.items()
        if record is None
    )
    return {stem: record for stem, record in records.items() if record is not None}


def run_records(resolved: ResolvedSuite) -> dict[str, Record]:
    records = read_records(resolved.location, resolved.suite.id, Record)
    refuse_any(
        Finding(
            "record_misnamed",
            f"This is the record of {record.id}. Name it so, or move it away if it is a copy.",
            resolved.location.name_of(resolved.location.runs / resolved.suite.id / f"{stem}.json"),
        )
        for stem, record in records.items()
        if record.id != stem
    )
    return records


def recorded_tasks(location: Location, suite_id: str) -> set[str]:
    """Under any version."""
    return {path.name.partition("--")[0] for path in (location.runs / suite_id).rglob(_RECORDS)}


def recorded_jobs(location: Location, suite_id: str) -> list[str]:
    """Those that ran with no registration, under any version."""
    folder = location.runs / suite_id
    return [path.stem for pattern in (_RECORDS, f"earlier/*/{_RECORDS}") for path in folder.glob(pattern)]


def is_current(record: Record, resolved: ResolvedSuite) -> bool:
    return (record.methodology, record.suite_version) == (resolved.methodology.version, resolved.suite.version)


def pilot_isolation(resolved: ResolvedSuite, records: dict[str, Record]) -> Isolation:
    """A pilot that began when the defaults were no sandbox, if need be, and an open network keeps what it had."""
    for record in records.values():
        if is_current(record, resolved) and record.twoarm_version and record.sandbox and record.job_rules is None:
            suite = resolved.suite
            limited = suite.network not in (None, "open")
            sandbox = record.sandbox if suite.sandbox == "auto" and not limited else resolved.isolation.sandbox
            return Isolation(sandbox, suite.network or "open")
    return resolved.isolation


def open_unsealed(resolved: ResolvedSuite, records: dict[str, Record], ceiling: int | None = None) -> Ledger:
    folder, versions = (
        resolved.location.runs / resolved.suite.id,
        (resolved.methodology.version, resolved.suite.version),
    )
    path = folder / "journal-m{}-v{}.jsonl".format(*versions)
    journal = Journal.read(path, resolved.location.name_of(path), digest(versions))
    if journal.damage:
        raise Refused(journal.damage)
    progress = Progress(plan := plan_of(resolved, ceiling))
    for entry in journal.entries:
        progress.apply(entry)
    current = {name: record for name, record in records.items() if is_current(record, resolved)}
    done = {name: record for name, record in current.items() if name not in progress.in_flight}
    for name, record in done.items():
        if name not in progress.recorded:
            progress.reported += record.reported_microusd
            progress.metered += record.metered_microusd
            progress.charged += charge(record.cost_microusd, record.reported_microusd, plan.caps.get(record.task, 0))
    progress.recorded = dict.fromkeys(done)
    progress.judging.keep_to(done.keys() & progress.position.keys())
    return Ledger(folder, journal, progress)


def set_aside_earlier(resolved: ResolvedSuite, records: dict[str, Record]) -> int:
    """Move the records of other versions out of the way of new ones, which have the same names."""
    folder = resolved.location.runs / resolved.suite.id
    earlier = {name: record for name, record in records.items() if not is_current(record, resolved)}
    for name, record in earlier.items():
        shelf = folder / "earlier" / f"m{record.methodology}-v{record.suite_version}"
        make_folder(shelf)
        (folder / f"{name}.json").rename(_free_name(shelf, name))
        sync_folder(shelf)
    return len(earlier)


def _free_name(shelf: Path, name: str) -> Path:
    candidates = (shelf / f"{name}{f'.{number}' if number else ''}.json" for number in count())
    return next(path for path in candidates if not path.exists())
