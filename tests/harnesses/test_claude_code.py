"""The events here are those of the pinned program, cut down to the keys that are read."""

import json
from functools import partial

import pytest

from twoarm.harnesses.protocol import Agent, Ending, Price, Tokens
from twoarm.harnesses.registry import HARNESSES

MODEL = "claude-sonnet-4-5"  # $3 in, $3.75 written, $0.30 read and $15 out, a million tokens
INIT = {"type": "system", "subtype": "init", "model": MODEL, "claude_code_version": "2.1.358"}
RETRY = {"type": "system", "subtype": "api_retry", "error_status": 529, "error": "overloaded"}
MESSAGE_COST = 1000 * 3 + 400 * 3.75 + 2000 * 0.3 + 50 * 15


@pytest.fixture
def claude(replay):
    return partial(replay, "claude-code", model=MODEL)


def message(number, output=50, model=MODEL, **more):
    usage = {"input_tokens": 1000, "cache_creation_input_tokens": 400, "cache_read_input_tokens": 2000}
    body = {"id": f"msg_{number}", "model": model, "usage": {**usage, "output_tokens": output}}
    return {"type": "assistant", "message": body, **more}


def used(requests, usd, basis="list"):
    tokens = {"inputTokens": 1000, "cacheCreationInputTokens": 400, "cacheReadInputTokens": 2000, "outputTokens": 50}
    return {key: requests * count for key, count in tokens.items()} | {"costUSD": usd, "costBasis": basis}


def result(models, **more):
    event = {"type": "result", "subtype": "success", "is_error": False, "num_turns": 2}
    return event | {"model_usage_since_last_result": models} | more


def failure(error, status=None, **more):
    return {"type": "assistant", "is_api_error_message": True, "error": error, "api_error_status": status, **more}


def test_the_result_holds_side_requests_that_no_transcript_shows(claude):
    session = claude().prints(INIT, message(1, 1)).writes(message(1))
    report = session.prints(result({MODEL: used(2, 0.011700000000000002), "claude-haiku-4-5": used(1, 0.00195)})).ends(
        0
    )
    assert (report.ending, report.version, report.turns) == (Ending.FINISHED, "2.1.358", 2)
    assert report.usage.cost_microusd == 13_650
    assert report.usage.tokens_by_model == {
        MODEL: Tokens(2000, 800, 4000, 100),
        "claude-haiku-4-5": Tokens(1000, 400, 2000, 50),
    }


def test_each_result_adds_only_what_is_new(claude):
    first, second = result({MODEL: used(1, 0.00585)}), result({MODEL: used(2, 0.0117)})
    assert claude().prints(first, second).ends(0).usage.cost_microusd == 3 * MESSAGE_COST


def test_cumulative_results_of_an_older_program_are_not_summed(claude):
    older = [
        {"type": "result", "subtype": "success", "is_error": False, "modelUsage": {MODEL: used(n, n * 0.00585)}}
        for n in (1, 2)
    ]
    assert claude().prints(*older).ends(0).usage.cost_microusd == 2 * MESSAGE_COST


def test_a_killed_session_is_priced_from_its_transcripts_with_each_message_once(claude):
    session = claude().prints(INIT, message(1, 1), message(1, 1)).writes(message(1), message(1))
    session.writes(message(2), file="main/subagents/child.jsonl")
    assert session.conversation.usage().cost_microusd == 2 * MESSAGE_COST
    assert session.ends(None).usage.cost_microusd == 2 * MESSAGE_COST


def test_work_after_the_last_result_is_charged(claude):
    session = claude().writes(message(1), message(2)).prints(result({MODEL: used(1, 0.00585)}))
    assert session.ends(None).usage.cost_microusd == 2 * MESSAGE_COST


def test_placeholder_output_counts_are_not_taken_for_the_cost(claude):
    report = claude().prints(INIT, message(1, 1)).ends(None)
    assert report.usage.cost_microusd is None
    assert "the log is incomplete" in report.detail


def test_a_kill_between_a_message_and_its_transcript_leaves_the_cost_unknown(claude):
    session = claude().prints(INIT, message(1, 1), message(2, 1)).writes(message(1))
    assert session.ends(None).usage.cost_microusd is None


def test_compaction_is_in_no_transcript_so_only_a_result_gives_its_cost(claude):
    def cost(*last):
        session = claude().writes(message(1)).prints({"type": "system", "subtype": "compact_boundary"}, *last)
        return session.ends(None).usage.cost_microusd

    assert (cost(), cost(result({MODEL: used(2, 0.0117)}))) == (None, 2 * MESSAGE_COST)


def test_only_the_main_conversation_says_which_model_answered(claude):
    snapshot = message(1, model=f"{MODEL}-20250929")
    delegated = message(2, model="claude-haiku-4-5", parent_tool_use_id="toolu_1")
    synthetic = failure("unknown") | {"message": {"model": "<synthetic>"}}
    assert claude().prints(snapshot, delegated, synthetic).ends(1).answered_by == (f"{MODEL}-20250929",)


def test_what_an_arm_blocks_on_purpose_is_no_warning(claude):
    started = INIT | {"mcp_servers": [{"status": "connected"}, {"status": "disabled"}]}
    blocked = {"type": "system", "subtype": "hook_response", "exit_code": 2}
    denied = {"type": "system", "subtype": "permission_denied", "decision_reason_type": "rule"}
    assert claude().prints(started, blocked, denied).ends(0).warnings == ()


def test_an_earlier_sessions_transcript_is_not_charged_again(claude, tmp_path):
    claude(root=tmp_path).writes(message(1))
    assert claude(root=tmp_path).writes(message(2)).ends(None).usage.cost_microusd == MESSAGE_COST


def test_a_guessed_price_is_unknown_unless_the_suite_gives_one(claude):
    def cost(**options):
        session = claude(model="house-model", **options).writes(message(1, model="house-model"))
        return session.prints(result({"house-model": used(1, 9.99, "unknown")})).ends(0).usage.cost_microusd

    assert cost() is None
    assert cost(prices={"house-model": Price(1, 0.5, 2)}) == 1400 * 1 + 2000 * 0.5 + 50 * 2


def test_the_suites_price_for_an_alias_applies_to_the_model_behind_it(claude):
    session = claude(model="sonnet[1m]", prices={"sonnet[1m]": Price(1, 0, 0)})
    assert session.prints(INIT, result({MODEL: used(1, 0.00585)})).ends(0).usage.cost_microusd == 1400


@pytest.mark.parametrize(
    ("events", "exit_code", "ending", "detail"),
    [
        ([failure("authentication_failed", 401)], 1, Ending.VOID, "credentials"),
        ([failure("server_error", api_error="connection_failed")], 1, Ending.VOID, "could not be reached"),
        ([failure("billing_error", 400)], 1, Ending.RATE_LIMITED, "quota"),
        ([failure("invalid_request", 400)], 1, Ending.VOID, "rejected"),
        ([failure("invalid_request")], 1, Ending.FAILED, "refused"),
        ([result({}, is_error=True, terminal_reason="api_error", api_error_status=500)], 1, Ending.VOID, "server"),
        ([result({}, subtype="error_max_budget_usd", is_error=True)], 1, Ending.CAP, "cap"),
        ([result({}, subtype="error_max_turns", is_error=True)], 1, Ending.FAILED, "turns"),
        ([RETRY], None, Ending.VOID, "server"),
        ([RETRY, message(1)], None, Ending.FAILED, "stopped"),
        ([RETRY, result({})], 0, Ending.FINISHED, ""),
        ([result({})], None, Ending.FINISHED, "in the background"),
        ([failure("rate_limit", parent_tool_use_id="toolu_1"), result({})], 0, Ending.RATE_LIMITED, "rate limit"),
        ([failure("invalid_request", parent_tool_use_id="toolu_1"), result({})], 0, Ending.FINISHED, ""),
        ([], 139, Ending.FAILED, "exit 139"),
        ([result({})], 1, Ending.FAILED, "exit 1"),
    ],
)
def test_endings_after_an_answered_request(claude, events, exit_code, ending, detail):
    report = claude().writes(message(1)).prints(INIT, message(1, 1), *events).ends(exit_code)
    assert (report.ending, report.usage.cost_microusd is None) == (ending, False)
    assert detail in report.detail


@pytest.mark.parametrize("exit_code", [0, 1, None])
def test_a_session_that_no_model_answered_is_void_and_free(claude, exit_code):
    report = claude().prints(INIT, result({})).ends(exit_code)
    assert (report.ending, report.usage.cost_microusd) == (Ending.VOID, 0)


def test_its_own_cap_is_used_only_where_its_own_prices_are(claude):
    def flags(**options):
        return " ".join(claude(**options).conversation.argv)

    assert "--max-budget-usd 0.000250" in flags(cap=250)
    assert "--max-budget-usd" not in flags(cap=None) + flags(model="gpt-5.5") + flags(prices={MODEL: Price(1, 1, 1)})


def test_settings_that_setup_wrote_are_kept_and_a_link_is_not_written_through(claude, tmp_path):
    (tmp_path / "home/.claude").mkdir(parents=True)
    (tmp_path / "home/.claude/settings.json").write_text(
        '{"model": "kept", "hooks": {"PermissionRequest": ["theirs"]}}'
    )
    (tmp_path / "outside").write_text("untouched")
    (tmp_path / "home/.claude.json").symlink_to(tmp_path / "outside")
    for _ in range(2):
        claude(root=tmp_path)
    settings = json.loads((tmp_path / "home/.claude/settings.json").read_text())
    assert (settings["model"], settings["hooks"]["PermissionRequest"][0]) == ("kept", "theirs")
    assert len(settings["hooks"]["PermissionRequest"]) == 2
    assert (tmp_path / "outside").read_text() == "untouched"


@pytest.mark.parametrize(
    ("environment", "remedy"),
    [
        ({"ANTHROPIC_API_KEY": "k"}, None),
        ({"CLAUDE_CODE_OAUTH_TOKEN": "t"}, None),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, None),
        ({"ANTHROPIC_API_KEY": ""}, "set ANTHROPIC_API_KEY"),
        ({"ANTHROPIC_API_KEY": "k", "CLAUDE_CONFIG_DIR": "/x"}, "take CLAUDE_CONFIG_DIR out"),
    ],
)
def test_credentials(environment, remedy):
    said = HARNESSES["claude-code"].lacks_credentials(environment, Agent("claude-code", MODEL))
    assert said.startswith(remedy) if remedy else said is None
