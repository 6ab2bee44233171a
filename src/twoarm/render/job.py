"""One job in words: what `show` prints, and what `view` tells of it too."""

from collections.abc import Iterator

from twoarm.documents import typed
from twoarm.findings import counted
from twoarm.harnesses.protocol import Step, StepKind
from twoarm.ledger.records import GateRecord, Record
from twoarm.money import dollars, to_usd
from twoarm.render.job_list import job_list_text
from twoarm.render.text import blocks, paragraph, table
from twoarm.results.attempt_files import SessionSteps
from twoarm.results.job_view import JobList, JobView

ABSENT = "Its transcripts and diff are not in this copy of the study."
STEP_LABELS = {
    StepKind.MESSAGE: "says",
    StepKind.COMMAND: "runs",
    StepKind.READ: "reads",
    StepKind.EDIT: "edits",
    StepKind.SKILL: "skill",
    StepKind.TOOL: "tool",
}
_LONGEST_LINE = 400
_MARGIN = " " * 10


def job_text(view: JobView | JobList, *, raw: bool = False) -> str:
    if isinstance(view, JobList):
        return job_list_text(view)
    record = typed(view.record, Record)
    heading = _recorded(record) if record else f"{view.job}: {view.status.replace('_', ' ')}."
    if view.folder:
        closing = f"The whole files are in {view.folder}/.{'' if raw else ' --raw prints all the output.'}"
    else:
        closing = ABSENT if record or view.void_attempts else ""
    return blocks(heading, "\n".join(void_sentences(view)), *(_raw(view) if raw else _readable(view, record)), closing)


def void_sentences(view: JobView) -> list[str]:
    return [
        f"Attempt {void.attempt} was void, and charged {dollars(void.charged_usd)}: {void.message}."
        for void in view.void_attempts
    ]


def cost_words(record: Record) -> str:
    cost, tokens = record.cost_microusd, record.tokens
    return (
        f"Cost {'unknown' if cost is None else dollars(to_usd(cost))}, "
        f"{'unknown' if tokens is None else format(tokens, ',')} tokens"
    )


def count_sentences(record: Record) -> list[str]:
    return []


def failed_tests(record: Record) -> tuple[str, tuple[str, ...]]:
    """A sentence on the tests, if the record has them, and those that it names as failed."""
    if not (tests := record.tests):
        return "", ()
    some = f"These {len(tests.failed):,} are among those that did not:"
    naming = some if len(tests.failed) < tests.required - tests.passed else "Not passed:"
    sentence = f"{tests.passed:,} of {counted(tests.required, 'required test')} passed."
    return f"{sentence} {naming}" if tests.failed else sentence, tests.failed


def session_logs(view: JobView, record: Record | None) -> dict[str, str]:
    """What must stand in for steps: the output of a session that has none, or that went wrong."""
    if record is None:
        return {name: text for name, text in view.transcripts.items() if not _is_retold(name, view)}
    ended_well = {f"session-{index}.err.log" for index, each in enumerate(record.sessions, 1) if not each.is_error}
    told = {f"session-{each.index}.err.log" for each in view.sessions if each.steps}
    return {
        name: text
        for name, text in view.transcripts.items()
        if name.startswith("session-") and not _is_retold(name, view) and name not in ended_well & told
    }


def _is_retold(log: str, view: JobView) -> bool:
    return any(each.steps and log == f"session-{each.index}.log" for each in view.sessions)


def gate_log(gate: GateRecord) -> str:
    return f"gate-{gate.id}.log"


def failed_gate_logs(view: JobView, record: Record | None) -> dict[str, str]:
    failed = {gate_log(gate) for gate in (record and record.outcome.checks) or () if not gate.passed}
    return {name: text for name, text in view.transcripts.items() if name in failed}


def _recorded(record: Record) -> str:
    outcome = record.outcome
    heading = (
        f"{record.id}: {'accepted' if outcome.completed else 'not accepted'}. "
        f"{cost_words(record)}, sandbox {record.sandbox or 'unknown'}."
    )
    rows = [[f"session {n}", each.ended or "", each.detail or ""] for n, each in enumerate(record.sessions, 1)]
    rows += [[str(each.id), "passed" if each.passed else "FAILED", each.detail or ""] for each in outcome.checks or ()]
    rows += [[name, "no value" if value is None else f"{value:g}", ""] for name, value in outcome.values.items()]
    rows += [] if record.uptake is None else [["uptake", "yes" if record.uptake else "no", ""]]
    tests, failed = failed_tests(record)
    lines = [heading, *map(paragraph, count_sentences(record)), table(rows, left=3), tests]
    lines += [f"  {name}" for name in failed] + [f"Warning: {warning}." for warning in record.warnings]
    return "\n".join(filter(None, lines))


def _raw(view: JobView) -> Iterator[str]:
    parts = ({"diff": view.diff} if view.diff else {}) | view.transcripts
    return (f"{name}:\n{text.rstrip()}" for name, text in parts.items())


def _readable(view: JobView, record: Record | None) -> Iterator[str]:
    yield from (_conversation(each) for each in view.sessions if each.prompt or each.steps)
    yield from (f"{name}:\n{_excerpt(text, 60, '  ')}" for name, text in session_logs(view, record).items())
    if view.diff:
        yield f"diff:\n{_excerpt(view.diff, 200, '  ')}"
    elif record and record.outcome.changed_files == ():
        yield "It changed no file."
    yield from (f"{name}:\n{_excerpt(text, 60, '  ')}" for name, text in failed_gate_logs(view, record).items())


def _conversation(session: SessionSteps) -> str:
    steps = session.steps or []
    title = f"Session {session.index}, {counted(len(steps), 'step')}:" if steps else f"Session {session.index}:"
    prompt = [_labelled("prompt", session.prompt, 20)] if session.prompt else []
    return "\n".join([title, *prompt, *map(_step, steps)])


def _step(step: Step) -> str:
    label = f"{'> ' * step.delegated}{STEP_LABELS[step.kind]}"
    lines = [_labelled(label, step.text, 40 if step.kind is StepKind.MESSAGE else 8)]
    # What a read or an edit gives back is the file, which tells nothing of the agent.
    if step.result and (step.failed or step.kind in (StepKind.COMMAND, StepKind.TOOL)):
        lines.append(_excerpt(step.result, 10 if step.failed else 4, f"{_MARGIN}| "))
    return "\n".join(lines + [f"{_MARGIN}FAILED"] * step.failed)


def _labelled(label: str, text: str, most_lines: int) -> str:
    return f"  {label}".ljust(len(_MARGIN)) + _excerpt(text, most_lines, _MARGIN, 2000)[len(_MARGIN) :]


def _excerpt(text: str, most_lines: int, margin: str, longest: int = _LONGEST_LINE) -> str:
    lines, half = text.rstrip().replace("\r\n", "\n").split("\n"), most_lines // 2
    if len(lines) > most_lines + 1:
        lines[half:-half] = [f"[{len(lines) - most_lines:,} lines left out]"]
    return "\n".join(f"{margin}{line[:longest]}{' [...]' * (len(line) > longest)}".rstrip() for line in lines)
