"""Jobs in words: what `show` prints, and what `view` shares with it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from msgspec import structs

from twoarm.analysis.jobs import JobList, JobRow, JobView, SessionSteps
from twoarm.analysis.tallies import refusal_sentence, refused_requests
from twoarm.core.documents import typed
from twoarm.core.errors import counted
from twoarm.core.money import dollars, to_usd
from twoarm.harnesses.protocol import Step, StepKind
from twoarm.render.numbers import amounts
from twoarm.render.text import blocks, paragraph, table
from twoarm.study.outcomes import BUILT_IN_OUTCOMES, Outcome
from twoarm.trial.records import Counts, GateRecord, Record

STEP_LABELS = {
    StepKind.MESSAGE: "says",
    StepKind.COMMAND: "runs",
    StepKind.READ: "reads",
    StepKind.EDIT: "edits",
    StepKind.SKILL: "skill",
    StepKind.TOOL: "tool",
}
SOME_STEPS = "[some steps were not kept]"
_COUNTS = {
    "turns": ("turn", ""),
    "tool_calls": ("tool call", ""),
    "commands": ("command", ""),
    "files_read": ("file", " read"),
    "test_runs": ("test run", ""),
    "lines_changed": ("line", " changed"),
}
_FIGURES = {"spend": "cost", "wall_time": "time", "tokens": "tokens", "turns": "turns", "tool_calls": "tool calls"}
_ABSENT = "Its transcripts and diff are not in this copy of the study."
_MAX_LINE_LENGTH = 400
_MARGIN = " " * 10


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
    counts = structs.asdict(record.counts or Counts())
    phrases = [counted(counts[name], noun) + rest for name, (noun, rest) in _COUNTS.items() if counts[name] is not None]
    return [f"{', '.join(phrases)}."] if phrases else []


def outcome_name(name: str, model_judged: Collection[str]) -> str:
    return f"{name} (model-judged)" if name in model_judged else name


def own_outcomes(view: JobView, record: Record) -> dict[str, str]:
    """A job's values of the outcomes that the methodology declares."""
    built_in = {*BUILT_IN_OUTCOMES, *_COUNTS} - {*record.outcome.values, *view.model_judged}
    return {
        outcome_name(name, view.model_judged): "no value" if value is None else f"{value:g}"
        for name, value in view.values.items()
        if name not in built_in
    }


def failed_tests(record: Record) -> tuple[str, tuple[str, ...]]:
    """A sentence on the tests, if the record has them, and those that it names as failed."""
    if not (tests := record.tests):
        return "", ()
    some = f"These {len(tests.failed):,} are among those that did not:"
    naming = some if len(tests.failed) < tests.required - tests.passed else "Not passed:"
    sentence = f"{tests.passed:,} of {counted(tests.required, 'required test')} passed."
    return f"{sentence} {naming}" if tests.failed else sentence, tests.failed


def gate_detail(gate: GateRecord, record: Record) -> str:
    """Why a gate failed, without the names of failed tests where those are listed apart."""
    detail = gate.detail or ""
    return detail.partition("; failed: ")[0] if record.tests and record.tests.failed else detail


def runs_of(session: SessionSteps) -> list[tuple[Step, int]]:
    """Each step, and how many times on end it was taken with the same result."""
    return [(step, len([*run])) for step, run in groupby(session.steps or ())]


def session_logs(view: JobView, record: Record | None) -> dict[str, str]:
    """What must stand in for steps: the output of a session that has none, or that went wrong."""
    if record is None:
        return {name: text for name, text in view.transcripts.items() if not _has_steps(name, view)}
    ended_well = {f"session-{index}.err.log" for index, each in enumerate(record.sessions, 1) if not each.is_error}
    with_steps = {f"session-{each.index}.err.log" for each in view.sessions if each.steps}
    return {
        name: text
        for name, text in view.transcripts.items()
        if name.startswith("session-") and not _has_steps(name, view) and name not in ended_well & with_steps
    }


def _has_steps(log: str, view: JobView) -> bool:
    return any(each.steps and log == f"session-{each.index}.log" for each in view.sessions)


def failed_gate_logs(view: JobView, record: Record | None) -> dict[str, str]:
    """Each failed gate's output. A batch has a log for each member, named as the gate's and then the member's."""
    gates = sorted((record and record.outcome.checks) or (), key=lambda gate: -len(str(gate.id)))
    logs: defaultdict[str, list[str]] = defaultdict(list)
    for name, text in view.transcripts.items():
        gate = next((each for each in gates if name.startswith((f"gate-{each.id}.", f"gate-{each.id}-"))), None)
        if gate and not gate.passed:
            logs[str(gate.id)].append(text if name == f"gate-{gate.id}.log" else f"[{name}]\n{text}")
    return {gate: "\n".join(texts) for gate, texts in logs.items()}


def _job_list_text(listed: JobList) -> str:
    if listed.blinded:
        closing = f"'{listed.suite}' is blinded until its stopping rule is met, so only a void job can be shown."
    else:
        closing = "To read one, add its name to this command, or a unique start of each part of it."
    return blocks(job_table(listed.jobs), paragraph(closing))


def job_table(jobs: Sequence[JobRow]) -> str:
    """A row for each job, without the columns in which nothing is known."""
    words = {
        "job": [job.id for job in jobs],
        "result": [result_words(job) for job in jobs],
        "uptake": ["" if job.uptake is None else "yes" if job.uptake else "no" for job in jobs],
    }
    figures = {heading: _column(jobs, name) for name, heading in _FIGURES.items()}
    left, right = ([[name, *cells] for name, cells in part.items() if any(cells)] for part in (words, figures))
    return table(list(zip(*left, *right, strict=True)), len(left))


def result_words(job: JobRow) -> str:
    if job.accepted is None:
        return job.status.replace("_", " ")
    return "accepted" if job.accepted else "not accepted"


def _column(jobs: Sequence[JobRow], name: str) -> list[str]:
    values = [job.values.get(name) for job in jobs]
    cells = amounts(BUILT_IN_OUTCOMES.get(name, Outcome(name, name, "lower")), values)
    return ["" if value is None else cell for value, cell in zip(values, cells, strict=True)]


def job_text(view: JobView | JobList, *, raw: bool = False) -> str:
    if isinstance(view, JobList):
        return _job_list_text(view)
    record = typed(view.record, Record)
    heading = _recorded(view, record) if record else f"{view.job}: {view.status.replace('_', ' ')}."
    if view.folder:
        closing = f"The whole files are in {view.folder}/.{'' if raw else ' --raw prints all the output.'}"
    else:
        closing = _ABSENT if record or view.void_attempts else ""
    parts = _raw(view) if raw else _readable(view, record)
    return blocks(heading, "\n".join(void_sentences(view)), *parts, closing)


def _recorded(view: JobView, record: Record) -> str:
    outcome = record.outcome
    heading = (
        f"{record.id}: {'accepted' if outcome.completed else 'not accepted'}. "
        f"{cost_words(record)}, sandbox {record.sandbox or 'unknown'}."
    )
    rows = [[f"session {n}", each.ended or "", each.detail or ""] for n, each in enumerate(record.sessions, 1)]
    for gate in outcome.checks or ():
        rows.append([str(gate.id), "passed" if gate.passed else "FAILED", gate_detail(gate, record)])
    rows += [[name, value, ""] for name, value in own_outcomes(view, record).items()]
    rows += [] if record.uptake is None else [["uptake", "yes" if record.uptake else "no", ""]]
    tests, failed = failed_tests(record)
    lines = [heading, *map(paragraph, count_sentences(record)), table(rows, left=3), tests]
    lines += [f"  {name}" for name in failed] + [f"Warning: {warning}." for warning in record.warnings]
    lines += [paragraph(refusal_sentence(refused))] if (refused := refused_requests(record)) else []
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
    for gate, text in failed_gate_logs(view, record).items():
        yield f"{gate} printed:\n{_excerpt(text, 60, '  ')}"


def _conversation(session: SessionSteps) -> str:
    steps = session.steps or []
    title = f"Session {session.index}, {counted(len(steps), 'step')}:" if steps else f"Session {session.index}:"
    prompt = [_labelled("prompt", session.prompt, 20)] if session.prompt else []
    lines = [_step(*run) for run in runs_of(session)] + [f"  {SOME_STEPS}"] * (not session.whole)
    return "\n".join([title, *prompt, *lines])


def _step(step: Step, times: int) -> str:
    label = f"{'> ' * step.delegated}{STEP_LABELS[step.kind]}"
    lines = [_labelled(label, step.text, 40 if step.kind is StepKind.MESSAGE else 8)]
    # What a read or an edit gives back is the file, which tells nothing of the agent.
    if step.result and (step.failed or step.kind in (StepKind.COMMAND, StepKind.TOOL)):
        lines.append(_excerpt(step.result, 10 if step.failed else 4, f"{_MARGIN}| "))
    return "\n".join(lines + [f"{_MARGIN}FAILED"] * step.failed + [f"{_MARGIN}[{times:,} times]"] * (times > 1))


def _labelled(label: str, text: str, most_lines: int) -> str:
    return f"  {label}".ljust(len(_MARGIN)) + _excerpt(text, most_lines, _MARGIN, 2000)[len(_MARGIN) :]


def _excerpt(text: str, most_lines: int, margin: str, longest: int = _MAX_LINE_LENGTH) -> str:
    lines, half = text.rstrip().replace("\r\n", "\n").split("\n"), most_lines // 2
    if len(lines) > most_lines + 1:
        lines[half:-half] = [f"[{len(lines) - most_lines:,} lines left out]"]
    return "\n".join(f"{margin}{line[:longest]}{' [...]' * (len(line) > longest)}".rstrip() for line in lines)
