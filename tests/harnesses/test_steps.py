import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoarm.harnesses import logs
from twoarm.harnesses.protocol import Agent, Session, Step, StepKind
from twoarm.harnesses.registry import HARNESSES

RAN = '{"kind": "command", "text": "pytest"}\n'


def session_in(folder):
    return Session("Fix it", None, 1, folder / "work", folder, folder, False, {})


def report_of(folder, written):
    conversation = HARNESSES["command"].begin(Agent("command", command=("agent",)), session_in(folder))
    if written is not None:
        with open(conversation.environment["TWOARM_STEPS_FILE"], "w", newline="") as file:
            file.write(written)
    return conversation.report(0)


def test_a_command_agent_appends_its_steps(tmp_path):
    lines = [
        {"kind": "Read", "text": f"{tmp_path}/work/./a.py"},
        {"kind": "command", "text": "pytest", "result": "1 failed", "failed": True},
        {"kind": "message", "text": "STATUS: done"},
        {"kind": "message", "text": "Looked.", "delegated": True},
    ]
    report = report_of(tmp_path, "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines)))
    assert report.steps == (
        Step(StepKind.READ, "a.py"),
        Step(StepKind.COMMAND, "pytest", "1 failed", failed=True),
        Step(StepKind.MESSAGE, "STATUS: done"),
        Step(StepKind.MESSAGE, "Looked.", delegated=True),
    )
    assert (report.last_message, report.warnings) == ("STATUS: done", ())


@pytest.mark.parametrize(
    ("written", "count", "warned"),
    [
        (None, None, False),
        ("", 0, False),
        (RAN * 2 + RAN[:20], 2, False),
        (RAN + '{"kind": "shell", "text": "ls"}', None, True),
        ('{"kind": "command"}\n' + RAN, None, True),
        (RAN * (logs.MAX_STEPS + 1), None, False),
    ],
    ids=["no file", "empty", "cut short", "wrong kind", "no text", "too many"],
)
def test_steps_are_all_counted_or_unknown(tmp_path, written, count, warned):
    report = report_of(tmp_path, written)
    assert (None if report.steps is None else len(report.steps), bool(report.warnings)) == (count, warned)


@given(st.integers(0, 1200), st.integers(0, 1200))
def test_a_cut_keeps_the_last_line_and_leaves_no_part_of_a_secret(tmp_path_factory, before, after):
    gathered = logs.Steps(session_in(tmp_path_factory.getbasetemp()), {})
    gathered.add(1, StepKind.COMMAND, "env")
    gathered.finish(1, f"{' ' * before}x {'. ' * before}KEY=SECRET {'. ' * after}\nlast \ud800", failed=False)
    result = gathered.in_order()[0].result
    assert len(result) <= logs.MAX_RESULT_LENGTH + 5 and result.endswith("\nlast ?")
    assert not set(result.replace("KEY=SECRET", "")) & set("KEY=SECRT")
