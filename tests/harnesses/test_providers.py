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
        (Agent("codex"), {"OPENAI_API_KEY": "k"}, ["https://api.openai.com"]),
        (Agent("codex"), {"CODEX_ACCESS_TOKEN": "t"}, ["https://chatgpt.com", "https://auth.openai.com"]),
        (Agent("codex", args=OWN), {"OPENAI_BASE_URL": "http://other.test"}, [URL]),
        (Agent("gemini-cli"), {}, ["https://generativelanguage.googleapis.com"]),
        (Agent("gemini-cli"), {"GOOGLE_GEMINI_BASE_URL": URL}, [URL]),
        (Agent("opencode", "openrouter/openai/gpt-5.5"), {"OPENAI_BASE_URL": URL}, ["https://openrouter.ai"]),
        (Agent("opencode", "house/model"), {}, []),
        (Agent("command"), {"HOUSE_BASE_URL": URL, "DOCS": "http://other.test"}, [URL]),
    ],
)
def test_addresses(agent, environment, urls):
    assert list(HARNESSES[agent.harness].provider_urls(agent, environment)) == urls


@pytest.mark.parametrize(
    ("agent", "environment", "remedy"),
    [
        (Agent("gemini-cli"), {"GEMINI_API_KEY": "k"}, None),
        (Agent("gemini-cli"), {"GOOGLE_API_KEY": "k"}, "set GEMINI_API_KEY"),
        (Agent("gemini-cli"), {"GOOGLE_API_KEY": "k", "GOOGLE_GENAI_USE_VERTEXAI": "true"}, None),
        (Agent("gemini-cli"), {"GEMINI_API_KEY": "k", "GEMINI_CLI_HOME": "/x"}, "take GEMINI_CLI_HOME out"),
        (Agent("opencode", "openai/gpt-5.5"), {"ANTHROPIC_API_KEY": "k"}, "set OPENAI_API_KEY"),
        (Agent("opencode", "house/model"), {}, None),
        (Agent("opencode", "house/model"), {"XDG_DATA_HOME": "/x"}, "take XDG_DATA_HOME out"),
    ],
)
def test_credentials(agent, environment, remedy):
    said = HARNESSES[agent.harness].lacks_credentials(environment, agent)
    assert said.startswith(remedy) if remedy else said is None
