"""One job as the page shows it, shortened to fit. The page's script only lays these out, and words nothing."""

from collections.abc import Sequence

from msgspec import Struct, structs

from twoarm.analysis.jobs import JobRow, JobView
from twoarm.core.documents import typed
from twoarm.core.errors import counted
from twoarm.render import job_text as words
from twoarm.render.numbers import amount
from twoarm.render.text import inert
from twoarm.study.outcomes import BUILT_IN_OUTCOMES
from twoarm.trial.records import Record

# What a mark takes, with room for its number.
_MARK = 40
# In characters: what an entry takes beside its texts, and the least that it is worth showing in.
_ENTRY_FRAME, _MIN_ENTRY = 40, 240


class PanelEntry(Struct, frozen=True, omit_defaults=True):
    """A step, a prompt, or a program's output."""

    label: str
    text: str
    result: str = ""
    failed: bool = False
    delegated: bool = False
    times: int = 1


def fair_share(sizes: Sequence[int], allowance: int) -> int:
    """The greatest size such that all fit if none may exceed it."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := allowance // (len(sizes) - done)):
            return share
        allowance -= size
    return max(sizes, default=0)


def shortened(text: str, most: int) -> str:
    """A text's start and end, cut at line breaks where they are near. Only a bare mark can exceed `most`."""
    if len(text) <= max(most, _MARK):
        return text
    half = max(0, most - _MARK) // 2
    head, tail = text[:half], text[len(text) - half :]
    if (last := head.rfind("\n")) > half // 2:
        head = head[:last]
    if 0 <= (first := tail.find("\n")) < half // 2:
        tail = tail[first + 1 :]
    return f"{head}\n[{len(text) - len(head) - len(tail):,} characters left out]\n{tail}"


def size_of(entries: Sequence[PanelEntry]) -> int:
    return sum(_ENTRY_FRAME + len(each.text) + len(each.result) for each in entries)


def fitted(entries: list[PanelEntry], allowance: int) -> list[PanelEntry]:
    """The entries, shortened to fit. Whole ones go, from the middle, only if short forms of all would not fit."""
    if size_of(entries) <= allowance:
        return entries
    if sum(min(size_of([each]), _MIN_ENTRY) for each in entries) > allowance:
        ends = max(0, allowance // _MIN_ENTRY - 1) // 2
        left_out = sum(each.times for each in entries[ends : len(entries) - ends])
        gap = PanelEntry("cut", f"[{counted(left_out, 'step')} left out]")
        entries = [*entries[:ends], gap, *entries[len(entries) - ends :]]
    sizes = [len(text) for each in entries for text in (each.text, each.result)]
    most = fair_share(sizes, allowance - _ENTRY_FRAME * len(entries))
    return [
        structs.replace(each, text=shortened(each.text, most), result=shortened(each.result, most)) for each in entries
    ]


class PanelCheck(Struct, frozen=True):
    name: str
    passed: bool
    detail: str


class Panel(Struct, frozen=True):
    """One job. `kept` is whether the study has its transcripts, and `cut` whether the page lacks some of them."""

    id: str
    arm: str
    repetition: int
    accepted: bool | None
    result: str
    facts: list[str]
    checks: list[PanelCheck]
    tests: str
    failed_tests: list[str]
    kept: bool
    cut: bool
    diff: str
    gate_logs: list[PanelEntry]
    steps: list[PanelEntry]


def panel_of(row: JobRow, view: JobView, allowance: int) -> Panel:
    """A job's panel, in which the diff, the failed gates' output and the steps share `allowance` characters."""
    record = typed(view.record, Record)
    tests, failed = words.failed_tests(record) if record else ("", ())
    diff, logs, steps = _plain(view.diff or ""), _logs(words.failed_gate_logs(view, record)), _steps(view, record)
    share = fair_share([len(diff), size_of(logs), size_of(steps)], allowance)
    shown = shortened(diff, share), fitted(logs, share), fitted(steps, share)
    facts = [*(_facts(row, view, record) if record else ()), *words.void_sentences(view)]
    diff_lost = not view.diff and record and record.outcome.changed_files
    return Panel(
        row.id,
        row.arm,
        row.repetition,
        row.accepted,
        words.result_words(row),
        [*map(inert, facts), *["The methodology excludes this job."] * row.excluded],
        _checks(record) if record else [],
        tests,
        [*map(inert, failed)],
        view.folder is not None and not diff_lost,
        shown != (diff, logs, steps),
        *shown,
    )


def _facts(row: JobRow, view: JobView, record: Record) -> list[str]:
    seconds = row.values.get("wall_time")
    time = "" if seconds is None else f", {amount(BUILT_IN_OUTCOMES['wall_time'], seconds)}"
    values = [f"{name}: {value}." for name, value in words.own_outcomes(view, record).items()]
    uptake = "" if row.uptake is None else f" Uptake: {'yes' if row.uptake else 'no'}."
    return [
        f"{words.cost_words(record)}{time}.{uptake}",
        *words.count_sentences(record),
        *[" ".join(values)] * bool(values),
        *(f"Warning: {warning}." for warning in record.warnings),
    ]


def _checks(record: Record) -> list[PanelCheck]:
    sessions = [
        PanelCheck(f"session {index}", False, inert(": ".join(filter(None, [each.ended, each.detail]))))
        for index, each in enumerate(record.sessions, 1)
        if each.is_error
    ]
    return sessions + [
        PanelCheck(inert(str(each.id)), bool(each.passed), inert(words.gate_detail(each, record)))
        for each in record.outcome.checks or ()
    ]


def _steps(view: JobView, record: Record | None) -> list[PanelEntry]:
    entries = []
    for session in view.sessions:
        entries += [PanelEntry("prompt", _plain(session.prompt))] if session.prompt else []
        for step, times in words.runs_of(session):
            texts = words.STEP_LABELS[step.kind], _plain(step.text), _plain(step.result)
            entries.append(PanelEntry(*texts, step.failed, step.delegated, times))
        entries += [] if session.whole else [PanelEntry("cut", words.SOME_STEPS)]
    return entries + _logs(words.session_logs(view, record))


def _logs(by_name: dict[str, str]) -> list[PanelEntry]:
    return [PanelEntry("output", inert(name), _plain(text)) for name, text in by_name.items()]


def _plain(text: str) -> str:
    return inert(text.replace("\r\n", "\n")).rstrip("\n")
