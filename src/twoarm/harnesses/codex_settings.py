"""Which files Codex reads."""

import json
import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from twoarm.harnesses.foreign import Flag, Text, parse, shaped
from twoarm.harnesses.unread import Kind, Reading, bytes_of, front_matter_has, present, subfolders, text_of

INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md")
MOST_INSTRUCTION_BYTES = 32 << 10
# It unpacks these into a fresh HOME as it starts.
BUNDLED_SKILLS = frozenset(
    {"create-statusline", "imagegen", "match-settings-to-the-task", "openai-docs", "review-agent"}
    | {"skill-creator", "skill-installer"}
)
RULES = {
    Kind.INSTRUCTIONS: (
        "it reads AGENTS.md, or AGENTS.override.md in its place where there is one. Put the text in the one that it "
        "reads, or make this file the same in both arms"
    ),
    Kind.SKILL: (
        "it finds a skill only at .agents/skills/<name>/SKILL.md or .codex/skills/<name>/SKILL.md. The file must start "
        "with front matter that has a `description`, with no blank line or byte-order mark before it"
    ),
    Kind.SETTINGS: (
        "it takes MCP servers and other settings from .codex/config.toml, and hooks from `hooks` in .codex/hooks.json, "
        "which must be strict JSON with no byte-order mark"
    ),
}
_BYTE_LIMIT = re.compile(r"^[^#\n]*project_doc_max_bytes *= *([0-9][0-9_]{0,17})", re.MULTILINE)


class _Server(Struct):
    command: Text
    url: Text
    required: Flag


def reading(workspace: Path, differing: Sequence[str]) -> Reading:
    folders = [workspace, *subfolders(workspace, differing)]
    skills = [
        Path(folder, "SKILL.md")
        for root in (".agents/skills", ".codex/skills")
        for top in workspace.glob(f"{root}/*")
        for folder, _, _ in os.walk(top)
    ]
    hooks = [file for file in present([workspace], ".codex/hooks.json") if _holds_hooks(file)]
    files = {
        Kind.INSTRUCTIONS: [file for folder in folders for file in present([folder], *INSTRUCTION_FILES)[:1]],
        Kind.SKILL: [file for file in skills if _describes_itself(file)],
        Kind.SETTINGS: [*present([workspace], ".codex/config.toml"), *hooks, *workspace.glob(".codex/agents/*")],
    }
    return Reading("Codex", (".codex/",), files, RULES)


def cut_short(workspace: Path, differing: Sequence[str], argv: Sequence[str]) -> list[str]:
    """Codex drops the end of long instructions, which is where a new paragraph usually goes."""
    given = _BYTE_LIMIT.findall("\n".join([text_of(workspace / ".codex/config.toml"), *argv]))
    limit = int(given[-1].replace("_", "")) if given else MOST_INSTRUCTION_BYTES
    return [
        f"Codex would not read {file.name} past its first {limit:,} bytes. Shorten it, or raise the limit in both "
        f"arms: args: [-c, project_doc_max_bytes={size}]"
        for file in present([workspace], *INSTRUCTION_FILES)[:1]
        if file.name in differing and (size := len(bytes_of(file))) > limit
    ]


def requiring_servers(*folders: Path) -> list[str]:
    """Values for -c that make each MCP server in these folders' settings `required`, unless it says otherwise."""
    servers: dict[str, list[_Server]] = {}
    for folder in folders:
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            declared = tomllib.loads(text_of(folder / ".codex/config.toml")).get("mcp_servers")
            for name, server in shaped(declared, dict[str, _Server]).items():
                servers.setdefault(name, []).append(server)
    # Codex checks -c before it reads the project's settings, and refuses a server that has no command or address.
    return [
        f"mcp_servers.{name}={{{key}={json.dumps(given[-1], ensure_ascii=False)},required=true}}"
        for name, layers in servers.items()
        for key in ("command", "url")
        if (given := [value for layer in layers if (value := getattr(layer, key))])
        and all(layer.required is None for layer in layers)
        and re.fullmatch(r"[\w-]+", name)
    ]


def _holds_hooks(file: Path) -> bool:
    content = bytes_of(file).lstrip()
    return content.startswith(b"{") and "hooks" in parse(content)


def _describes_itself(skill: Path) -> bool:
    return bytes_of(skill).startswith(b"---") and front_matter_has(skill, "description")


def skill_names(home: Path, workspace: Path) -> set[str]:
    """Every name by which a prompt could mention a skill."""
    names = set(BUNDLED_SKILLS)
    roots = [top / folder for top in (home, workspace) for folder in (".agents/skills", ".codex/skills")]
    for root in (*roots, home / ".codex/plugins", Path("/etc/codex/skills")):
        # `rglob` enters no link, and a skill's own folder is often one.
        for file in present([*root.glob("*"), *(each.parent for each in root.rglob("SKILL.md"))], "SKILL.md"):
            names |= {file.parent.name, *re.findall(r"""^name: *["']?([\w-]+)""", text_of(file), re.MULTILINE)[:1]}
    return names
