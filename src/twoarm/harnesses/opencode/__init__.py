"""OpenCode, through `opencode run`: its argv, its settings and the files that it reads."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from twoarm.harnesses.ignored_files import Kind, Reading, front_matter_has, present, subfolders, text_of
from twoarm.harnesses.opencode.output import OpenCodeConversation
from twoarm.harnesses.program import NO_PROVIDER_TOOLS, STUB_KEY, Program, unless_set
from twoarm.harnesses.protocol import Agent, Session
from twoarm.harnesses.shapes import parse


class Provider(NamedTuple):
    key: str
    url: str
    url_variable: str = ""


PROVIDERS = {
    "anthropic": Provider("ANTHROPIC_API_KEY", "https://api.anthropic.com", "ANTHROPIC_BASE_URL"),
    "openai": Provider("OPENAI_API_KEY", "https://api.openai.com", "OPENAI_BASE_URL"),
    "google": Provider("GOOGLE_GENERATIVE_AI_API_KEY", "https://generativelanguage.googleapis.com"),
    "openrouter": Provider("OPENROUTER_API_KEY", "https://openrouter.ai"),
    "opencode": Provider("OPENCODE_API_KEY", "https://opencode.ai"),
}
DEFAULTS = {f"OPENCODE_DISABLE_{part}": "1" for part in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")}
RULES = {
    Kind.INSTRUCTIONS: (
        "it reads AGENTS.md, CLAUDE.md only where there is no AGENTS.md, and CONTEXT.md only where there is neither. "
        "It follows no `@` import. Put the text in the one that it reads, or list the file in `instructions` in "
        "opencode.json"
    ),
    Kind.SKILL: (
        "it finds a skill only at <name>/SKILL.md in .opencode/skills, .agents/skills or .claude/skills, starting with "
        "front matter that has a `name` and a `description`, and an agent at .opencode/agents/<name>.md"
    ),
    Kind.SETTINGS: "it takes MCP servers and other settings from opencode.json, and hooks from .opencode/plugins",
}
OWN_KINDS = {
    Kind.INSTRUCTIONS: r"(.*/)?CONTEXT\.md",
    Kind.SKILL: r"\.opencode/(skills?|agents?)/(?!README)[^/]+\.md",
    Kind.SETTINGS: r"\.?opencode\.jsonc?|\.opencode/(opencode|config|settings|\.?mcp|hooks)\.jsonc?",
}


class OpenCode(Program):
    executable, npm_package, usual_model = "opencode", "opencode-ai", "anthropic/claude-sonnet-4-6"
    instructions = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
    skill_folders = (".opencode/skills", ".agents/skills", ".claude/skills")
    settings_files = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
    credentials = tuple(provider.key for provider in PROVIDERS.values())
    settings = tuple(provider.url_variable for provider in PROVIDERS.values() if provider.url_variable)
    revisions = (f"{NO_PROVIDER_TOOLS}, and a session that lost a skill for want of ripgrep is void",)

    refused_flags = dict.fromkeys(
        ("--format", "--attach", "--dir"), "would move its cost and its work from where they are read"
    )
    refused_variables = ("OPENCODE_DB", "XDG_DATA_HOME", "XDG_CONFIG_HOME")

    def unpriced_model(self, agent: Agent) -> str | None:
        if "/" not in (agent.model or ""):
            return f"OpenCode names a model as PROVIDER/MODEL, such as {self.usual_model}. Put its provider before it"
        return super().unpriced_model(agent)

    def missing_login(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        # Any other provider has its key by `pass_env`, or in the arm's own settings.
        if (provider := _provider(agent)) is None or environment.get(provider.key):
            return None
        return f"set {provider.key}"

    def reading(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> Reading:
        settings = present([workspace], *self.settings_files)
        folders = [workspace, *subfolders(workspace, differing)]
        instructions = [file for folder in folders for file in present([folder], *self.instructions)[:1]]
        for listed in re.findall(r'"instructions"\s*:\s*\[([^\]]*)', "\n".join(map(text_of, settings))):
            for pattern in re.findall(r'"([^"]+)"', listed):
                with suppress(ValueError, NotImplementedError):
                    instructions += workspace.glob(pattern)
        roots = (*self.skill_folders, ".opencode/skill")
        skills = [file for root in roots for file in workspace.glob(f"{root}/**/SKILL.md")]
        agents = [file for root in ("agent", "agents") for file in workspace.glob(f".opencode/{root}/**/*.md")]
        files = {
            Kind.INSTRUCTIONS: instructions,
            Kind.SKILL: [*(file for file in skills if front_matter_has(file, "name", "description")), *agents],
            Kind.SETTINGS: [*settings, *workspace.glob(".opencode/plugin*/*")],
        }
        return Reading("OpenCode", ("opencode.", ".opencode"), files, RULES, OWN_KINDS)

    def skill_uptake(self, skill: str) -> str:
        return rf'"tool":"skill".*"input":\{{"name":"{re.escape(skill)}"'

    def provider_urls(self, agent: Agent, environment: Mapping[str, str]) -> Sequence[str]:
        provider = _provider(agent)
        return (environment.get(provider.url_variable) or provider.url,) if provider else ()

    def aimed_at(self, url: str, agent: Agent, folder: Path) -> tuple[Sequence[str], Mapping[str, str]] | None:
        if (provider := _provider(agent)) is None or not provider.url_variable:
            return None
        return (), {provider.url_variable: f"{url}/v1", provider.key: STUB_KEY}

    def begin(self, agent: Agent, session: Session) -> OpenCodeConversation:
        argv = [*self.program(agent), "run", "--format", "json", "--model", agent.model or ""]
        argv += ["--auto"]  # It grants what is not denied.
        argv += [] if "--title" in agent.args else ["--title", "task"]  # Naming the session would cost a request.
        environment = unless_set(DEFAULTS, session)
        if not session.open_network:
            given = parse(session.environment.get("OPENCODE_PERMISSION", ""))
            given.pop("websearch", None)  # The last rule that matches holds.
            environment["OPENCODE_PERMISSION"] = json.dumps(given | {"websearch": "deny"})
        # Claude Code takes this variable without the version, and OpenCode with it.
        if gateway := session.environment.get("ANTHROPIC_BASE_URL"):
            environment["ANTHROPIC_BASE_URL"] = gateway.rstrip("/").removesuffix("/v1") + "/v1"
        return OpenCodeConversation([*argv, *agent.args], environment, agent, session)


def _provider(agent: Agent) -> Provider | None:
    return PROVIDERS.get((agent.model or "").partition("/")[0])
