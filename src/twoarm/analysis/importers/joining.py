"""Rows of all sources as one table: one spelling for each name, one row for each job, and the two arms."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter
from pathlib import Path

from twoarm.analysis.importers.cells import name_key, read_name
from twoarm.analysis.importers.source import Faults, Source, quoted
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Finding, Refused, counted, listing, refuse_any

_Place = tuple[Source, int]
_APART = "To compare the two with each other, name each arm as PATH:ARM."


def join(sources: Sequence[Source], faults: Faults) -> None:
    for kind in ("task", "arm", "stratum"):
        _unify_spelling(sources, kind)
    _tell_task_sets_apart(sources)
    _tell_datasets_apart(sources)
    _find_duplicates(sources, faults)
    _find_repeated_logs(sources, faults)
    _share_strata(sources, faults)


def _unify_spelling(sources: Sequence[Source], kind: str) -> None:
    """Give names that differ only in letter case or a final full stop their commonest spelling."""
    sources = [source for source in sources if not (source.exact_tasks and kind == "task")]
    uses = Counter(filter(None, map(attrgetter(kind), chain.from_iterable(source.rows for source in sources))))
    usual: dict[str, str] = {}
    for name in sorted(uses, key=lambda name: (-uses[name], name.swapcase())):
        usual.setdefault(name_key(name), name)
    respelt = {name: usual[name_key(name)] for name in uses if usual[name_key(name)] != name}
    for source in sources if respelt else ():
        changed = set()
        for at, row in enumerate(source.rows):
            if (name := getattr(row, kind)) in respelt:
                source.rows[at] = replace(row, **{kind: respelt[name]})  # type: ignore[arg-type]
                changed.add(f"{quoted(name)} as {quoted(respelt[name])}")
        if changed:
            source.notes.append(f"Read the {kind} {listing(sorted(changed), 5)}: case and a final stop are ignored.")


def _tell_task_sets_apart(sources: Sequence[Source]) -> None:
    """Prefix samples with their Inspect task, since each counts from 1, unless each arm has just one task."""
    logs = [source for source in sources if source.task_set and source.rows]
    sets = {(source.rows[0].arm, source.task_set) for source in logs}
    if len(sets) > len({arm for arm, _ in sets}):
        for source in logs:
            source.rows = [replace(row, task=f"{source.task_set}/{row.task}") for row in source.rows]
    elif len(names := sorted({quoted(name) for _, name in sets})) > 1:
        logs[0].notes.append(f"Samples are matched by their ids, though the logs are of the tasks {listing(names)}.")


def _tell_datasets_apart(sources: Sequence[Source]) -> None:
    """Prefix a name that two Harbor datasets share, unless each arm has just one dataset, which may be a copy."""
    jobs = [source for source in sources if source.datasets]
    of_task, of_arm = defaultdict(set), defaultdict(set)
    for source in jobs:
        for row, dataset in zip(source.rows, source.datasets, strict=True):
            of_task[row.task].add(dataset)
            of_arm[row.arm].add(dataset)
    shared = {task for task, datasets in of_task.items() if len(datasets) > 1}
    if any(len(datasets) > 1 for datasets in of_arm.values()):
        for source in jobs:
            named = zip(source.rows, source.datasets, strict=True)
            source.rows = [replace(row, task=f"{at}/{row.task}") if row.task in shared else row for row, at in named]
    elif shared:
        names = listing(sorted({quoted(dataset) for task in shared for dataset in of_task[task]}))
        jobs[0].notes.append(f"Tasks are matched by their names, though the jobs are of the datasets {names}.")


def _find_duplicates(sources: Sequence[Source], faults: Faults) -> None:
    first: dict[tuple[str, str, int | None], _Place] = {}
    unnumbered: Counter[str] = Counter()
    for row, place in _table_rows(sources):
        earlier = first.setdefault((row.task, row.arm, row.repetition), place)
        if earlier is place:
            continue
        source, number = place
        if row.repetition is None:
            unnumbered[source.name] += 1
            continue
        message = (
            f"Row {number} repeats {_named(earlier, source)}: task {quoted(row.task)}, arm {quoted(row.arm)}, "
            f"repetition {row.repetition}. Delete one, or give it its own repetition if it is another run."
        ) + ("" if earlier[0].file == source.file else f" {_APART}")
        faults.add(source.finding("duplicate_row", message, number))
    for source in sources:
        if repeats := unnumbered[source.name]:
            source.notes.append(
                f"{counted(repeats, 'row')} with an earlier row's task and arm and no repetition number counted as "
                "further repetitions. Number them to have duplicates refused."
            )


def _find_repeated_logs(sources: Sequence[Source], faults: Faults) -> None:
    """Give one finding for a log or a suite whose jobs are also elsewhere, since it cannot be renumbered."""
    if all(source.numbers for source in sources):
        return
    first: dict[tuple[str, str, int], Source] = {}
    for source in sorted(sources, key=lambda source: not source.numbers):
        for row in source.rows:
            if row.repetition is None:
                continue
            if (earlier := first.setdefault((row.task, row.arm, row.repetition), source)) is not source:
                if not source.numbers:
                    message = f"Like {earlier.name}, this has task {quoted(row.task)} in arm {quoted(row.arm)}."
                    faults.add(source.finding("duplicate_row", f"{message} Leave one out. {_APART}"))
                break


def _share_strata(sources: Sequence[Source], faults: Faults) -> None:
    """Give a row with no stratum that of its task's other rows."""
    strata: dict[str, tuple[str, _Place]] = {}
    reported = set()
    for row, (source, number) in _table_rows(sources):
        if row.stratum is None:
            continue
        stratum, earlier = strata.setdefault(row.task, (row.stratum, (source, number)))
        if stratum != row.stratum and row.task not in reported:
            reported.add(row.task)
            message = (
                f"Row {number} puts task {quoted(row.task)} in stratum {quoted(row.stratum)}, but "
                f"{_named(earlier, source)} puts it in {quoted(stratum)}. Give each task one stratum."
            )
            faults.add(source.finding("task_in_two_strata", message, number))
    for source in sources:
        source.rows = [
            replace(row, stratum=strata[row.task][0]) if row.stratum is None and row.task in strata else row
            for row in source.rows
        ]


def _table_rows(sources: Iterable[Source]) -> Iterator[tuple[Observation, _Place]]:
    for source in sources:
        if source.numbers:
            for row, number in zip(source.rows, source.numbers, strict=True):
                yield row, (source, number)


def _named(place: _Place, seen_from: Source) -> str:
    source, number = place
    return f"row {number}" if source is seen_from else f"row {number} of {source.name}"


@dataclass(frozen=True)
class _Choice:
    """One arm of the sources at `places`, which results call `label`."""

    label: str
    arm: str
    places: frozenset[int]


def arms_named(rows: Iterable[Observation], control: str, treatment: str) -> tuple[str, str]:
    """The two arms as the rows spell them."""
    known = _by_key(rows)
    first, second = _key(control), _key(treatment)
    refuse_any(_unknown(name, known) for name in (control, treatment) if _key(name) not in known)
    if first == second:
        message = f"Control and treatment are both {quoted(known[first])}. Name two of: {listing(known.values(), 100)}."
        raise Refused(Finding("same_arm", message))
    return known[first], known[second]


def set_apart(sources: Sequence[Source], control: str, treatment: str) -> tuple[str, str]:
    """Where either arm is named by its place, rename the rows so that no other place's count with them."""
    arms = [_by_key(source.rows) for source in sources]
    known = {key: arm for each in arms for key, arm in each.items()}
    if _key(control) != _key(treatment) and {_key(control), _key(treatment)} <= known.keys():
        return control, treatment
    if _key(control) == _key(treatment) and _key(control) in known:
        if len(sources) == 1:
            return control, treatment
        first, second = _first_and_second(sources, arms, control)
    else:
        first, second = (_choice(sources, arms, known, name) for name in (control, treatment))
    if first.arm == second.arm and first.places & second.places:
        message = "Control and treatment have the same rows. Name each as PATH:ARM, with a path of its own."
        raise Refused(Finding("same_arm", message))
    for at, source in enumerate(sources):
        labels = {each.arm: each.label for each in (first, second) if at in each.places}
        named = {arm: labels.get(name_key(arm)) or f"{source.name}:{arm}" for arm in {row.arm for row in source.rows}}
        source.rows = [replace(row, arm=named[row.arm]) for row in source.rows]
    _keep_strata_of(first.label, sources)
    return first.label, second.label


def _first_and_second(sources: Sequence[Source], arms: Sequence[dict[str, str]], name: str) -> list[_Choice]:
    """The two arms that one name for both means: that of the first path that has it, and that of the second."""
    key = _key(name)
    holders = [at for at, each in enumerate(arms) if key in each]
    paths = {at: sources[at].named_as or sources[at].file for at in holders}
    if len(set(paths.values())) != 2:
        places = listing(f"{sources[at].file}:{arms[at][key]}" for at in holders)
        message = (
            f"Control and treatment are both {quoted(name)}. Give two paths that have it, or name two of: {places}."
        )
        raise Refused(Finding("same_arm", message))
    return [
        _Choice(read_name(f"{path}:{name}"), key, frozenset(at for at in holders if paths[at] == path))
        for path in dict.fromkeys(paths.values())
    ]


def _choice(sources: Sequence[Source], arms: Sequence[dict[str, str]], known: dict[str, str], name: str) -> _Choice:
    """The arm that `name` means, as ARM, PLACE or PLACE:ARM. Either part may hold a colon."""
    if (key := _key(name)) in known:
        return _Choice(known[key], key, frozenset(at for at, each in enumerate(arms) if key in each))
    splits = [(name[:at], name[at + 1 :]) for at in reversed(range(len(name))) if name[at] == ":"]
    for place, arm in [(name, ""), *splits]:
        if not (places := _places(sources, place.strip())):
            continue
        there = {key: each for at in places for key, each in arms[at].items()}
        if _key(arm) in there or (not arm and len(there) == 1):
            return _Choice(read_name(name), _key(arm) or next(iter(there)), places)
        message = (
            f"{quoted(name)} is not one arm. Name one of: {listing(f'{place}:{each}' for each in there.values())}."
        )
        raise Refused(Finding("unknown_arm", message))
    raise Refused(_unknown(name, known, " One path's arm is PATH:ARM." if len(sources) > 1 else ""))


def _places(sources: Sequence[Source], place: str) -> frozenset[int]:
    """The sources at or under a path; or else of the one file of that name; or else of that Inspect task."""
    if not place:
        return frozenset()
    files = [Path(os.path.abspath(source.file)) for source in sources]
    if under := frozenset(at for at, file in enumerate(files) if file.is_relative_to(os.path.abspath(place))):
        return under
    named = frozenset(at for at, file in enumerate(files) if place in (file.name, file.stem))
    if len({files[at] for at in named}) == 1:
        return named
    return frozenset(at for at, source in enumerate(sources) if source.task_set == place)


def _keep_strata_of(control: str, sources: Sequence[Source]) -> None:
    """Give all rows the control's strata, since two studies may have grouped their tasks differently."""
    places = [source for source in sources if any(row.arm == control for row in source.rows)]
    strata = {row.task: row.stratum for source in places for row in source.rows if row.stratum is not None}
    for source in sources:
        if any(source is each for each in places):
            continue
        moved = {
            row.task
            for row in source.rows
            if row.stratum and name_key(strata.get(row.task, row.stratum)) != name_key(row.stratum)
        }
        source.rows = [replace(row, stratum=strata[row.task]) if row.task in strata else row for row in source.rows]
        if moved:
            source.notes.append(f"The control's stratum was used for {counted(len(moved), 'task')} with another here.")


def _key(name: str) -> str:
    return name_key(read_name(name))


def _by_key(rows: Iterable[Observation]) -> dict[str, str]:
    return {name_key(arm): arm for arm in sorted({row.arm for row in rows})}


def _unknown(name: str, known: dict[str, str], hint: str = "") -> Finding:
    return Finding(
        "unknown_arm", f"There is no arm {quoted(name)}. Known: {listing(sorted(known.values()), 100)}.{hint}"
    )
