from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoarm.harnesses.prices import MAX_MODELS, Bill, Request, cost
from twoarm.harnesses.protocol import Agent, Price, Tokens
from twoarm.harnesses.registry import HARNESSES

SONNET = "claude-sonnet-4-5"


@pytest.mark.parametrize(
    ("asked", "usd"),
    [
        (Request(SONNET, Tokens(1000, 1000, 1000, 1000)), "0.02205"),
        (Request(SONNET, Tokens(0, 1000, 0, 0), hour_cache_writes=1000), "0.006"),
        (Request(SONNET, Tokens(), web_searches=3), "0.03"),
        (Request(SONNET, Tokens(1000), reported_usd=Decimal("0.5")), "0.5"),
        (Request("gpt-5.5", Tokens(1000, 0, 1000, 1000)), "0.0355"),
        (Request("gpt-5.5", Tokens(1000, 0, 1000, 1000), tier="priority"), "0.08875"),
        (Request("us.anthropic.claude-sonnet-4-5-20250929-v1:0", Tokens(1000, 0, 0, 1000)), "0.0198"),
        (Request("global.anthropic.claude-sonnet-4-6", Tokens(1000, 0, 0, 1000)), "0.018"),
        (Request("bedrock/eu.anthropic.claude-sonnet-4-6", Tokens(1000, 0, 0, 1000)), "0.0198"),
        (Request("arn:aws:bedrock:x:1:inference-profile/us.anthropic.claude-sonnet-4-6", Tokens(1000)), "0.0033"),
        (Request("claude-sonnet-4-5@20250929", Tokens(1000, 0, 0, 1000)), "0.018"),
        (Request("openai/gpt-5.5", Tokens(1000, 0, 1000, 1000)), "0.0355"),
        (Request("openrouter/anthropic/claude-sonnet-4.5", Tokens(1000, 0, 0, 1000)), "0.018"),
        (Request("gateway/gpt-5.5", Tokens(1000)), "0.005"),
    ],
)
def test_list_prices(asked, usd):
    assert cost(asked, {}) == Decimal(usd)


def test_short_requests_are_not_priced_as_one_long_one():
    bill = Bill({}, "gpt-5.5")
    for number in range(10):
        bill.add(number, Request("gpt-5.5", Tokens(100_000)))
    assert bill.settled(complete=True).cost_microusd == 5_000_000
    assert cost(Request("gpt-5.5", Tokens(1_000_000)), {}) > 5


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 10**6)), max_size=20))
def test_a_bill_counts_each_request_once_at_its_fullest_and_rounds_once(heard):
    bill = Bill({"m": Price(0.07, 0.011, 1.3)}, "m")
    for key, output in heard:
        bill.add(key, Request("m", Tokens(3, 2, 7, output)))
    fullest = dict(sorted(heard)).values()
    exact = sum(5 * Fraction("0.07") + 7 * Fraction("0.011") + output * Fraction("1.3") for output in fullest)
    assert bill.settled(complete=True).cost_microusd == int(exact + Fraction(1, 2))
    assert bill.tokens == sum(12 + output for output in fullest)


def test_a_log_of_endless_models_is_cut_short_and_its_cost_unknown():
    bill = Bill({}, SONNET)
    for number in range(MAX_MODELS + 5):
        bill.add(number, Request(f"m{number}", Tokens(1), reported_usd=Decimal(1)))
    assert (len(bill), bill.settled(complete=True).cost_microusd) == (MAX_MODELS, None)


@pytest.mark.parametrize(
    ("agent", "refusal"),
    [
        (Agent("codex", "gpt-5.5"), None),
        (Agent("codex", "openai/gpt-5.5"), None),
        (Agent("codex", "openai/house-model"), "no price is known"),
        (Agent("claude-code", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"), None),
        (Agent("codex", "house-model"), 'prices: {"house-model"'),
        (Agent("codex", "house-model", prices={"house-model": Price(0, 0, 0)}), None),
        (Agent("codex", "gpt-5.5", args=("--ephemeral",)), "--ephemeral"),
        (Agent("codex", "gpt-5.5", args=("-c", 'model = "gpt-5.2"')), "variant's `model`"),
        (Agent("codex", "gpt-5.5", args=("-m", "gpt-5.2")), "variant's `model`"),
        (Agent("codex", "gpt-5.5", args=("-c", 'model_reasoning_effort="high"')), None),
        (Agent("claude-code", "opus", args=("--model=haiku",)), "variant's `model`"),
        (Agent("claude-code", "opus", args=("--output-format", "json")), "--output-format"),
        (Agent("claude-code", "opus"), None),
        (Agent("gemini-cli", HARNESSES["gemini-cli"].usual_model), None),
        (Agent("gemini-cli", "auto"), "no price is known"),
        (Agent("opencode", HARNESSES["opencode"].usual_model), None),
        (Agent("opencode", "ollama/deepseek-r1"), "no price is known"),
        (Agent("opencode", "lmstudio/openai/gpt-oss-20b"), "no price is known"),
        (Agent("opencode", "my-vllm/deepseek/deepseek-chat"), "no price is known"),
        (Agent("opencode", "ollama/deepseek-r1", prices={"ollama/deepseek-r1": Price(0, 0, 0)}), None),
        (Agent("opencode", "deepseek/deepseek-chat"), None),
        (Agent("opencode", "openrouter/deepseek/deepseek-r1"), None),
        (Agent("codex", "deepseek-r1", args=("--oss",)), "no price is known"),
        (Agent("opencode", "gpt-5.5"), "PROVIDER/MODEL"),
        (Agent("claude-code", f"{SONNET}[1m]"), None),
        (Agent("claude-code", "house-model"), 'prices: {"house-model"'),
    ],
)
def test_an_agent_whose_cost_could_not_be_known_is_refused(agent, refusal):
    said = HARNESSES[agent.harness].unpriced(agent)
    assert refusal in said if refusal else said is None
