"""OpenCode, through `opencode run`: its argv, its settings and the files that it reads."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from twoarm.harnesses.ignored_files import Kind, Reading, front_matter_has, present, subfolders, text_of
from twoarm.harnesses.opencode.output import OpenCodeConversation
from twoarm.harnesses.program import METERED, NO_PROVIDER_TOOLS, Program, add_settings, unless_set
from twoarm.harnesses.protocol import PROVIDERS, Agent, Route, Session
from twoarm.harnesses.shapes import parse

ROUTES = {
    "anthropic": Route(PROVIDERS["anthropic"].url, ("ANTHROPIC_BASE_URL",), ("ANTHROPIC_API_KEY",)),
    "openai": Route(PROVIDERS["openai"].url, ("OPENAI_BASE_URL",), ("OPENAI_API_KEY",)),
    "google": Route(f"{PROVIDERS['google'].url}/v1beta", (), ("GOOGLE_GENERATIVE_AI_API_KEY",)),
    "openrouter": Route("https://openrouter.ai/api/v1", (), ("OPENROUTER_API_KEY",)),
    "opencode": Route("https://opencode.ai/zen/v1", (), ("OPENCODE_API_KEY",)),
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
    credentials = tuple(name for route in ROUTES.values() for name in route.key_variables)
    settings = tuple(name for route in ROUTES.values() for name in route.url_variables)
    revisions = (f"{NO_PROVIDER_TOOLS}, a session that lost a skill for want of ripgrep is void, and {METERED}",)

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
        keys = route.key_variables if (route := ROUTES.get(_provider(agent))) else ()
        return next((f"set {key}" for key in keys if not environment.get(key)), None)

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

    def route(self, agent: Agent, environment: Mapping[str, str]) -> Route | None:
        route = ROUTES.get(_provider(agent))
        return route and replace(route, model_prefix=f"{_provider(agent)}/").as_set_in(environment)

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
        if url := session.environment.get("ANTHROPIC_BASE_URL"):
            environment["ANTHROPIC_BASE_URL"] = url.rstrip("/").removesuffix("/v1") + "/v1"
        # These providers take no variable. An arm's own settings come later than the user's, and so still hold.
        if session.gateway_url and not ROUTES[_provider(agent)].url_variables:
            add_settings(
                session.home,
                ".config/opencode/config.json",
                {"provider": {_provider(agent): {"options": {"baseURL": session.gateway_url}}}},
            )
        return OpenCodeConversation([*argv, *agent.args], environment, agent, session)


def _provider(agent: Agent) -> str:
    return (agent.model or "").partition("/")[0]
