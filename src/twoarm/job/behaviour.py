"""What an agent did, as counts for its record. The steps themselves stay in the attempt's log folder."""

import re
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from twoarm.harnesses.protocol import Step, StepKind
from twoarm.job.spec import StepCount
from twoarm.job.workspace import Workspace
from twoarm.ledger.records import Counts

STATUS_REQUEST = "End your last message with a line that reads either `STATUS: done` or `STATUS: not done`."
# Models like to set such a line in bold, or as code.
_NOT_DONE = re.compile(r"[\W_]*status[\W_]*not[\W_]+done[\W_]*", re.IGNORECASE)
_RUNS_TESTS = re.compile(
    r"""(?:^|[;&|("']|\s-m|\b(?:npx|run|exec|timeout\ \d+\w?))\ {0,9}(?:\w{1,99}=\S{0,199}\ ){0,9}(?:[\w./-]{0,199}/)?
    (?: pytest | unittest | tox | nox | jest | vitest | mocha | rspec | ctest | node\ --test
      | (?:go|cargo|make|mvnw?|gradlew?|dotnet|(?:npm|pnpm|yarn|bun)(?:\ run)?)\ test )(?![\w./-])""",
    re.VERBOSE | re.MULTILINE,
)


def steps_name(index: int) -> str:
    """In the log folder: a session's steps, one JSON object a line."""
    return f"steps-{index}.jsonl"


def keep_steps(workspace: Workspace, index: int, steps: Sequence[Step]) -> None:
    mask = workspace.secrets.mask_text
    with workspace.transcript(steps_name(index)) as kept:
        for step in steps:
            kept.write(msgspec.json.encode(replace(step, text=mask(step.text), result=mask(step.result))) + b"\n")


def counts_of(steps: Sequence[Step] | None, turns: int | None, lines_changed: int) -> Counts:
    if steps is None:
        return Counts(turns=turns, lines_changed=lines_changed)
    commands = [step.text for step in steps if step.kind is StepKind.COMMAND]
    return Counts(
        turns=turns,
        tool_calls=sum(step.kind is not StepKind.MESSAGE for step in steps),
        commands=len(commands),
        files_read=len({path for step in steps if step.kind is StepKind.READ for path in step.text.splitlines()}),
        test_runs=sum(bool(_RUNS_TESTS.search(command)) for command in commands),
        lines_changed=lines_changed,
    )


def count(outcome: StepCount, steps: Sequence[Step] | None) -> int | None:
    if steps is None:
        return None
    sought = re.compile(outcome.matches or "", re.MULTILINE)
    return sum(bool(sought.search(step.text)) for step in steps if outcome.kind in (None, step.kind))


def declares_done(last_words: str) -> bool:
    """Saying nothing of it counts as done. A closing code fence is not a line of its own."""
    lines = [line for line in last_words.splitlines() if line.strip("` \t")]
    return not (lines and _NOT_DONE.fullmatch(lines[-1][-200:]))
