"""Gemini CLI, unattended: its argv, its settings and the files that it reads."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from twoarm.core.files import read_small
from twoarm.harnesses.gemini_cli.output import DEBUG_LOG, GeminiConversation
from twoarm.harnesses.ignored_files import Kind, Reading, front_matter_has, present, subfolders, with_imports
from twoarm.harnesses.program import (
    METERED,
    NO_PROVIDER_TOOLS,
    PROMPT_AS_TEXT,
    REPLACES_EVENTS,
    Program,
    add_settings,
    flags_of,
    unless_set,
)
from twoarm.harnesses.protocol import PROVIDERS, Agent, Route, Session

DEFAULTS = {
    "GEMINI_CLI_TRUST_WORKSPACE": "true",  # The workspace's settings would wait for a review.
    "GEMINI_CLI_NO_RELAUNCH": "true",  # It would start twice.
}
SETTINGS = {
    # By default it retries for minutes.
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 4},
    "privacy": {"usageStatisticsEnabled": False},
    "advanced": {"ignoreLocalEnv": True},  # A .env above the workspace would load.
    # Otherwise `@property` in a prompt reads in any file whose name holds that word. No tool uses this setting.
    "context": {"fileFiltering": {"enableRecursiveFileSearch": False}},
}
PROVIDER_TOOLS = ["google_web_search", "web_fetch"]
BUILT_IN_AGENTS = ("browser_agent", "cli_help", "codebase_investigator", "generalist")
# What it takes for a mention. Nothing is consumed after the sign, so that a mention within another is found too.
_MENTION = re.compile(r"""(?<!\\)@(?=((?:"[^"\n]{0,999}"|\\.|[^\s,;!?()\[\]{}."'`]|\.(?=\S)){1,999}))""")
RULES = {
    Kind.INSTRUCTIONS: (
        "it reads GEMINI.md. Put the text there, import the file there with a line such as `@AGENTS.md`, or list its "
        "name as `context.fileName` in .gemini/settings.json"
    ),
    Kind.SKILL: (
        "it finds a skill only at .gemini/skills/<name>/SKILL.md or .agents/skills/<name>/SKILL.md, and an agent at "
        ".gemini/agents/<name>.md. The file must start with front matter that has a `name` and a `description`"
    ),
    Kind.SETTINGS: "it takes `hooks` and `mcpServers` from .gemini/settings.json",
}
OWN_KINDS = {
    Kind.INSTRUCTIONS: r"(?i:(\.gemini/)?gemini\.md(\.txt)?)",
    Kind.SKILL: r"\.gemini/(skills?|agents)/(?!README)[^/]+\.md",
    Kind.SETTINGS: r"\.gemini/(settings|\.?mcp|hooks)\.json",
}


class GeminiCli(Program):
    executable, npm_package, usual_model = "gemini", "@google/gemini-cli", "gemini-3.1-pro-preview"
    instructions = ("GEMINI.md",)
    skill_folders = (".gemini/skills", ".agents/skills")
    settings_files = (".gemini/settings.json",)
    credentials = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    settings = ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_VERTEX_BASE_URL")
    revisions = (
        f"{PROMPT_AS_TEXT}, {NO_PROVIDER_TOOLS}, an answer under another model's name is charged once, and {METERED}",
    )

    refused_flags = dict.fromkeys(("-o", "--output-format"), REPLACES_EVENTS)
    refused_variables = ("GEMINI_CLI_HOME",)

    def missing_login(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        keys = ("GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT") if _on_vertex(environment) else ("GEMINI_API_KEY",)
        if any(map(environment.get, keys)):
            return None
        return "set GEMINI_API_KEY; or, for Vertex AI, GOOGLE_GENAI_USE_VERTEXAI=true and GOOGLE_API_KEY"

    def reading(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> Reading:
        skills = [file for folder in self.skill_folders for file in workspace.glob(f"{folder}/*/SKILL.md")]
        skills += workspace.glob(".gemini/agents/*.md")
        files = {
            Kind.INSTRUCTIONS: with_imports(present([workspace, *subfolders(workspace, differing)], "GEMINI.md"), 5),
            Kind.SKILL: [file for file in skills if front_matter_has(file, "name", "description")],
            Kind.SETTINGS: present([workspace], *self.settings_files),
        }
        return Reading("Gemini CLI", (".gemini/",), files, RULES, OWN_KINDS)

    def skill_uptake(self, skill: str) -> str:
        return rf'"tool_name":"activate_skill".*"name":"{re.escape(skill)}"'

    def route(self, agent: Agent, environment: Mapping[str, str]) -> Route | None:
        if not _on_vertex(environment):
            return PROVIDERS["google"].as_set_in(environment)
        vertex = Route("https://aiplatform.googleapis.com", ("GOOGLE_VERTEX_BASE_URL",), ("GOOGLE_API_KEY",))
        return vertex.as_set_in(environment) if environment.get("GOOGLE_API_KEY") else None

    def provider_urls(self, agent: Agent, environment: Mapping[str, str]) -> Sequence[str]:
        return list(filter(None, [environment.get("GOOGLE_VERTEX_BASE_URL")]))

    def begin(self, agent: Agent, session: Session) -> GeminiConversation:
        login = "vertex-ai" if _on_vertex(session.environment) else "gemini-api-key"
        add_settings(session.home, ".gemini/settings.json", SETTINGS | {"security": {"auth": {"selectedType": login}}})
        if not session.open_network:
            add_settings(session.home, ".gemini/settings.json", {"tools": {"exclude": PROVIDER_TOOLS}})
        if agents := _agents_in(session.workspace):
            add_settings(
                session.home, ".gemini/acknowledgments/agents.json", dict.fromkeys(map(str, session.places), agents)
            )
        argv = [*self.program(agent), "--model", agent.model or "", "--output-format", "stream-json"]
        if not {"-y", "--yolo", "--approval-mode"} & flags_of(agent):
            argv += ["--approval-mode", "yolo"]  # Its tools would wait for approval.
        # Only this log shows its retries.
        environment = unless_set(DEFAULTS, session) | {"GEMINI_DEBUG_LOG_FILE": str(session.folder / DEBUG_LOG)}
        return GeminiConversation([*argv, *agent.args], environment, agent, replace(session, prompt=_as_text(session)))


def _as_text(session: Session) -> str:
    """The prompt, such that no leading `/name` runs and no `@name` is read in. An escape stays, so few get one."""
    agents = {*BUILT_IN_AGENTS, *_agents_in(session.workspace), *_agents_in(session.home)}

    def escaped(mention: re.Match[str]) -> str:
        name = re.sub(r'"|\\(.)', r"\1", mention[1])
        # A path may have a line number after it. An absolute one may be a container's, and a URL an MCP resource.
        paths = {name, re.split(r"[:#]", name)[0]} - {""}
        exists = any(os.path.exists(session.workspace / path) for path in paths)
        return "\\@" if exists or name in agents or name.startswith("/") or "://" in name else "@"

    return "\n" * session.prompt.startswith("/") + _MENTION.sub(escaped, session.prompt)


def _agents_in(workspace: Path) -> dict[str, str]:
    """A project's subagents by name and digest. It passes over them until a user has acknowledged each."""
    files = [file.resolve() for file in workspace.glob(".gemini/agents/*.md") if os.path.isfile(file)]
    contents = [read_small(file, 1 << 20) or b"" for file in files if file.is_relative_to(workspace.resolve())]
    return {
        match[1].decode(): hashlib.sha256(content).hexdigest()
        for content in contents
        if (match := re.search(rb"""^name: *["']?([\w-]+)""", content, re.MULTILINE))
    }


def _on_vertex(environment: Mapping[str, str]) -> bool:
    return environment.get("GOOGLE_GENAI_USE_VERTEXAI", "").lower() in ("true", "1")
