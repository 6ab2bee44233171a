"""Claude Code, in print mode. docs/agents.md gives the reason for each flag."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from twoarm.harnesses import claude_settings, endings, prices
from twoarm.harnesses.agent_files import ends_of
from twoarm.harnesses.claude_output import ClaudeConversation, plain
from twoarm.harnesses.program import NO_PROVIDER_TOOLS, PROMPT_AS_TEXT, STUB_KEY, Program
from twoarm.harnesses.protocol import Agent, Session
from twoarm.harnesses.unread import Reading
from twoarm.money import to_usd

TOOLS = "Bash,Read,Edit,Write,NotebookEdit,Agent,Skill,Monitor,Workflow,WebFetch,WebSearch"
ALIASES = {"default", "best", "fable", "opus", "opusplan", "sonnet", "haiku"}
CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
LOGINS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
LOGIN_URLS = ("https://claude.ai", "https://platform.claude.com")
DEFAULTS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_MAX_RETRIES": "5",
    "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}


class ClaudeCode(Program):
    executable, npm_package, usual_model = "claude", "@anthropic-ai/claude-code", "claude-sonnet-4-6"
    instructions = ("CLAUDE.md", ".claude/CLAUDE.md", *claude_settings.AGENTS_FILES)
    personal_instructions = ("CLAUDE.local.md",)
    skill_folders = (".claude/skills",)
    settings_files = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
    credentials = (*LOGINS, "ANTHROPIC_CUSTOM_HEADERS")
    settings = ("ANTHROPIC_BASE_URL", "CLAUDE_CODE_MAX_RETRIES")
    revisions = (
        f"its requests for approval are granted, it has no tools for timers or worktrees, and {endings.REVISION}",
        f"{PROMPT_AS_TEXT}, and {NO_PROVIDER_TOOLS}",
    )

    def unpriced(self, agent: Agent) -> str | None:
        flags = {word.partition("=")[0] for word in agent.words}
        if "--no-session-persistence" in flags:
            return "--no-session-persistence leaves no transcript by which to hold the cap. Take it out of `args`"
        if "--output-format" in flags:
            return "--output-format would replace the events from which it is read. Take it out of `args`"
        if "--input-format" in flags:
            return "--input-format would replace the way in which its prompt is given. Take it out of `args`"
        model = plain(agent.model)
        return prices.model_in_args(agent) or (None if model in ALIASES else prices.unpriced(agent, model))

    def lacks_credentials(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        if environment.get("CLAUDE_CONFIG_DIR"):
            return (
                "take CLAUDE_CONFIG_DIR out of `env` and `pass_env`: each job needs settings and logs of its own. "
                "For a subscription, set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints"
            )
        if any(environment.get(variable) for variable in (*LOGINS, *CLOUDS)):
            return None
        return (
            "set ANTHROPIC_API_KEY; or, for a subscription, CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` "
            "prints; or, for a gateway, ANTHROPIC_AUTH_TOKEN. Sessions have a fresh HOME, so they cannot see your login"
        )

    def reading(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> Reading:
        return claude_settings.reading(workspace, differing, agent.words)

    def unread(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> list[str]:
        findings = super().unread(agent, workspace, differing)
        if claude_settings.leaves_out(agent.words, "user"):
            findings.append(
                "--setting-sources lacks `user`, where twoarm shuts out the folders above the workspace and grants "
                "approvals. The job's HOME is fresh, so take that flag away"
            )
        return findings

    def skill_uptake(self, skill: str) -> str:
        return rf'"name":"Skill","input":\{{[^}}]*"skill":"/?{re.escape(skill)}"'

    def provider_urls(self, agent: Agent, environment: Mapping[str, str]) -> Sequence[str]:
        if cloud := next((name for name in CLOUDS if environment.get(name)), None):
            url = environment.get(f"ANTHROPIC_{cloud.removeprefix('CLAUDE_CODE_USE_')}_BASE_URL")
            return (url,) if url else ()
        url = environment.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
        return (url, *(LOGIN_URLS if environment.get("CLAUDE_CODE_OAUTH_TOKEN") else ()))

    def aimed_at(self, url: str, agent: Agent, folder: Path) -> tuple[Sequence[str], Mapping[str, str]]:
        variables = dict.fromkeys((*LOGINS, *CLOUDS), "") | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": STUB_KEY}
        return ("--debug-file", str(folder / "debug.log")), variables

    def complaints(self, folder: Path) -> list[str]:
        said = r"\[ERROR\] (?:Invalid setting skipped[^:]*: (.+)|\[skills\] (YAML frontmatter .+))"
        found = re.findall(said, ends_of(folder / "debug.log"))
        return [skill or f"{setting}; that can drop the whole file" for setting, skill in found]

    def begin(self, agent: Agent, session: Session) -> ClaudeConversation:
        claude_settings.prepare_home(session)
        argv = [*self.program(agent), "-p", "--output-format", "stream-json", "--verbose", "--include-hook-events"]
        argv += ["--input-format", "stream-json"]
        argv += ["--allowedTools", TOOLS, "--permission-mode", "acceptEdits", "--model", agent.model or "default"]
        model = plain(agent.model)
        # Its own cap stops sooner than ours can, but goes by its own prices, and those are a guess for other models.
        own_prices = (model in ALIASES or model.startswith("claude-")) and not {model, agent.model} & {*agent.prices}
        if session.cap_microusd is not None and own_prices:
            argv += ["--max-budget-usd", f"{to_usd(session.cap_microusd):.6f}"]
        environment = {key: session.environment.get(key, on) for key, on in DEFAULTS.items()}
        return ClaudeConversation([*argv, *agent.args], environment, agent, session)
