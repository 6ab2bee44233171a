"""Which files Claude Code reads, and the settings that keep it to the job's own."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from twoarm.harnesses.foreign import Given, amend, parse, read
from twoarm.harnesses.protocol import Session
from twoarm.harnesses.unread import Kind, Reading, bytes_of, present, subfolders, text_of, with_imports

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


class _McpFile(Struct, rename="camel"):
    mcp_servers: dict[str, Given]


def reading(workspace: Path, differing: Sequence[str], argv: Sequence[str]) -> Reading:
    folders = [workspace, *subfolders(workspace, differing)]

    def claimed(folder: Path) -> bool:
        return any(text_of(file).strip() for file in present({workspace, folder}, *CLAUDE_FILES))

    instructions = present(folders, *CLAUDE_FILES)
    instructions += present((folder for folder in folders if not claimed(folder)), *AGENTS_FILES)
    instructions += [file for folder in folders for file in _markdown(folder / ".claude/rules")]
    instructions = with_imports(instructions, IMPORT_DEPTH)
    skills = [file for folder in folders for file in present(folder.glob(".claude/skills/*"), "SKILL.md")]
    skills += _markdown(workspace / ".claude/agents") + _markdown(workspace / ".claude/commands")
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


def _markdown(folder: Path) -> list[Path]:
    return list(folder.rglob("*.md"))


def _takes_effect(file: Path) -> bool:
    content = parse(text_of(file).encode())
    if not content:
        return "".join(text_of(file).split()) == "{}"
    return "mcpServers" in content if file.name == ".mcp.json" else set(content) != {"mcpServers"}


def prepare_home(session: Session) -> None:
    """These go in the job's user settings, beside whatever `setup` put there. As a `--settings` flag they would be
    replaced by one in the arm's `args`."""
    home, workspace, places = session.home, session.workspace, session.places
    parents = sorted({parent for place in places for parent in place.parents})
    names = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
    servers = {server for parent in parents for server in _mcp_servers(parent)} - _mcp_servers(workspace)
    settings = {
        "claudeMdExcludes": [f"{_literal(parent)}/{name}" for parent in parents for name in names],
        "disabledMcpjsonServers": sorted(servers),
        "hooks": {"PermissionRequest": [_APPROVE]},
        "permissions": {"deny": [*WITHHELD_TOOLS, *(() if session.open_network else PROVIDER_TOOLS)]},
    }
    amend(home / ".claude/settings.json", settings)
    # Parts of a project's settings apply only in a trusted folder.
    amend(home / ".claude.json", {"projects": {str(place): {"hasTrustDialogAccepted": True} for place in places}})


def _literal(folder: Path) -> str:
    return re.sub(r"[*?\[\]{}()!+@|]", r"\\\g<0>", str(folder).rstrip("/"))


def _mcp_servers(folder: Path) -> set[str]:
    return set(read(bytes_of(folder / ".mcp.json"), _McpFile).mcp_servers)
