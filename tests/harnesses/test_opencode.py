"""The rows here are those of the pinned program, cut down to the keys that are read."""

import json
import os
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from twoarm.harnesses.opencode import output as opencode_store
from twoarm.harnesses.protocol import Ending, Step, StepKind

MODEL = "openai/gpt-5.5"  # $5 in, $0.50 read and $30 out, a million tokens
COST = 1000 * 5 + 2000 * 0.5 + 50 * 30
PAID = {"type": "step-finish", "tokens": {"input": 1000, "output": 20, "reasoning": 30, "cache": {"read": 2000}}}
STARTED = {"type": "step_start"}
TABLES = """
    create table if not exists session as
        select 'main' id, null parent_id, '1.19.5' version union select 'child', 'main', '1.19.5';
    create table if not exists message (id, session_id, time_created, data);
    create table if not exists part (id, message_id, data);
"""


@pytest.fixture
def opencode(replay):
    return partial(replay, "opencode", model=MODEL)


def stores(session, number, *parts, of="main", **message):
    session.logs.mkdir(parents=True, exist_ok=True)
    data = json.dumps({"role": "assistant", "providerID": "openai", "modelID": "gpt-5.5", **message})
    with closing(sqlite3.connect(session.logs / "opencode.db")) as database, database:
        database.executescript(TABLES)
        database.execute("insert into message values (?, ?, ?, ?)", (number, of, number, data))
        for index, part in enumerate(parts):
            database.execute("insert into part values (?, ?, ?)", (f"{number}.{index}", number, json.dumps(part)))
    return session.prints(STARTED)


def api_error(status, body=""):
    return {"name": "APIError", "data": {"message": "No", "statusCode": status, "responseBody": body}}


def test_reasoning_and_delegated_work_are_charged_and_an_earlier_session_is_not(opencode, tmp_path):
    stores(opencode(root=tmp_path), 1, PAID)
    session = stores(stores(opencode(root=tmp_path), 2, PAID, finish="stop"), 3, PAID, of="child")
    report = session.ends(0)
    assert (report.ending, report.usage.cost_microusd, report.version) == (Ending.FINISHED, 2 * COST, "1.19.5")


def test_a_stop_while_a_tool_runs_leaves_the_cost_unknown_and_keeps_the_step(opencode):
    patch = {"type": "tool", "tool": "apply_patch", "state": {"input": {"patchText": "*** Add File: a.py\n+1"}}}
    report = stores(stores(opencode(), 1, PAID), 2, patch).ends(None)
    assert (report.usage.cost_microusd, report.steps) == (None, (Step(StepKind.EDIT, "a.py"),))


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ({"error": api_error(400, '{"type": "budget_exceeded"}')}, Ending.RATE_LIMITED),
        ({"error": api_error(400)}, Ending.VOID),
        ({"error": api_error(503)}, Ending.VOID),
        ({"error": {"name": "ContextOverflowError"}}, Ending.FAILED),
        ({"finish": "length"}, Ending.FAILED),
    ],
)
def test_endings_after_an_answered_request(opencode, message, ending):
    report = stores(stores(opencode(), 1, PAID, finish="tool-calls"), 2, **message).ends(1)
    assert (report.ending, report.usage.cost_microusd) == (ending, COST)


def test_a_stop_while_it_retries_takes_that_failures_ending(opencode):
    session = stores(stores(opencode(), 1, PAID, finish="tool-calls"), 2)
    (session.logs / "log").mkdir()
    line = 'timestamp=T level=ERROR run=a message="stream error" small=false error.error="AI_APICallError: Rate limit"'
    (session.logs / "log/opencode.log").write_text(f"{line}\n")
    assert session.ends(None).ending == Ending.RATE_LIMITED


@pytest.mark.parametrize(("tool", "ending"), [("skill", Ending.VOID), ("grep", Ending.FINISHED)])
def test_a_skill_that_was_lost_for_want_of_ripgrep_is_not_scored(opencode, tool, ending):
    lost = {"type": "tool", "tool": tool, "state": {"status": "error", "error": "ripgrep execution failed"}}
    report = stores(opencode(), 1, lost, PAID, finish="stop").ends(0)
    assert (report.ending, "could not run ripgrep" in report.warnings[0]) == (ending, True)


@pytest.mark.parametrize("harm", ["delete", "garble", "pipe", "link", "endless"])
def test_a_harmed_database_gives_an_unknown_cost_and_not_a_smaller_one(opencode, harm, monkeypatch):
    monkeypatch.setattr(opencode_store, "MAX_INSTRUCTIONS", 100_000)
    session = stores(opencode(), 1, PAID, finish="stop")
    file = session.logs / "opencode.db"
    if harm == "link":
        session.logs.symlink_to(session.logs.rename(session.home / "elsewhere"))
    elif harm == "endless":
        with closing(sqlite3.connect(file)) as database:
            rows = (
                "with recursive n(id) as (select 1 union all select id + 1 from n) select id, 0, 0 from n where id < 0"
            )
            database.executescript(f"drop table part; create view part (id, message_id, data) as {rows}")
    elif harm == "garble":
        file.write_text("No database." * 100)
    else:
        file.unlink()
        if harm == "pipe":
            os.mkfifo(file)
    report = session.ends(0)
    assert (report.usage.cost_microusd, report.steps) == (None, None)
