"""Inspect AI's logs, as `.eval` or `.json`: a log is an arm, a sample a task, and an epoch a repetition."""

import json
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from twoarm.analysis.importers.cells import read_name
from twoarm.analysis.importers.layout import Layout
from twoarm.analysis.importers.source import Amount, Source, as_log, check_text_size, graded, quoted, score_of, total
from twoarm.analysis.observations import Observation
from twoarm.core.errors import Refused, counted, listing

_HEADER, _START, _SUMMARIES = "header.json", "_journal/start.json", "summaries.json"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


class _Usage(Struct):
    total_tokens: Amount | None = None
    total_cost: Amount | None = None


class _Score(Struct):
    value: object = None


class _Sample(Struct):
    id: int | str
    epoch: int
    scores: dict[str, _Score] | None = None
    model_usage: dict[str, _Usage] = {}
    total_time: Amount | None = None
    error: object = None
    invalidation: object = None

    def named_scores(self) -> Iterator[tuple[str, object]]:
        for name, score in (self.scores or {}).items():
            if isinstance(score.value, dict):
                yield from ((f"{name}.{key}", value) for key, value in score.value.items())
            else:
                yield name, score.value


class _Config(Struct):
    epochs_reducer: list[str] | None = None


class _Spec(Struct):
    task: str
    model: str
    config: _Config | None = None


class _Log(Struct):
    eval: _Spec
    status: str = "started"
    samples: list[_Sample] | None = None


def is_log(document: object) -> bool:
    return isinstance(document, dict) and "plan" in document and isinstance(document.get("eval"), dict)


def archived_log(path: Path, source: Source) -> object | None:
    """An `.eval` log as a `.json` one would have it, without the transcripts. None for a zip file that is no log."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        names = set()
    if not names & {_HEADER, _START} and path.suffix.lower() != ".eval":
        return None
    # Its parts are packed with zstd.
    if sys.version_info >= (3, 14):
        from zipfile import ZipFile
    else:
        from backports.zstd.zipfile import ZipFile

    head = _HEADER if _HEADER in names else _START
    try:
        with ZipFile(path) as archive:
            parts = [_SUMMARIES] if _SUMMARIES in names else _journalled(names)
            check_text_size(sum(archive.getinfo(name).file_size for name in (head, *parts)), source.file)
            samples = [sample for name in parts for sample in json.loads(archive.read(name))]
            header = json.loads(archive.read(head))
            # Only a whole sample says that it was invalidated.
            for sample in samples if header.get("invalidated") else ():
                if (name := f"samples/{sample['id']}_epoch_{sample['epoch']}.json") in names:
                    check_text_size(archive.getinfo(name).file_size, source.file)
                    sample["invalidation"] = json.loads(archive.read(name)).get("invalidation")
            return {**header, "samples": samples}
    except Refused:
        raise
    # A damaged part raises whatever its zip, zstd or JSON parser does.
    except Exception as error:
        message = "This Inspect AI log is damaged, or is still being written. Restore it, or let its run end."
        raise Refused(source.finding("unreadable_file", message)) from error


def _journalled(names: Iterable[str]) -> list[str]:
    """The summaries of a run that did not finish, oldest first."""
    numbered = [name for name in names if re.fullmatch(r"_journal/summaries/[0-9]+\.json", name)]
    return sorted(numbered, key=lambda name: (len(name), name))


def read_inspect(document: object, source: Source, layout: Layout) -> None:
    log = as_log(document, _Log, source, "Inspect AI")
    # A sample that was run again is logged again.
    samples = list({(str(sample.id), sample.epoch): sample for sample in log.samples or ()}.values())
    source.exact_tasks, source.task_set = True, log.eval.task
    scorer = _scorer(samples, layout.headings.get("accepted"), source)
    scores = [
        _number(dict(each.named_scores()).get(scorer), each, source) if each.invalidation is None else None
        for each in samples
    ]
    for sample, score in zip(samples, scores, strict=True):
        source.rows.append(
            Observation(str(sample.id), read_name(log.eval.model), sample.epoch, None, _values(sample, score))
        )
    tally = Counter(map(_remark, samples, scores))
    source.notes += [f"{counted(number, 'sample')} {what}." for what, number in sorted(tally.items()) if what]
    if not samples:
        source.notes.append("This log has no samples.")
    elif log.status != "success":
        source.notes.append(f"The run did not finish (its status is {quoted(log.status)}), so samples may be missing.")
    if (reducers := log.eval.config and log.eval.config.epochs_reducer) and "mean" not in reducers:
        source.notes.append(f"Epochs are averaged here, where Inspect's own figure uses {listing(reducers)}.")


def _remark(sample: _Sample, score: float | None) -> str:
    if sample.invalidation is not None:
        return "had been invalidated, and counted as unknown"
    if score is not None:
        return "" if sample.error is None else "ended in an error but had a score, which counts"
    return ("had no score" if sample.error is None else "ended in an error") + ", and counted as unknown"


def _scorer(samples: Sequence[_Sample], chosen: str | None, source: Source) -> str:
    names = list(dict.fromkeys(name for sample in samples for name, _ in sample.named_scores()))
    if not names or chosen in names or (chosen is None and len(names) == 1):
        return chosen or next(iter(names), "")
    message = (
        f"This log has the scores {listing(map(quoted, names))}. "
        "Name the one that decides acceptance with --column accepted=NAME."
    )
    raise Refused(source.finding("unknown_reward", message))


def _number(value: object, sample: _Sample, source: Source) -> float | None:
    """A score as Inspect reads it, except that Inspect takes what it cannot read for 0."""
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    try:
        return None if value is None else score_of(float(value))  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        message = (
            f"Sample {quoted(sample.id)} has the score {quoted(value)}. Only C, P, I, N, yes, no or a number counts."
        )
        raise Refused(source.finding("unreadable_cell", message)) from None


def _values(sample: _Sample, score: float | None) -> Mapping[str, float | None]:
    if score is None and (sample.error is not None or sample.invalidation is not None):
        return {"acceptance": None}
    return {
        **graded(score),
        "spend": total(usage.total_cost for usage in sample.model_usage.values()),
        "wall_time": sample.total_time,
        "tokens": total(usage.total_tokens for usage in sample.model_usage.values()),
    }
