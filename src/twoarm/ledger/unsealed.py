"""`runs/<suite>/` of a suite with no registration. Other tools write records there too, so the files have the say."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

from twoarm.findings import Finding, Json, Refused, refuse_any
from twoarm.ledger import records
from twoarm.ledger.disk import RESTORE, json_names, make_folder, read_json, sync_folder
from twoarm.ledger.journal import Journal
from twoarm.ledger.ledger import Ledger
from twoarm.plans.digest import digest
from twoarm.plans.seal import job_caps, order_of
from twoarm.plans.stopping import Progress
from twoarm.study.design import Design
from twoarm.study.location import Location


def read_records(location: Location, suite_id: str, is_sound: Callable[[Json], bool]) -> dict[str, Json]:
    """By file name, without its ending."""
    folder = location.runs / suite_id
    found = {name.removesuffix(".json"): read_json(folder / name) or {} for name in json_names(folder)}
    refuse_any(
        Finding("record_damaged", f"This is not a whole record. {RESTORE}", location.name_of(folder / f"{stem}.json"))
        for stem, record in found.items()
        if not is_sound(record)
    )
    return found


def run_records(design: Design) -> dict[str, Json]:
    found = read_records(design.location, design.suite.id, records.is_well_formed)
    refuse_any(
        Finding(
            "record_misnamed",
            f"This is the record of {record['id']}. Name it so, or move it away if it is a copy.",
            design.location.name_of(design.location.runs / design.suite.id / f"{stem}.json"),
        )
        for stem, record in found.items()
        if record["id"] != stem
    )
    return found


def recorded_tasks(location: Location, suite_id: str) -> set[str]:
    """Under any version."""
    return {path.name.partition("--")[0] for path in (location.runs / suite_id).rglob("*--*--r*.json")}


def _is_current(record: Json, design: Design) -> bool:
    return (record["methodology"], record["suite_version"]) == (design.methodology.version, design.suite.version)


def open_unsealed(design: Design, found: dict[str, Json], ceiling: int | None = None) -> Ledger:
    folder, versions = design.location.runs / design.suite.id, (design.methodology.version, design.suite.version)
    path = folder / "journal-m{}-v{}.jsonl".format(*versions)
    journal = Journal.read(path, design.location.name_of(path), digest(versions))
    if journal.damage:
        raise Refused(journal.damage)
    progress = Progress(order_of(design), job_caps(design), ceiling)
    for entry in journal.entries:
        progress.apply(entry)
    current = {name: record for name, record in found.items() if _is_current(record, design)}
    done = {name: record for name, record in current.items() if name not in progress.in_flight}
    for name, record in done.items():
        if name not in progress.recorded:
            cost, reported = records.cost_microusd(record), records.reported_microusd(record)
            progress.reported += reported
            progress.charged += max(reported, progress.caps.get(record["task"], 0)) if cost is None else cost
    progress.recorded = dict.fromkeys(done)
    return Ledger(folder, journal, progress)


def set_aside_earlier(design: Design, found: dict[str, Json]) -> int:
    """Move the records of other versions out of the way of new ones, which have the same names."""
    folder = design.location.runs / design.suite.id
    earlier = {name: record for name, record in found.items() if not _is_current(record, design)}
    for name, record in earlier.items():
        shelf = folder / "earlier" / f"m{record['methodology']}-v{record['suite_version']}"
        make_folder(shelf)
        (folder / f"{name}.json").rename(_free_name(shelf, name))
        sync_folder(shelf)
    return len(earlier)


def _free_name(shelf: Path, name: str) -> Path:
    candidates = (shelf / f"{name}{f'.{number}' if number else ''}.json" for number in count())
    return next(path for path in candidates if not path.exists())
