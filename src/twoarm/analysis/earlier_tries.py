"""Earlier tries of the same arms on the same tasks, found in `runs/`, `.twoarm/` and git's history."""

import io
import os
import re
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import permutations
from pathlib import Path, PurePosixPath
from typing import Literal

from msgspec import Struct, structs, to_builtins

from twoarm.analysis.decision import ContrastResult, results_of
from twoarm.analysis.registered import Blinded, Results, observed
from twoarm.core.digests import digest
from twoarm.core.documents import typed
from twoarm.core.errors import Refused
from twoarm.core.git import user_git
from twoarm.study.location import Location
from twoarm.study.resolved import ResolvedSuite
from twoarm.trial.events import JudgeLaunch, Launch, Try
from twoarm.trial.inputs import Inputs
from twoarm.trial.ledger import Ledger, LocalFiles
from twoarm.trial.seal import Seal, SealedArm, SealHistory, sealed_arms
from twoarm.trial.sealed import JOURNAL, SEAL, read_seal, sealed_versions, version_folder
from twoarm.trial.storage import json_names, read_json, write_json
from twoarm.trial.unsealed import recorded_jobs

# A study's second question has the arms `baseline-2` and `guided-2`.
_NUMBERED = re.compile(r"-(?:[2-9]|[1-9][0-9]+)$")
_Place = Literal["runs", ".twoarm", "git"]


class TryTrace(Struct, frozen=True):
    """A try, with what it takes to tell whether another is of the same arms and tasks."""

    tried: Try
    arms: tuple[SealedArm, ...]
    tasks: frozenset[str]
    history: SealHistory = SealHistory((), ())


def _of_trial(seal: Seal, ledger: Ledger, results: Iterable[ContrastResult], place: _Place) -> TryTrace:
    progress, conclusions = ledger.progress, {each.treatment: each.conclusions for each in results}
    launches = [entry.digest for entry in ledger.journal.entries if isinstance(entry, Launch | JudgeLaunch)]
    # A seal that git has with no journal may have run all the same.
    status = progress.status if launches or place == "runs" else "unknown"
    ends = (*launches[:1], *launches[-1:])
    tried = Try(seal.suite, seal.version, seal.digest, place, status, len(progress.attempts), conclusions, ends)
    return _of_seal(seal, tried, progress.later_tries)


def _of_seal(seal: Seal, tried: Try, later: tuple[Try, ...] = ()) -> TryTrace:
    history = SealHistory((*seal.earlier_tries, *later), seal.replaced)
    return TryTrace(tried, seal.arms, frozenset(seal.job_caps_microusd), history)


def _of_folder(location: Location, suite_id: str, version: int, place: _Place) -> Iterator[TryTrace]:
    with suppress(Refused):
        seal, folder = read_seal(location, suite_id, version)[0], version_folder(location, suite_id, version)
        try:
            trial, observations, _ = observed(location, suite_id, version)
        except Refused:
            yield _of_seal(seal, Try(suite_id, version, seal.digest, place, "unknown", len(json_names(folder)) - 1))
            return
        progress = trial.ledger.progress
        results = results_of(trial.plan, progress, observations) if progress.finished else []
        yield _of_trial(seal, trial.ledger, results, place)


def _of_jobs(tried: Try, names: Iterable[str]) -> Iterator[TryTrace]:
    """The trace of a try of which only jobs' names are left, so that its arms are known by their ids alone."""
    if jobs := [parts for name in names if len(parts := name.split("--")) == 3]:
        arms = tuple(SealedArm(arm, None, "", None, None) for arm in sorted({job[1] for job in jobs}))
        yield TryTrace(structs.replace(tried, jobs=len(jobs)), arms, frozenset(job[0] for job in jobs))


def _in_runs(location: Location, at_hand: TryTrace | None = None) -> Iterator[TryTrace]:
    """The traces in `runs/`. The trial whose trace is `at_hand` is not read again."""
    for suite_id in sorted(path.name for path in location.runs.glob("*/")):
        for version in sealed_versions(location, suite_id):
            if at_hand and (at_hand.tried.suite, at_hand.tried.version) == (suite_id, version):
                yield at_hand
            else:
                yield from _of_folder(location, suite_id, version, "runs")
        yield from _of_jobs(Try(suite_id, None, None, "runs", "unregistered", 0), recorded_jobs(location, suite_id))


def keep(location: Location, traces: Iterable[TryTrace]) -> None:
    """Store traces where neither git nor deleting `runs/` reaches. No result depends on it, so it may fail."""
    with suppress(OSError):
        for trace in traces:
            (folder := location.local / ".tries").mkdir(parents=True, exist_ok=True)
            (location.local / ".gitignore").write_bytes(b"*\n")
            name = digest([trace.tried.suite, trace.tried.seal_digest, trace.tried.launches[:1]]).removeprefix(
                "sha256:"
            )
            write_json(folder / f"{name}.json", to_builtins(trace))


def _in_local_files(location: Location) -> Iterator[TryTrace]:
    for file in sorted(location.local.glob(".tries/*.json")):
        if trace := typed(read_json(file), TryTrace):
            yield structs.replace(trace, tried=structs.replace(trace.tried, found_in=".twoarm"))
    for folder in sorted(location.local.glob("*/v[0-9]*/")):
        if folder.name[1:].isdecimal():
            local = LocalFiles(location, folder.parent.name, int(folder.name[1:]))
            # A pilot's journal starts at its versions, where a trial's starts at its seal.
            pilots = {digest([methodology, local.version]) for methodology in range(1, 100)}
            anchor, launch = local.last_launch()
            if anchor in pilots:
                yield from _of_jobs(Try(local.suite_id, None, None, ".twoarm", "unregistered", 0), os.listdir(folder))
            elif anchor:
                tried = Try(local.suite_id, local.version, anchor, ".twoarm", "unknown", 0, launches=(launch,))
                yield from _of_jobs(tried, os.listdir(folder))


def _in_git(location: Location) -> Iterator[TryTrace]:
    """The traces on any branch or stash, and in the reflog: of each seal, the commit with the longest journal."""
    wanted = [f":(glob)runs/*/v*/{name}" for name in (SEAL, JOURNAL)] + [":(glob)runs/*/*--*--r*.json"]
    flags = "--all", "--reflog", "--full-history", "-m", "--relative", "--no-renames", "--diff-filter=AM", "--name-only"
    log = user_git(location.folder, "-c", "core.quotePath=off", "log", *flags, "--format=%H", "--", *wanted)
    commit, places, pilots = "", {}, defaultdict(set)
    for line in filter(None, log.text.splitlines()):
        if len(parts := PurePosixPath(line).parts) == 1:
            commit = line
        elif len(parts) == 3:
            pilots[parts[1]].add(parts[2].removesuffix(".json"))
        elif parts[2][1:].isdecimal():
            places[f"{commit}:./{'/'.join(parts[:3])}"] = parts[1], int(parts[2][1:])
    for suite_id, names in pilots.items():
        yield from _of_jobs(Try(suite_id, None, None, "git", "unregistered", 0), names)
    asked = "".join(f"{place}/{name}\n" for place in places for name in (SEAL, JOURNAL)).encode()
    objects = user_git(location.folder, "cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=asked).text
    blobs = [line.rpartition(" ") for line in objects.splitlines()]
    sized = (
        (int(journal[2]) if journal[2].isdecimal() else 0, seal[0], place)
        for place, seal, journal in zip(places, blobs[::2], blobs[1::2], strict=False)
    )
    for place in {seal: place for _, seal, place in sorted(sized)}.values():
        yield from _of_commit(location, place, *places[place])


def _of_commit(location: Location, place: str, suite_id: str, version: int) -> Iterator[TryTrace]:
    tree = user_git(location.folder, "rev-parse", place).text
    packed = user_git(
        user_git(location.folder, "rev-parse", "--absolute-git-dir").text, "archive", "--format=tar", tree
    )
    if not packed.ok:
        return
    with tempfile.TemporaryDirectory() as top, tarfile.open(fileobj=io.BytesIO(packed.output)) as archive:
        then = Location(Path(top), Path(top))
        (folder := version_folder(then, suite_id, version)).mkdir(parents=True)
        for member in archive:
            if member.isfile() and "/" not in member.name and (content := archive.extractfile(member)):
                (folder / member.name).write_bytes(content.read())
        yield from _of_folder(then, suite_id, version, "git")


def history_of(resolved: ResolvedSuite, inputs: Inputs, own: TryTrace | None = None) -> SealHistory:
    location, arms = resolved.location, sealed_arms(resolved, inputs)
    every = [*_in_runs(location, own), *_in_local_files(location), *_in_git(location)]
    unbegun = [each.tried for each in every if each.tried.status == "not_started" and each.tried.found_in == "runs"]
    # What is known to have been sealed again before any launch is no try, though git may hold its seal.
    replaced = {digest for each in every for digest in each.history.replaced}
    replaced |= {
        each.seal_digest or ""
        for each in unbegun
        if (each.suite, each.version) == (resolved.suite.id, resolved.suite.version)
    }
    harmless = replaced | {each.seal_digest or "" for each in unbegun}
    related = [each for each in every if _is_related(each, resolved, arms)]
    keep(location, (each for each in sorted(related, key=lambda each: _known(each.tried)) if each.tried.jobs))
    known_tries = [each for trace in related for each in (trace.tried, *trace.history.tries)]
    best: list[Try] = []
    for each in sorted(known_tries, key=_known, reverse=True):
        best += [] if any(map(each.is_same, best)) else [each]
    tries = [each for each in best if each.jobs or each.seal_digest not in harmless]
    return SealHistory(tuple(sorted(tries, key=lambda each: (each.suite, each.version or 0))), tuple(sorted(replaced)))


def _known(tried: Try) -> tuple[bool, bool, int, bool]:
    """A key by which, of two traces of one try, the greater tells more."""
    return bool(tried.conclusions), len(tried.launches) > 1, tried.jobs, tried.found_in == "runs"


def _is_related(trace: TryTrace, resolved: ResolvedSuite, arms: list[SealedArm]) -> bool:
    if trace.tried.status == "unregistered" and trace.tried.suite == resolved.suite.id:
        return True
    return not trace.tasks.isdisjoint(resolved.tasks) and any(
        _is_same(first, arms[0]) and _is_same(second, treatment)
        for first, second in permutations(trace.arms, 2)
        for treatment in arms[1:]
    )


def _is_same(then: SealedArm, now: SealedArm) -> bool:
    """Whether two arms are one. A new name or an edit does not make another; another agent or model does."""
    same_agent = not then.harness or (then.harness, then.model) == (now.harness, now.model)
    return then.content == now.content or (_NUMBERED.sub("", then.id) == _NUMBERED.sub("", now.id) and same_agent)


def tries_since(resolved: ResolvedSuite, seal: Seal, ledger: Ledger) -> tuple[Try, ...]:
    """The tries that a trial does not name yet: a copy that ran after both were sealed, or its own lost run."""
    known, chain = (*seal.earlier_tries, *ledger.progress.later_tries), {each.digest for each in ledger.journal.entries}
    history = history_of(resolved, seal.inputs, _of_trial(seal, ledger, (), "runs"))
    others = (each for each in history.tries if each.jobs)
    return tuple(each for each in others if chain.isdisjoint(each.launches[-1:]) and not any(map(each.is_same, known)))


def keep_trace(location: Location, trial: Blinded | Results) -> None:
    if trial.seal and trial.ledger and trial.progress.attempts:
        results = trial.contrasts if isinstance(trial, Results) else []
        keep(location, [_of_trial(trial.seal, trial.ledger, results, "runs")])
