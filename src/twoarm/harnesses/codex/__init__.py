"""Codex, through `codex exec`: its argv, its settings and the files that it reads."""

import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from twoarm.harnesses import endings, prices
from twoarm.harnesses.codex.output import CodexConversation
from twoarm.harnesses.ignored_files import Kind, Reading, bytes_of, front_matter_has, present, subfolders, text_of
from twoarm.harnesses.program import METERED, NO_PROVIDER_TOOLS, PROMPT_AS_TEXT, Program
from twoarm.harnesses.protocol import PROVIDERS, Agent, Route, Session
from twoarm.harnesses.shapes import Shape, parse

INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md")
MAX_INSTRUCTION_BYTES = 32 << 10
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
_BASE_URL = re.compile(r"""((?<!chatgpt_)base_url\s*=\s*["']?)(https?://[^"'\s,}]+)""")
_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
FLAGS = (
    "--json",
    *("--trust", "--dangerously-bypass-hook-trust"),  # Settings and hooks would wait for a review.
    "--skip-git-repo-check",  # A workspace may have no .git.
)
# Codex refuses a repeated flag, but a later -c or a flag in the arm's `args` overrides these.
CONFIG = (
    'approval_policy="never"',
    # Its own sandbox can fail silently, and where it works it forbids commits, which the other agents may make.
    'sandbox_mode="danger-full-access"',
    "allow_login_shell=false",  # A login shell can reset PATH.
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    "features.apps=false",
    "features.unbounded_connection_retries=false",  # It would retry for ever.
    "mcp_optional_startup_grace_ms=60000",  # It would begin without a server that is slow to start.
)


class _Server(Shape):
    command: str
    url: str
    required: bool | None


class _Settings(Shape):
    mcp_servers: dict[str, _Server]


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
    """Name instructions that are too long. Codex drops their end, which is where a new paragraph usually goes."""
    given = _BYTE_LIMIT.findall("\n".join([text_of(workspace / ".codex/config.toml"), *argv]))
    limit = int(given[-1].replace("_", "")) if given else MAX_INSTRUCTION_BYTES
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
            for name, server in _Settings(tomllib.loads(text_of(folder / ".codex/config.toml"))).mcp_servers.items():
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


class Codex(Program):
    executable, npm_package, usual_model = "codex", "@openai/codex", "gpt-5.5"
    instructions, personal_instructions = ("AGENTS.md",), ("AGENTS.override.md",)
    skill_folders = (".agents/skills", ".codex/skills")
    settings_files = (".codex/config.toml", ".codex/hooks.json")
    credentials = (*_KEYS, "CODEX_ACCESS_TOKEN")
    settings = ("OPENAI_BASE_URL", "CODEX_CA_CERTIFICATE")
    revisions = (
        f"it runs in a workspace that has lost its .git, and {endings.REVISION}",
        f"{PROMPT_AS_TEXT}, {NO_PROVIDER_TOOLS}, on macOS it may commit, and {METERED}",
    )

    refused_flags: Mapping[str, str] = {"--ephemeral": "leaves no log from which to read it"}
    refused_variables = ("CODEX_HOME",)

    def unpriced_model(self, agent: Agent) -> str | None:
        local = any(re.search(r"""^--oss$|model_provider\s*=\s*["']?(ollama|lmstudio)""", word) for word in agent.words)
        return prices.unpriced(agent, agent.model or "", listed=not local)

    def missing_login(self, environment: Mapping[str, str], agent: Agent) -> str | None:
        if _picks_provider(agent):
            missing = [key for key in _env_keys(agent) if not {**environment, **_api_key(environment)}.get(key)]
            return (
                f"set {missing[0]}, which the provider in `args` names, and list it in `pass_env`" if missing else None
            )
        if _api_key(environment) or (environment.get("CODEX_ACCESS_TOKEN") and not environment.get("OPENAI_BASE_URL")):
            return None
        return "set CODEX_API_KEY or OPENAI_API_KEY; or, for a ChatGPT workspace with no base URL, CODEX_ACCESS_TOKEN"

    def reading(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> Reading:
        return reading(workspace, differing)

    def unread(self, agent: Agent, workspace: Path, differing: Sequence[str]) -> list[str]:
        return super().unread(agent, workspace, differing) + cut_short(workspace, differing, agent.words)

    def skill_uptake(self, skill: str) -> str:
        # It has no tool for skills: the model opens the file with a command.
        return rf'"command":".*/{re.escape(skill)}/SKILL\.md'

    def route(self, agent: Agent, environment: Mapping[str, str]) -> Route | None:
        urls, keys = _base_urls(agent), _env_keys(agent)
        if _picks_provider(agent):
            return Route(urls[0], (), _KEYS if keys[0] in _KEYS else keys) if len(urls) == len(keys) == 1 else None
        # A ChatGPT login asks a second host who it is, and the gateway has one upstream.
        if environment.get("CODEX_ACCESS_TOKEN") and not _api_key(environment):
            return None
        if url := environment.get("OPENAI_BASE_URL"):
            return Route(url, ("OPENAI_BASE_URL",), _KEYS)
        return Route(urls[-1] if urls else PROVIDERS["openai"].url, (), _KEYS)

    def provider_urls(self, agent: Agent, environment: Mapping[str, str]) -> Sequence[str]:
        logins = () if _picks_provider(agent) else ("https://chatgpt.com", "https://auth.openai.com")
        return _base_urls(agent) or logins

    def begin(self, agent: Agent, session: Session) -> CodexConversation:
        config = list(CONFIG)
        # With plugins on, it fetches a catalogue that may change during a trial. An arm that installed one needs them.
        if not os.path.exists(session.home / ".codex" / "plugins"):
            config.append("features.plugins=false")
        # Otherwise a server that does not start goes unmentioned. In a later session, the agent may have broken it.
        if not os.path.exists(session.home / ".codex" / "sessions"):
            config += requiring_servers(session.home, session.workspace)
        # Codex itself ignores this variable, and would take another provider's server for OpenAI's.
        if (url := session.environment.get("OPENAI_BASE_URL")) and not _picks_provider(agent):
            provider = f'name="gateway",base_url={json.dumps(url)},env_key="CODEX_API_KEY",request_max_retries=1'
            config += ['model_provider="gateway"', f"model_providers.gateway={{{provider}}}"]
        argv = [*self.program(agent), "exec", *(flag for flag in FLAGS if flag not in agent.args)]
        argv += ["--model", agent.model or ""]
        for setting in config:
            argv += ["-c", setting]
        argv += agent.args
        if url := session.gateway_url:
            argv = [*(_BASE_URL.sub(rf"\g<1>{url}", word) for word in argv), "-c", f'openai_base_url="{url}"']
        if not session.open_network:
            argv += ["-c", 'web_search="disabled"']
        session = replace(session, prompt=_as_text(session))
        return CodexConversation(argv, _api_key(session.environment), agent, session)


def _as_text(session: Session) -> str:
    """The prompt, with a word joiner in each `$name` or `[$name](path)` that would load a skill. There is no escape."""
    skills = skill_names(session.home, session.workspace)

    def parted(mention: re.Match[str]) -> str:
        loads = mention[2] or mention[1].rstrip(":").rpartition(":")[2] in skills
        return f"$\N{WORD JOINER}{mention[0][1:]}" if loads else mention[0]

    return re.sub(r"\$([\w:-]+)(\]\s*\()?", parted, session.prompt, flags=re.ASCII)


def _api_key(environment: Mapping[str, str]) -> dict[str, str]:
    """The key as CODEX_API_KEY, which alone `codex exec` reads, unless it would displace a subscription's token."""
    fallback = environment.get("OPENAI_BASE_URL") or not environment.get("CODEX_ACCESS_TOKEN")
    key = environment.get("CODEX_API_KEY") or (environment.get("OPENAI_API_KEY") if fallback else None)
    return {"CODEX_API_KEY": key} if key else {}


def _picks_provider(agent: Agent) -> bool:
    return any(re.search(r"""model_provider\s*=(?!\s*["']?openai["']?$)|^--oss$""", word) for word in agent.words)


def _base_urls(agent: Agent) -> list[str]:
    return [url for _, url in _BASE_URL.findall(" ".join(agent.words))]


def _env_keys(agent: Agent) -> tuple[str, ...]:
    return tuple(re.findall(r"""env_key\s*=\s*["']?(\w+)""", " ".join(agent.words)))
