"""Codex, through `codex exec`. docs/agents.md gives the reason for each flag."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from twoarm.harnesses import codex_settings, endings, prices
from twoarm.harnesses.codex_output import CodexConversation
from twoarm.harnesses.program import NO_PROVIDER_TOOLS, PROMPT_AS_TEXT, STUB_KEY, Program
from twoarm.harnesses.protocol import Agent, Session
from twoarm.harnesses.unread import Reading

FLAGS = ("--json", "--trust", "--dangerously-bypass-hook-trust", "--skip-git-repo-check")
# Codex refuses a repeated flag, but a later -c or a flag in the arm's `args` overrides these.
CONFIG = (
    'approval_policy="never"',
    # Its own sandbox can fail silently, and where it works it forbids commits, which the other agents may make.
    'sandbox_mode="danger-full-access"',
    "allow_login_shell=false",
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    "features.apps=false",
    "features.unbounded_connection_retries=false",
    "mcp_optional_startup_grace_ms=60000",
)


class Codex(Program):
    executable, npm_package, usual_model = "codex", "@openai/codex", "gpt-5.5"
    instructions, personal_instructions = ("AGENTS.md",), ("AGENTS.override.md",)
    skill_folders = (".agents/skills", ".codex/skills")
    settings_files = (".codex/config.toml", ".codex/hooks.json")
    credentials = ("CODEX_API_KEY", "OPENAI_API_KEY", "CODEX_ACCESS_TOKEN")
    settings = ("OPENAI_BASE_URL", "CODEX_CA_CERTIFICATE")
    revisions = (
        f"it runs in a workspace that has lost its .git, and {endings.REVISION}",
        f"{PROMPT_AS_TEXT}, {NO_PROVIDER_TOOLS}, and on macOS it may commit",
    )

    def unpriced(self, agent: Agent) -> str | None:
        if "--ephemeral" in agent.args:
            return "with --ephemeral, Codex writes no log from which its cost could be read. Take it out of `args`"
        local = any(re.search(r"""^--oss$|model_provider\s*=\s*["']?(ollama|lmstudio)""", word) for word in agent.words)
        return prices.model_in_args(agent) or prices.unpriced(agent, agent.model or "", listed=not local)

    def lacks_credentials(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        if environment.get("CODEX_HOME"):
            return "take CODEX_HOME out of `env` and `pass_env`: each job needs settings and logs of its own"
        if _picks_provider(agent):
            keys = re.findall(r"""env_key\s*=\s*["']?(\w+)""", " ".join(agent.words))
            missing = [key for key in keys if not {**environment, **_api_key(environment)}.get(key)]
            return (
                f"set {missing[0]}, which the provider in `args` names, and list it in `pass_env`" if missing else None
            )
        if _api_key(environment) or (environment.get("CODEX_ACCESS_TOKEN") and not environment.get("OPENAI_BASE_URL")):
            return None
        return (
            "set CODEX_API_KEY or OPENAI_API_KEY; or, for a ChatGPT workspace with no gateway, CODEX_ACCESS_TOKEN. "
            "Sessions have a fresh HOME, so they cannot see your login"
        )

    def reading(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> Reading:
        return codex_settings.reading(workspace, differing)

    def unread(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> list[str]:
        return super().unread(agent, workspace, differing) + codex_settings.cut_short(workspace, differing, agent.words)

    def skill_uptake(self, skill: str) -> str:
        """It has no tool for skills: the model opens the file with a command."""
        return rf'"command":".*/{re.escape(skill)}/SKILL\.md'

    def provider_urls(self, agent: Agent, environment: Mapping[str, str]) -> Sequence[str]:
        given = re.findall(r"""base_url\s*=\s*["']?(https?://[^"'\s,}]+)""", " ".join(agent.words))
        if _picks_provider(agent):
            return given
        if gateway := environment.get("OPENAI_BASE_URL"):
            return (gateway,)
        logins = ("https://chatgpt.com", "https://auth.openai.com")
        return given or (("https://api.openai.com",) if _api_key(environment) else logins)

    def aimed_at(self, url: str, agent: Agent, folder: Path) -> tuple[Sequence[str], Mapping[str, str]]:
        provider = f'model_providers.stub={{name="stub",base_url="{url}/v1",env_key="CODEX_API_KEY"}}'
        return ("-c", 'model_provider="stub"', "-c", provider), {"CODEX_API_KEY": STUB_KEY}

    def begin(self, agent: Agent, session: Session) -> CodexConversation:
        config = list(CONFIG)
        # With plugins on, it fetches a catalogue that may change during a trial. An arm that installed one needs them.
        if not os.path.exists(session.home / ".codex" / "plugins"):
            config.append("features.plugins=false")
        # Otherwise a server that does not start goes unmentioned. In a later session, the agent may have broken it.
        if not os.path.exists(session.home / ".codex" / "sessions"):
            config += codex_settings.requiring_servers(session.home, session.workspace)
        # Codex itself ignores this variable, and would send a gateway's key to OpenAI.
        if (gateway := session.environment.get("OPENAI_BASE_URL")) and not _picks_provider(agent):
            provider = f'name="gateway",base_url={json.dumps(gateway)},env_key="CODEX_API_KEY",request_max_retries=1'
            config += ['model_provider="gateway"', f"model_providers.gateway={{{provider}}}"]
        argv = [*self.program(agent), "exec", *(flag for flag in FLAGS if flag not in agent.args)]
        argv += ["--model", agent.model or ""]
        for setting in config:
            argv += ["-c", setting]
        argv += agent.args
        if not session.open_network:
            argv += ["-c", 'web_search="disabled"']
        session = replace(session, prompt=_as_text(session))
        return CodexConversation(argv, _api_key(session.environment), agent, session)


def _as_text(session: Session) -> str:
    """Codex loads a skill that `$name` or a link `[$name](path)` mentions, and has no escape but a word joiner."""
    skills = codex_settings.skill_names(session.home, session.workspace)

    def parted(mention: re.Match[str]) -> str:
        loads = mention[2] or mention[1].rstrip(":").rpartition(":")[2] in skills
        return f"$\N{WORD JOINER}{mention[0][1:]}" if loads else mention[0]

    return re.sub(r"\$([\w:-]+)(\]\s*\()?", parted, session.prompt, flags=re.ASCII)


def _api_key(environment: Mapping[str, str]) -> dict[str, str]:
    """`codex exec` reads only CODEX_API_KEY, and would prefer it to a subscription's token."""
    fallback = environment.get("OPENAI_BASE_URL") or not environment.get("CODEX_ACCESS_TOKEN")
    key = environment.get("CODEX_API_KEY") or (environment.get("OPENAI_API_KEY") if fallback else None)
    return {"CODEX_API_KEY": key} if key else {}


def _picks_provider(agent: Agent) -> bool:
    return any(re.search(r"model_provider\s*=|^--oss$", word) for word in agent.words)
