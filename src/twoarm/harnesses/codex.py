"""Codex, through `codex exec`. docs/agents.md gives the reason for each flag."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from twoarm.harnesses import codex_settings, endings, prices
from twoarm.harnesses.codex_output import CodexConversation
from twoarm.harnesses.program import STUB_KEY, Program
from twoarm.harnesses.protocol import Agent, Session
from twoarm.harnesses.unread import Reading

FLAGS = ("--json", "--trust", "--dangerously-bypass-hook-trust", "--skip-git-repo-check")
# Codex refuses a repeated flag, but a later -c or a flag in the arm's `args` overrides these.
CONFIG = (
    'approval_policy="never"',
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
    revisions = (f"it runs in a workspace that has lost its .git, and {endings.REVISION}",)

    def unpriced(self, agent: Agent) -> str | None:
        if "--ephemeral" in agent.args:
            return "with --ephemeral, Codex writes no log from which its cost could be read. Take it out of `args`"
        return prices.model_in_args(agent) or prices.unpriced(agent, agent.model or "")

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
        # Codex's own sandbox fails silently inside bubblewrap, and on a Linux where bubblewrap does not work.
        if sys.platform == "darwin" and not session.sandboxed:
            config += ['sandbox_mode="workspace-write"', "sandbox_workspace_write.network_access=true"]
        else:
            config.append('sandbox_mode="danger-full-access"')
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
        return CodexConversation([*argv, *agent.args], _api_key(session.environment), agent, session)


def _api_key(environment: Mapping[str, str]) -> dict[str, str]:
    """`codex exec` reads only CODEX_API_KEY, and would prefer it to a subscription's token."""
    fallback = environment.get("OPENAI_BASE_URL") or not environment.get("CODEX_ACCESS_TOKEN")
    key = environment.get("CODEX_API_KEY") or (environment.get("OPENAI_API_KEY") if fallback else None)
    return {"CODEX_API_KEY": key} if key else {}


def _picks_provider(agent: Agent) -> bool:
    return any(re.search(r"model_provider\s*=|^--oss$", word) for word in agent.words)
