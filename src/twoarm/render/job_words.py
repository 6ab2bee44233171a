"""What is told of one job, the same in the terminal and in `view`."""

from collections import defaultdict
from collections.abc import Collection
from itertools import groupby

from msgspec import structs

from twoarm.findings import counted
from twoarm.harnesses.protocol import Step, StepKind
from twoarm.ledger.records import Counts, GateRecord, Record
from twoarm.money import dollars, to_usd
from twoarm.results.attempt_files import SessionSteps
from twoarm.results.job_view import JobView
from twoarm.study.outcomes import BUILT_IN_OUTCOMES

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
    told = [counted(counts[name], noun) + rest for name, (noun, rest) in _COUNTS.items() if counts[name] is not None]
    return [f"{', '.join(told)}."] if told else []


def outcome_name(name: str, model_judged: Collection[str]) -> str:
    return f"{name} (model-judged)" if name in model_judged else name


def own_outcomes(view: JobView, record: Record) -> dict[str, str]:
    """Those that the methodology declares."""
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
    """Without the names of failed tests, where those are listed apart."""
    detail = gate.detail or ""
    return detail.partition("; failed: ")[0] if record.tests and record.tests.failed else detail


def runs_of(session: SessionSteps) -> list[tuple[Step, int]]:
    """Each step, and how many times on end it was taken with the same result."""
    return [(step, len([*run])) for step, run in groupby(session.steps or ())]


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


def failed_gate_logs(view: JobView, record: Record | None) -> dict[str, str]:
    """By gate. A batch has a log for each member, named as the gate's with the member's id after it."""
    gates = sorted((record and record.outcome.checks) or (), key=lambda gate: -len(str(gate.id)))
    logs: defaultdict[str, list[str]] = defaultdict(list)
    for name, text in view.transcripts.items():
        gate = next((each for each in gates if name.startswith((f"gate-{each.id}.", f"gate-{each.id}-"))), None)
        if gate and not gate.passed:
            logs[str(gate.id)].append(text if name == f"gate-{gate.id}.log" else f"[{name}]\n{text}")
    return {gate: "\n".join(texts) for gate, texts in logs.items()}
