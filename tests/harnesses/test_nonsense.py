"""An agent can print and log anything. None of it may raise, or reach a published field as prose."""

import os
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twoarm.core.money import MAX_USD
from twoarm.harnesses import logs
from twoarm.harnesses.protocol import Ending

AGENTS = [("claude-code", "claude-sonnet-4-5"), ("codex", "gpt-5.5"), ("gemini-cli", "gemini-3.5-flash")]
PROSE = "the agent's own words"
ODD = st.sampled_from(
    [None, True, -1, 0, 7, 429, 10**10, 10**30, 1.5, 1e300, float("nan"), PROSE, "\ud800", [], [{}], {}]
)


def some(*keys, **nested):
    """A mapping with these keys, each holding either its right shape or something odd."""
    values = dict.fromkeys(keys, ODD) | {key: shape | ODD for key, shape in nested.items()}
    return st.fixed_dictionaries(values)


def one(*choices):
    return st.sampled_from(choices)


MODEL = one("gpt-5.5", "claude-sonnet-4-5", "house-model")
USAGE = some(
    "input_tokens", "cached_input_tokens", "cache_creation_input_tokens", "output_tokens", "speed",
    cache_creation=some("ephemeral_1h_input_tokens"), server_tool_use=some("web_search_requests"),
)  # fmt: skip
BY_MODEL = st.dictionaries(MODEL | one(PROSE), some("inputTokens", "outputTokens", "costUSD", "costBasis"), max_size=2)
ERROR = some("codex_error_info", message=one("Reconnecting...", "{", "unexpected status 500"))
EVENTS = {
    "claude-code": some(
        "error", "api_error_status", "is_error", "num_turns", "parent_tool_use_id", "claude_code_version", "model",
        "mcp_servers", "plugin_errors", "exit_code",
        type=one("system", "assistant", "result"), subtype=one("init", "api_retry", "hook_response", "success"),
        message=some("id", model=MODEL, usage=USAGE), modelUsage=BY_MODEL,
    ),
    "gemini-cli": some(
        "id", "kind", "timestamp", "content", "status", "message", type=one("gemini", "result", "error"), model=MODEL,
        tokens=some("input", "cached", "thoughts"), error=some("type", "message"),
        toolCalls=st.lists(some("args", "result", name=one("invoke_agent", "read_file")), max_size=2),
        stats=some(models=st.dictionaries(MODEL | one(PROSE), some("input_tokens", "total_tokens"), max_size=2)),
    ),
    "codex": some(
        "thread_id", "message", "item",
        type=one("thread.started", "item.completed", "error", "turn.failed", "turn.completed", "session_meta",
                 "token_usage_record", "event_msg", "response_item"),
        error=ERROR, usage=USAGE,
        payload=some(
            "id", "thread_id", "response_id", "cli_version", model=MODEL, usage=USAGE, error=ERROR,
            type=one("task_complete", "thread_settings_applied", "web_search_call"),
            thread_settings=some("service_tier"), action=some(type=one("search")),
        ),
    ),
}  # fmt: skip


@pytest.mark.parametrize(("harness", "model"), AGENTS)
@settings(max_examples=80)
@given(data=st.data(), noise=st.binary(max_size=20), exit_code=one(0, 1, None))
def test_any_events_give_a_report(replay, harness, model, data, noise, exit_code):
    events = data.draw(st.lists(EVENTS[harness], min_size=1, max_size=5))
    session = replay(harness, model).prints(*events).writes(*events)
    session.conversation.hear(noise)
    report = session.ends(exit_code)
    assert report.usage.cost_microusd is None or 0 <= report.usage.cost_microusd <= MAX_USD * 10**6
    assert PROSE not in repr(replace(report, steps=None, last_message=None))
    assert report.ending != Ending.FINISHED or not exit_code


@pytest.mark.parametrize(("harness", "model"), AGENTS)
def test_pipes_links_and_endless_lines_in_the_log_folder_are_passed_over(replay, harness, model, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LINE_LENGTH", 1000)
    session = replay(harness, model).writes("x" * 5000)
    os.mkfifo(session.logs / "pipe.jsonl")
    (session.logs / "loop").symlink_to(session.logs)
    (session.logs / "link.jsonl").symlink_to(session.logs / "pipe.jsonl")
    session.conversation.hear(b"[" * 100_000)
    assert session.ends(1).usage.cost_microusd == 0


def test_a_log_too_large_to_read_is_damaged(tmp_path):
    folder = logs.LogFolder(tmp_path, b"")
    with (tmp_path / "sparse.jsonl").open("wb") as file:
        file.truncate(logs.MAX_BYTES + 1)
    assert (list(folder.new_lines()), folder.damaged) == ([], True)
