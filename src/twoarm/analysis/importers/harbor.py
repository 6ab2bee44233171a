"""Harbor job folders: each trial's result.json is a row, and the folder's name is its arm."""

import json
import os
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct

from twoarm.analysis.importers.cells import read_name
from twoarm.analysis.importers.layout import Layout
from twoarm.analysis.importers.source import Amount, Faults, Source, check_text_size, graded, quoted, score_of, total
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Finding, Refused, counted, listing
from twoarm.core.files import text_of

_RESULT = "result.json"


class _Usage(Struct):
    cost_usd: Amount | None = None
    n_input_tokens: Amount | None = None
    n_output_tokens: Amount | None = None


class _Timing(Struct):
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def seconds(self) -> float | None:
        start, end = self.started_at, self.finished_at
        if start is None or end is None or (start.tzinfo is None) != (end.tzinfo is None) or end < start:
            return None
        return (end - start).total_seconds()


class _Step(Struct):
    agent_result: _Usage | None = None
    agent_execution: _Timing | None = None


class _Verdict(Struct):
    rewards: dict[str, object] | None = None


class _Model(Struct):
    name: str


class _Agent(Struct):
    name: str
    model_info: _Model | None = None

    def __str__(self) -> str:
        return self.name if self.model_info is None else f"{self.name} with {self.model_info.name}"


class _Trial(_Step, kw_only=True):
    task_name: Annotated[str, msgspec.Meta(min_length=1)]
    id: str | None = None
    source: str | None = None
    agent_info: _Agent | None = None
    verifier_result: _Verdict | None = None
    reward_valid: bool | None = None
    exception_info: object = None
    step_results: list[_Step] | None = None


def job_folders(folder: Path) -> list[Path]:
    """The folder itself, or the jobs in it if it is Harbor's jobs folder, or none."""
    results = list(folder.glob(f"*/{_RESULT}"))
    if any(map(_is_trial, results)):
        return [folder]
    if jobs := sorted({result.parent.parent for result in folder.glob(f"*/*/{_RESULT}")}):
        return jobs
    return [folder] if results else []  # Reading them says what is wrong with each.


def is_job(folder: Path) -> bool:
    return any(folder.glob(f"*/{_RESULT}"))


def _is_trial(result: Path) -> bool:
    try:
        return bool(_load(result))
    except Refused:
        return False


def read_job(folder: Path, layout: Layout, faults: Faults, seen: dict[str, Path]) -> Source:
    """One job folder's rows. `seen` holds every job's trials so far by id, since a copy must not count twice."""
    source, arm = Source(str(folder), zeroed_by="Harbor"), read_name(os.path.basename(os.path.abspath(folder)))
    agents: set[str] = set()
    tally: Counter[str] = Counter()
    for trial_folder in sorted(folder.iterdir()):
        path = trial_folder / _RESULT
        if not path.is_file():
            tally["never finished, and cannot be read"] += (trial_folder / "config.json").is_file()
            continue
        try:
            trial = _load(path)
            reward = _reward(trial, layout.headings.get("accepted"), path)
        except Refused as refused:
            faults.add(*refused.findings)
            continue
        if trial.id and seen.setdefault(trial.id, path) != path:
            faults.add(Finding("duplicate_row", f"This is the same trial as {seen[trial.id]}. Keep one.", str(path)))
        if trial.agent_info:
            agents.add(str(trial.agent_info))
        tally["had a null or invalid reward, left out of acceptance"] += reward is None
        tally["ended in an error but had a reward, which counts"] += reward is not None and bool(trial.exception_info)
        source.rows.append(Observation(read_name(trial.task_name), arm, None, None, graded(reward) | _usage(trial)))
        source.datasets.append(read_name(trial.source or "adhoc"))
    source.notes += [f"{counted(number, 'trial')} {what}." for what, number in sorted(tally.items()) if number]
    if len(agents) > 1:
        source.notes.append(f"This job mixes agents, which count as one arm: {listing(sorted(agents))}.")
    return source


def _load(path: Path) -> _Trial:
    check_text_size(path.stat().st_size, str(path))
    try:
        return msgspec.convert(json.loads(text_of(path.read_bytes()) or ""), _Trial)
    except (ValueError, RecursionError) as error:
        message = f"This is not a Harbor trial's result ({error}). Restore it, or move its folder out of the job."
        raise Refused(Finding("unreadable_trial", message, str(path))) from None


def _reward(trial: _Trial, chosen: str | None, path: Path) -> float | None:
    rewards = trial.verifier_result.rewards if trial.verifier_result else None
    if not rewards or trial.reward_valid is False:
        return None
    name = chosen or (next(iter(rewards)) if len(rewards) == 1 else "reward")
    if name not in rewards:
        message = (
            f"There is no reward {quoted(name)}, only {listing(map(quoted, rewards))}. "
            "Name the one that decides acceptance with --column accepted=NAME."
        )
        raise Refused(Finding("unknown_reward", message, str(path)))
    return score_of(rewards[name])


def _usage(trial: _Trial) -> dict[str, float | None]:
    steps = [step for step in trial.step_results or () if step.agent_result or step.agent_execution]
    usages = [trial.agent_result] if trial.agent_result else [step.agent_result or _Usage() for step in steps]
    timings = (
        [trial.agent_execution] if trial.agent_execution else [step.agent_execution or _Timing() for step in steps]
    )
    return {
        "spend": total(usage.cost_usd for usage in usages),
        "wall_time": total(timing.seconds for timing in timings),
        "tokens": total(count for usage in usages for count in (usage.n_input_tokens, usage.n_output_tokens)),
    }
