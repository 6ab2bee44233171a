"""The events here are those of the pinned program, cut down to the keys that are read."""

from functools import partial

import pytest

from twoarm.harnesses.protocol import Ending, Tokens

MODEL = "gemini-3.5-flash"  # $1.50 in, $0.15 read and $9 out, a million tokens
COST = 1000 * 1.5 + 2000 * 0.15 + 50 * 9


@pytest.fixture
def gemini(replay):
    return partial(replay, "gemini-cli", model=MODEL)


def message(number, **more):
    tokens = {"input": 3000, "cached": 2000, "output": 20, "thoughts": 30}
    return {"type": "gemini", "id": f"m{number}", "timestamp": f"T{number}", "model": MODEL, "tokens": tokens, **more}


def result(requests, error=None, status="success"):
    used = {"input_tokens": 3000, "cached": 2000, "output_tokens": 20, "total_tokens": 3050}
    stats = {"models": {MODEL: {key: count * requests for key, count in used.items()}}}
    return {"type": "result", "status": "error" if error else status, "error": error, "stats": stats}


def test_thinking_side_requests_and_searches_are_charged_and_a_message_once(gemini):
    searched = message(1, toolCalls=[{"name": "google_web_search"}])
    report = gemini().writes(message(1), searched, searched).prints(result(3)).ends(0)
    assert (report.usage.cost_microusd, report.turns) == (3 * COST + 14_000, 1)
    assert report.usage.tokens_by_model == {MODEL: Tokens(3000, 0, 6000, 150)}


def test_a_killed_session_has_the_cost_in_its_logs_and_with_none_an_unknown_one(gemini):
    said = {"type": "message", "role": "assistant", "timestamp": "T1"}
    assert gemini().prints(said).writes(message(1)).ends(None).usage.cost_microusd == COST
    report = gemini().prints(said).ends(None)
    assert (report.usage.cost_microusd, report.steps) == (None, None)


@pytest.mark.parametrize(
    ("events", "exit_code", "ending", "detail"),
    [
        ([result(1, {"message": "[API Error: No]"})], 173, Ending.RATE_LIMITED, "rate limit"),
        ([result(1, {"message": "[API Error: No]"})], 247, Ending.VOID, "server error"),
        ([result(1, {"message": "[API Error: You're out of extra usage]"})], 144, Ending.RATE_LIMITED, "quota"),
        ([result(1, {"message": "[API Error: No]"})], 144, Ending.VOID, "not known to be the agent's"),
        ([result(1, {"message": "[API Error: fetch failed]"})], 1, Ending.VOID, "could not be reached"),
        ([result(1, {"type": "FatalTurnLimitedError", "message": "Max"})], 53, Ending.FAILED, "turns"),
        ([{"type": "error", "message": "Loop detected, stopping"}, result(1)], 0, Ending.FAILED, "loop"),
        ([result(1, status="error")], 0, Ending.FAILED, "no usable answer"),
    ],
)
def test_endings_after_an_answered_request(gemini, events, exit_code, ending, detail):
    report = gemini().writes(message(1)).prints(*events).ends(exit_code)
    assert (report.ending, report.usage.cost_microusd) == (ending, COST)
    assert detail in report.detail


@pytest.mark.parametrize(("at", "ending"), [("T3", Ending.RATE_LIMITED), ("T1", Ending.FAILED)])
def test_a_stop_while_it_retries_takes_that_failures_ending(gemini, at, ending):
    session = gemini().writes(message(2))
    with open(session.conversation.environment["GEMINI_DEBUG_LOG_FILE"], "w") as log:
        print(f"[{at}] [WARN] Attempt 1 failed with status 429. Retrying with backoff...", file=log)
    assert session.ends(None).ending == ending
