"""What `show` prints."""

from collections.abc import Iterator

from twoarm.documents import typed
from twoarm.findings import counted
from twoarm.harnesses.protocol import Step, StepKind
from twoarm.ledger.records import Record
from twoarm.render import job_words as words
from twoarm.render.job_list import job_list_text
from twoarm.render.text import blocks, paragraph, table
from twoarm.results.attempt_files import SessionSteps
from twoarm.results.job_view import JobList, JobView

_ABSENT = "Its transcripts and diff are not in this copy of the study."
_LONGEST_LINE = 400
_MARGIN = " " * 10


def job_text(view: JobView | JobList, *, raw: bool = False) -> str:
    if isinstance(view, JobList):
        return job_list_text(view)
    record = typed(view.record, Record)
    heading = _recorded(view, record) if record else f"{view.job}: {view.status.replace('_', ' ')}."
    if view.folder:
        closing = f"The whole files are in {view.folder}/.{'' if raw else ' --raw prints all the output.'}"
    else:
        closing = _ABSENT if record or view.void_attempts else ""
    parts = _raw(view) if raw else _readable(view, record)
    return blocks(heading, "\n".join(words.void_sentences(view)), *parts, closing)


def _recorded(view: JobView, record: Record) -> str:
    outcome = record.outcome
    heading = (
        f"{record.id}: {'accepted' if outcome.completed else 'not accepted'}. "
        f"{words.cost_words(record)}, sandbox {record.sandbox or 'unknown'}."
    )
    rows = [[f"session {n}", each.ended or "", each.detail or ""] for n, each in enumerate(record.sessions, 1)]
    for gate in outcome.checks or ():
        rows.append([str(gate.id), "passed" if gate.passed else "FAILED", words.gate_detail(gate, record)])
    rows += [[name, value, ""] for name, value in words.own_outcomes(view, record).items()]
    rows += [] if record.uptake is None else [["uptake", "yes" if record.uptake else "no", ""]]
    tests, failed = words.failed_tests(record)
    lines = [heading, *map(paragraph, words.count_sentences(record)), table(rows, left=3), tests]
    lines += [f"  {name}" for name in failed] + [f"Warning: {warning}." for warning in record.warnings]
    return "\n".join(filter(None, lines))


def _raw(view: JobView) -> Iterator[str]:
    parts = ({"diff": view.diff} if view.diff else {}) | view.transcripts
    return (f"{name}:\n{text.rstrip()}" for name, text in parts.items())


def _readable(view: JobView, record: Record | None) -> Iterator[str]:
    yield from (_conversation(each) for each in view.sessions if each.prompt or each.steps)
    yield from (f"{name}:\n{_excerpt(text, 60, '  ')}" for name, text in words.session_logs(view, record).items())
    if view.diff:
        yield f"diff:\n{_excerpt(view.diff, 200, '  ')}"
    elif record and record.outcome.changed_files == ():
        yield "It changed no file."
    for gate, text in words.failed_gate_logs(view, record).items():
        yield f"{gate} printed:\n{_excerpt(text, 60, '  ')}"


def _conversation(session: SessionSteps) -> str:
    steps = session.steps or []
    title = f"Session {session.index}, {counted(len(steps), 'step')}:" if steps else f"Session {session.index}:"
    prompt = [_labelled("prompt", session.prompt, 20)] if session.prompt else []
    told = [_step(*run) for run in words.runs_of(session)] + [f"  {words.SOME_STEPS}"] * (not session.whole)
    return "\n".join([title, *prompt, *told])


def _step(step: Step, times: int) -> str:
    label = f"{'> ' * step.delegated}{words.STEP_LABELS[step.kind]}"
    lines = [_labelled(label, step.text, 40 if step.kind is StepKind.MESSAGE else 8)]
    # What a read or an edit gives back is the file, which tells nothing of the agent.
    if step.result and (step.failed or step.kind in (StepKind.COMMAND, StepKind.TOOL)):
        lines.append(_excerpt(step.result, 10 if step.failed else 4, f"{_MARGIN}| "))
    return "\n".join(lines + [f"{_MARGIN}FAILED"] * step.failed + [f"{_MARGIN}[{times:,} times]"] * (times > 1))


def _labelled(label: str, text: str, most_lines: int) -> str:
    return f"  {label}".ljust(len(_MARGIN)) + _excerpt(text, most_lines, _MARGIN, 2000)[len(_MARGIN) :]


def _excerpt(text: str, most_lines: int, margin: str, longest: int = _LONGEST_LINE) -> str:
    lines, half = text.rstrip().replace("\r\n", "\n").split("\n"), most_lines // 2
    if len(lines) > most_lines + 1:
        lines[half:-half] = [f"[{len(lines) - most_lines:,} lines left out]"]
    return "\n".join(f"{margin}{line[:longest]}{' [...]' * (len(line) > longest)}".rstrip() for line in lines)
