"""Which rows are the control and the treatment: an arm by its name, or by where it was read too."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from twoarm.findings import Finding, Refused, counted, listing, refuse_any
from twoarm.importers.cells import name_key, read_name
from twoarm.importers.source import Source, quoted
from twoarm.results.observations import Observation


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
    """One name for both means the arm of the first path that has it, against that of the second."""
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
    """`name` is ARM, PLACE or PLACE:ARM. Either part may hold a colon."""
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
    """Two studies may have grouped their tasks differently."""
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
