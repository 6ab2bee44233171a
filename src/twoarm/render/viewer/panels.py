"""One job as the page shows it. The page's script only lays these out, and words nothing."""

from collections.abc import Sequence

from msgspec import Struct, structs

from twoarm.documents import typed
from twoarm.findings import counted
from twoarm.ledger.records import Record
from twoarm.render import job as words
from twoarm.render.comparison import amount
from twoarm.render.job_list import result_words
from twoarm.render.text import inert
from twoarm.render.viewer.cutting import fair_share, shortened
from twoarm.results.job_rows import JobRow
from twoarm.results.job_view import JobView
from twoarm.study.outcomes import BUILT_IN_OUTCOMES

# In characters: what an entry takes beside its texts, and the least that it is worth showing in.
_ENTRY_FRAME, _LEAST_ENTRY = 40, 240


class Entry(Struct, frozen=True, omit_defaults=True):
    """A step, a prompt, or a program's output."""

    label: str
    text: str
    result: str = ""
    failed: bool = False
    delegated: bool = False


class Check(Struct, frozen=True):
    """`log` is the name of its output, which `gate_logs` has if it failed."""

    name: str
    passed: bool
    detail: str
    log: str = ""


class Panel(Struct, frozen=True):
    """`kept` is whether the study has the job's transcripts, and `cut` whether the page lacks some of what it has."""

    id: str
    arm: str
    repetition: int
    accepted: bool | None
    result: str
    facts: list[str]
    checks: list[Check]
    tests: str
    failed_tests: list[str]
    kept: bool
    cut: bool
    diff: str
    gate_logs: list[Entry]
    steps: list[Entry]


def panel_of(row: JobRow, view: JobView, allowance: int, *, excluded: bool) -> Panel:
    """`allowance` is in characters, for the diff, the failed gates' output and the steps together."""
    record = typed(view.record, Record)
    tests, failed = words.failed_tests(record) if record else ("", ())
    diff, logs, steps = _plain(view.diff or ""), _logs(words.failed_gate_logs(view, record)), _steps(view, record)
    share = fair_share([len(diff), _size(logs), _size(steps)], allowance)
    fitted = shortened(diff, share), _fitted(logs, share), _fitted(steps, share)
    facts = [*(_facts(row, record) if record else ()), *words.void_sentences(view)]
    return Panel(
        row.id,
        row.arm,
        row.repetition,
        row.accepted,
        result_words(row),
        [*map(inert, facts), *["The methodology excludes this job."] * excluded],
        _checks(record) if record else [],
        tests,
        [*map(inert, failed)],
        view.folder is not None,
        fitted != (diff, logs, steps),
        *fitted,
    )


def _facts(row: JobRow, record: Record) -> list[str]:
    seconds = row.values.get("wall_time")
    time = "" if seconds is None else f", {amount(BUILT_IN_OUTCOMES['wall_time'], seconds)}"
    values = [f"{name}: {value:g}." for name, value in record.outcome.values.items() if value is not None]
    uptake = "" if row.uptake is None else f" Uptake: {'yes' if row.uptake else 'no'}."
    return [
        f"{words.cost_words(record)}{time}.{uptake}",
        *words.count_sentences(record),
        *[" ".join(values)] * bool(values),
        *(f"Warning: {warning}." for warning in record.warnings),
    ]


def _checks(record: Record) -> list[Check]:
    sessions = [
        Check(f"session {index}", False, inert(": ".join(filter(None, [each.ended, each.detail]))))
        for index, each in enumerate(record.sessions, 1)
        if each.is_error
    ]
    return sessions + [
        Check(inert(str(each.id)), bool(each.passed), inert(each.detail or ""), inert(words.gate_log(each)))
        for each in record.outcome.checks or ()
    ]


def _steps(view: JobView, record: Record | None) -> list[Entry]:
    entries = []
    for session in view.sessions:
        entries += [Entry("prompt", _plain(session.prompt))] if session.prompt else []
        entries += [
            Entry(words.STEP_LABELS[step.kind], _plain(step.text), _plain(step.result), step.failed, step.delegated)
            for step in session.steps or ()
        ]
    return entries + _logs(words.session_logs(view, record))


def _logs(by_name: dict[str, str]) -> list[Entry]:
    return [Entry("output", inert(name), _plain(text)) for name, text in by_name.items()]


def _plain(text: str) -> str:
    return inert(text.replace("\r\n", "\n")).rstrip("\n")


def _size(entries: Sequence[Entry]) -> int:
    return sum(_ENTRY_FRAME + len(each.text) + len(each.result) for each in entries)


def _fitted(entries: list[Entry], allowance: int) -> list[Entry]:
    """Whole entries go, from the middle, only where even short forms of them all would not fit."""
    if _size(entries) <= allowance:
        return entries
    if sum(min(_size([each]), _LEAST_ENTRY) for each in entries) > allowance:
        ends = allowance // _LEAST_ENTRY // 2
        gap = Entry("cut", f"[{counted(len(entries) - 2 * ends, 'step')} left out]")
        entries = [*entries[:ends], gap, *entries[len(entries) - ends :]]
    sizes = [len(text) for each in entries for text in (each.text, each.result)]
    most = fair_share(sizes, allowance - _ENTRY_FRAME * len(entries))
    return [
        structs.replace(each, text=shortened(each.text, most), result=shortened(each.result, most)) for each in entries
    ]
