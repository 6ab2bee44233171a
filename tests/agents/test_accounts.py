"""Ways to log in, and prices."""

import pytest
from agents.model_server import PORT
from agents.trials import CLAUDE, CODEX, KEY, SOLVE

from twoarm.harnesses.protocol import Price

URL = f"http://127.0.0.1:{PORT}/v1"


@pytest.mark.parametrize("program", [CLAUDE, CODEX], ids=str)
def test_a_model_with_no_list_price_is_charged_at_the_suites(solo, program):
    report = solo.run(program, SOLVE, model="house-model", prices={"house-model": Price(1, 0.5, 2)})
    assert report.usage.cost_microusd == solo.cost() > 0


@pytest.mark.parametrize(("program", "model"), [(CLAUDE, "anthropic/claude-sonnet-4-5"), (CODEX, "openai/gpt-5.5")])
def test_a_gateways_name_for_a_model_has_its_price(solo, program, model):
    assert solo.run(program, SOLVE, model=model).usage.cost_microusd == solo.cost() > 0


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"])
def test_claude_code_logs_in_with_a_token(solo, variable):
    solo.run(CLAUDE, env={variable: KEY, CLAUDE.key_variable: None, "ANTHROPIC_CUSTOM_HEADERS": "X-Team: payments"})
    (request,) = solo.requests()
    assert (request["headers"]["authorization"], request["headers"]["x-team"]) == (f"Bearer {KEY}", "payments")


@pytest.mark.parametrize(
    ("variable", "settings"),
    [
        ("CODEX_API_KEY", [f'openai_base_url="{URL}"']),
        ("OWN_KEY", ['model_provider="own"', f'model_providers.own={{name="own",base_url="{URL}",env_key="OWN_KEY"}}']),
    ],
    ids=["built-in", "own"],
)
def test_codex_logs_in_to_a_provider(solo, variable, settings):
    args = [word for setting in settings for word in ("-c", setting)]
    report = solo.run(CODEX, args=args, env={variable: KEY, CODEX.key_variable: None, CODEX.url_variable: None})
    assert [request["headers"]["authorization"] for request in solo.requests()] == [f"Bearer {KEY}"]
    assert report.usage.cost_microusd == solo.cost()
