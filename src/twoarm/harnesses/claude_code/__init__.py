"""Claude Code in print mode: its argv, its settings and the files that it reads."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from twoarm.core.files import ends_of
from twoarm.core.money import to_usd
from twoarm.harnesses import endings, prices
from twoarm.harnesses.claude_code.output import ClaudeConversation, plain
from twoarm.harnesses.ignored_files import Kind, Reading, bytes_of, present, subfolders, text_of, with_imports
from twoarm.harnesses.program import (
    METERED,
    NO_PROVIDER_TOOLS,
    PROMPT_AS_TEXT,
    REPLACES_EVENTS,
    Program,
    add_settings,
    unless_set,
)
from twoarm.harnesses.protocol import PROVIDERS, Agent, Route, Session
from twoarm.harnesses.shapes import Shape, parse

CLAUDE_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
AGENTS_FILES = ("AGENTS.md", ".claude/AGENTS.md")
IMPORT_DEPTH = 4
SHUT_OUT_BY = {
    "--bare": "*",
    "--safe-mode": "*",
    "--strict-mcp-config": ".mcp.json",
    "--disable-slash-commands": "SKILL.md",
}
RULES = {
    Kind.INSTRUCTIONS: (
        "it reads CLAUDE.md, and AGENTS.md only where there is no CLAUDE.md. Put the text in CLAUDE.md, import the "
        "file there with a line such as `@AGENTS.md`, or remove CLAUDE.md from both arms"
    ),
    Kind.SKILL: "it finds a skill only at .claude/skills/<name>/SKILL.md. Move it there",
    Kind.SETTINGS: (
        "it takes hooks from .claude/settings.json and MCP servers from `mcpServers` in .mcp.json, and passes over "
        "either file unless it is strict JSON, with no comment or trailing comma"
    ),
}
# `bypassPermissions` is refused for root, so a hook answers as a user would. An arm's deny rules still hold.
_YES = json.dumps({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}})
_APPROVE = {"hooks": [{"type": "command", "command": f"echo '{_YES}'"}]}
WITHHELD_TOOLS = (
    *("ScheduleWakeup", "CronCreate", "CronDelete", "CronList", "RemoteTrigger"),  # They outlast the task.
    *("EnterWorktree", "ExitWorktree", "Agent(isolation:worktree)"),  # The gates would not see the work.
    *("AskUserQuestion", "EnterPlanMode", "PushNotification"),  # They need a person.
)
# WebFetch is not one: it fetches from where the program runs, so the network's limit holds for it.
PROVIDER_TOOLS = ("WebSearch",)
TOOLS = "Bash,Read,Edit,Write,NotebookEdit,Agent,Skill,Monitor,Workflow,WebFetch,WebSearch"
ALIASES = {"default", "best", "fable", "opus", "opusplan", "sonnet", "haiku"}
CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
LOGINS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
ROUTE = Route(PROVIDERS["anthropic"].url, ("ANTHROPIC_BASE_URL",), LOGINS, "ANTHROPIC_CUSTOM_HEADERS")
FOUNDRY = Route("", ("ANTHROPIC_FOUNDRY_BASE_URL",), ("ANTHROPIC_FOUNDRY_API_KEY",), ROUTE.headers_variable)
DEFAULTS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # A session leaves no notes for the next.
    "CLAUDE_CODE_MAX_RETRIES": "5",  # Its default retries for minutes.
    "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",  # It would begin without a server that is slow to start.
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}


FLAGS = (
    *("-p", "--output-format", "stream-json", "--verbose"),
    "--include-hook-events",  # It shows hooks that could not run.
    *("--input-format", "stream-json"),  # The prompt can then be marked as not typed by a person.
    *("--allowedTools", TOOLS, "--permission-mode", "acceptEdits"),  # `_APPROVE` grants the rest.
)


class _McpFile(Shape):
    mcp_servers: dict[str, Any]


def reading(workspace: Path, differing: Sequence[str], argv: Sequence[str]) -> Reading:
    folders = [workspace, *subfolders(workspace, differing)]

    def claimed(folder: Path) -> bool:
        return any(text_of(file).strip() for file in present({workspace, folder}, *CLAUDE_FILES))

    instructions = present(folders, *CLAUDE_FILES)
    instructions += present((folder for folder in folders if not claimed(folder)), *AGENTS_FILES)
    instructions += [file for folder in folders for file in (folder / ".claude/rules").rglob("*.md")]
    instructions = with_imports(instructions, IMPORT_DEPTH)
    skills = [file for folder in folders for file in present(folder.glob(".claude/skills/*"), "SKILL.md")]
    skills += [file for kind in ("agents", "commands") for file in (workspace / ".claude" / kind).rglob("*.md")]
    settings = [
        file
        for file in present([workspace], ".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
        if _takes_effect(file)
    ]
    files = {Kind.INSTRUCTIONS: instructions, Kind.SKILL: skills, Kind.SETTINGS: settings}
    rules = dict(RULES)
    shutting = {flag: pattern for flag, pattern in SHUT_OUT_BY.items() if flag in argv}
    for flag, pattern in (shutting | ({"--setting-sources": "*"} if leaves_out(argv, "project") else {})).items():
        for kind, group in files.items():
            files[kind] = [file for file in group if not file.match(pattern)]
            if files[kind] != group:
                rules[kind] = f"{flag} shuts it out. Take that flag away"
    return Reading("Claude Code", (".claude/", ".mcp.json"), files, rules)


def leaves_out(argv: Sequence[str], source: str) -> bool:
    given = re.findall(r"\0--setting-sources[=\0]([^\0]*)", "".join(f"\0{word}" for word in argv))
    return bool(given) and source not in given[-1].replace(" ", "").split(",")


def _takes_effect(file: Path) -> bool:
    if not (content := parse(text_of(file))):
        return "".join(text_of(file).split()) == "{}"
    return "mcpServers" in content if file.name == ".mcp.json" else set(content) != {"mcpServers"}


def prepare_home(session: Session) -> None:
    """Write twoarm's settings as the user's. As a `--settings` flag they would yield to one in the arm's `args`."""
    home, workspace, places = session.home, session.workspace, session.places
    parents = sorted({parent for place in places for parent in place.parents})
    names = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
    servers = {server for parent in parents for server in _mcp_servers(parent)} - _mcp_servers(workspace)
    settings = {
        # These two shut out the folders above the workspace.
        "claudeMdExcludes": [f"{_literal(parent)}/{name}" for parent in parents for name in names],
        "disabledMcpjsonServers": sorted(servers),
        "hooks": {"PermissionRequest": [_APPROVE]},
        "permissions": {"deny": [*WITHHELD_TOOLS, *(() if session.open_network else PROVIDER_TOOLS)]},
    }
    add_settings(home, ".claude/settings.json", settings)
    # Parts of a project's settings apply only in a trusted folder.
    add_settings(home, ".claude.json", {"projects": {str(place): {"hasTrustDialogAccepted": True} for place in places}})


def _literal(folder: Path) -> str:
    return re.sub(r"[*?\[\]{}()!+@|]", r"\\\g<0>", str(folder).rstrip("/"))


def _mcp_servers(folder: Path) -> set[str]:
    return set(_McpFile.read(bytes_of(folder / ".mcp.json")).mcp_servers)


class ClaudeCode(Program):
    executable, npm_package, usual_model = "claude", "@anthropic-ai/claude-code", "claude-sonnet-4-6"
    instructions = ("CLAUDE.md", ".claude/CLAUDE.md", *AGENTS_FILES)
    personal_instructions = ("CLAUDE.local.md",)
    skill_folders = (".claude/skills",)
    settings_files = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")
    credentials = (*LOGINS, "ANTHROPIC_CUSTOM_HEADERS")
    settings = ("ANTHROPIC_BASE_URL", "CLAUDE_CODE_MAX_RETRIES")
    revisions = (
        f"its requests for approval are granted, it has no tools for timers or worktrees, and {endings.REVISION}",
        f"{PROMPT_AS_TEXT}, {NO_PROVIDER_TOOLS}, and {METERED}",
    )

    refused_flags: Mapping[str, str] = {
        "--no-session-persistence": "leaves no transcript by which to hold the cap",
        "--output-format": REPLACES_EVENTS,
        "--input-format": "would replace the way in which its prompt is given",
    }
    refused_variables = ("CLAUDE_CONFIG_DIR",)

    def unpriced_model(self, agent: Agent) -> str | None:
        return None if (model := plain(agent.model)) in ALIASES else prices.unpriced(agent, model)

    def missing_login(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        if any(map(environment.get, (*LOGINS, *CLOUDS))):
            return None
        return (
            "set ANTHROPIC_API_KEY; or, for a subscription, CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` "
            "prints; or, for a base URL of your own, ANTHROPIC_AUTH_TOKEN"
        )

    def reading(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> Reading:
        return reading(workspace, differing, agent.words)

    def unread(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> list[str]:
        findings = super().unread(agent, workspace, differing)
        if leaves_out(agent.words, "user"):
            findings.append(
                "--setting-sources lacks `user`, where twoarm shuts out the folders above the workspace and grants "
                "approvals. The job's HOME is fresh, so take that flag away"
            )
        return findings

    def skill_uptake(self, skill: str) -> str:
        return rf'"name":"Skill","input":\{{[^}}]*"skill":"/?{re.escape(skill)}"'

    def route(self, agent: Agent, environment: Mapping[str, str]) -> Route | None:
        # The clouds' own logins sign each request, or fetch tokens as they go.
        if not any(map(environment.get, CLOUDS)):
            return ROUTE.as_set_in(environment)
        by_key = all(map(environment.get, (CLOUDS[2], *FOUNDRY.url_variables, *FOUNDRY.key_variables)))
        return FOUNDRY.as_set_in(environment) if by_key else None

    def provider_urls(self, agent: Agent, environment: Mapping[str, str]) -> Sequence[str]:
        clouds = (name.removeprefix("CLAUDE_CODE_USE_") for name in CLOUDS if environment.get(name))
        return [url for cloud in clouds if (url := environment.get(f"ANTHROPIC_{cloud}_BASE_URL"))]

    def complaining_args(self, folder: Path) -> Sequence[str]:
        return "--debug-file", str(folder / "debug.log")

    def complaints(self, folder: Path) -> list[str]:
        pattern = r"\[ERROR\] (?:Invalid setting skipped[^:]*: (.+)|\[skills\] (YAML frontmatter .+))"
        errors = re.findall(pattern, ends_of(folder / "debug.log"))
        return [skill or f"{setting}; that can drop the whole file" for setting, skill in errors]

    def begin(self, agent: Agent, session: Session) -> ClaudeConversation:
        prepare_home(session)
        argv, model = [*self.program(agent), *FLAGS, "--model", agent.model or "default"], plain(agent.model)
        # Its own cap tells the model what is left, but goes by its own prices, which are a guess for other models.
        own_prices = (model in ALIASES or model.startswith("claude-")) and not {model, agent.model} & {*agent.prices}
        if session.cap_microusd is not None and own_prices:
            argv += ["--max-budget-usd", f"{to_usd(session.cap_microusd):.6f}"]
        return ClaudeConversation([*argv, *agent.args], unless_set(DEFAULTS, session), agent, session)
