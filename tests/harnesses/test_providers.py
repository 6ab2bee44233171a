"""What each harness needs in order to reach its provider."""

import pytest

from twoarm.harnesses.protocol import Agent
from twoarm.harnesses.registry import HARNESSES

URL = "http://gateway.test:8080/v1"
OWN = ("-c", 'model_provider="own"', "-c", f'model_providers.own={{base_url="{URL}",env_key="KEY"}}')


@pytest.mark.parametrize(
    ("agent", "environment", "urls"),
    [
        (Agent("claude-code"), {}, ["https://api.anthropic.com"]),
        (Agent("claude-code"), {"ANTHROPIC_BASE_URL": URL}, [URL]),
        (Agent("claude-code"), {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BASE_URL": URL}, []),
        (Agent("codex"), {"OPENAI_API_KEY": "k"}, ["https://api.openai.com/v1"]),
        (Agent("codex", args=("-c", 'model_provider="openai"')), {}, ["https://api.openai.com/v1"]),
        (Agent("codex"), {"CODEX_ACCESS_TOKEN": "t"}, ["https://chatgpt.com", "https://auth.openai.com"]),
        (Agent("codex", args=OWN), {"OPENAI_BASE_URL": "http://other.test"}, [URL]),
        (Agent("gemini-cli"), {}, ["https://generativelanguage.googleapis.com"]),
        (Agent("gemini-cli"), {"GOOGLE_GEMINI_BASE_URL": URL}, [URL]),
        (Agent("opencode", "openrouter/openai/gpt-5.5"), {"OPENAI_BASE_URL": URL}, ["https://openrouter.ai/api/v1"]),
        (Agent("command", gateway="openai"), {"OPENAI_API_BASE": URL}, [URL]),
        (Agent("opencode", "house/model"), {}, []),
        (Agent("command"), {"HOUSE_BASE_URL": URL, "DOCS": "http://other.test"}, [URL]),
    ],
)
def test_addresses(agent, environment, urls):
    harness = HARNESSES[agent.harness]
    route = harness.route(agent, environment)
    assert ([route.url] if route else list(harness.provider_urls(agent, environment))) == urls


@pytest.mark.parametrize(
    ("agent", "environment", "carried"),
    [
        (Agent("claude-code"), {"CLAUDE_CODE_OAUTH_TOKEN": "t"}, True),
        (Agent("claude-code"), {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": URL}, False),
        (Agent("codex", args=OWN), {}, True),
        (Agent("codex", args=("--oss",)), {}, False),
        (Agent("gemini-cli"), {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_API_KEY": "k"}, True),
        (Agent("gemini-cli"), {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_PROJECT": "p"}, False),
        (Agent("command"), {"OPENAI_API_KEY": "k"}, False),
    ],
)
def test_which_routes_the_gateway_carries(agent, environment, carried):
    assert bool(HARNESSES[agent.harness].route(agent, environment)) is carried


@pytest.mark.parametrize(
    ("agent", "environment", "remedy"),
    [
        (Agent("gemini-cli"), {"GEMINI_API_KEY": "k"}, None),
        (Agent("gemini-cli"), {"GOOGLE_API_KEY": "k"}, "set GEMINI_API_KEY"),
        (Agent("gemini-cli"), {"GOOGLE_API_KEY": "k", "GOOGLE_GENAI_USE_VERTEXAI": "true"}, None),
        (Agent("gemini-cli"), {"GEMINI_API_KEY": "k", "GEMINI_CLI_HOME": "/x"}, "take GEMINI_CLI_HOME out"),
        (Agent("opencode", "openai/gpt-5.5"), {"ANTHROPIC_API_KEY": "k"}, "set OPENAI_API_KEY"),
        (Agent("opencode", "house/model"), {}, None),
        (Agent("command", gateway="google"), {"OPENAI_API_KEY": "k"}, "set GEMINI_API_KEY"),
        (Agent("command", gateway="openai"), {"OPENAI_BASE_URL": URL}, None),
        (Agent("opencode", "house/model"), {"XDG_DATA_HOME": "/x"}, "take XDG_DATA_HOME out"),
    ],
)
def test_credentials(agent, environment, remedy):
    said = HARNESSES[agent.harness].lacks_credentials(environment, agent)
    assert said.startswith(remedy) if remedy else said is None
