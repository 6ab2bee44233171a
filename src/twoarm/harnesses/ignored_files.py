"""Finds files that are plainly meant for an agent, but that this agent's program would ignore.

A trial of such a treatment pays to compare two equal arms. Files that no agent takes as settings are never named:
the model may well open them.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from twoarm.core import files as core_files

_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)+)")
_AGENTS_FOLDERS = {".claude", ".codex", ".agents", ".gemini", ".opencode"}
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)\n---", re.DOTALL)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)


class Kind(Enum):
    INSTRUCTIONS = auto()
    SKILL = auto()
    SETTINGS = auto()


_KINDS = {
    Kind.SKILL: (
        r"(.*/)?(?i:skill\.md)|\.(claude|codex|agents)/skills?/(?!README)[^/]+\.md|\.claude/(agents|commands)/.+\.md"
    ),
    Kind.INSTRUCTIONS: (
        r"(.*/)?(CLAUDE|CLAUDE\.local|AGENTS|AGENTS\.override|GEMINI)\.md|(?i:(claude|agents?)\.md(\.txt)?)"
        r"|\.(cursor|windsurf)rules|\.(claude|cursor)/rules/.+\.mdc?|\.github/copilot-instructions\.md"
    ),
    Kind.SETTINGS: (
        r"\.mcp\.json|\.(claude|codex|cursor)/(settings(\.local)?|\.?mcp|hooks|hooks/hooks)\.json"
        r"|\.codex/(config|agents/.+)\.toml"
    ),
}


@dataclass(frozen=True)
class Reading:
    """What one program reads in one workspace."""

    program: str
    own_settings: tuple[str, ...]  # how the paths of its settings begin, whether or not they are in order
    files: Mapping[Kind, Sequence[Path]]
    rules: Mapping[Kind, str]
    own_kinds: Mapping[Kind, str] = field(default_factory=dict)  # patterns for more paths that are meant for it

    def kind(self, path: str) -> Kind | None:
        # Installed packages carry their authors' agent files, which are nobody's treatment.
        if {"node_modules", "site-packages", "vendor"} & set(path.split("/")):
            return None
        patterns = [*self.own_kinds.items(), *_KINDS.items()]
        return next((kind for kind, pattern in patterns if re.fullmatch(pattern, path)), None)


def bytes_of(path: Path) -> bytes:
    """Read a file through any links, as the programs do: the workspace is still as the study laid it."""
    return core_files.read_small(os.path.realpath(path), 4 << 20) or b""


def text_of(path: Path) -> str:
    return core_files.text_of(bytes_of(path)) or ""


def present(folders: Iterable[Path], *names: str) -> list[Path]:
    return [folder / name for folder in folders for name in names if os.path.isfile(folder / name)]


def subfolders(workspace: Path, paths: Sequence[str]) -> set[Path]:
    """The ordinary folders on the way to these paths, where instructions for a part of the tree can lie."""
    folders = {folder for path in paths for folder in Path(path).parents if folder.parts}
    return {workspace / folder for folder in folders if not _AGENTS_FOLDERS & set(folder.parts)}


def front_matter_has(path: Path, *keys: str) -> bool:
    front = _FRONT_MATTER.match(text_of(path))
    return bool(front and all(re.search(rf"""^["']?{key}["']?\s*:""", front[1], re.MULTILINE) for key in keys))


def imports(path: Path) -> list[Path]:
    """The files that `@name` pulls into instructions."""
    names = _IMPORT.findall(_CODE.sub("", text_of(path)))
    return present([path.parent], *(name.partition("#")[0].replace("\\ ", " ") for name in names))


def with_imports(files: list[Path], depth: int) -> list[Path]:
    newest = set(files)
    for _ in range(depth):
        newest = {target for file in newest for target in imports(file)}
        files = [*files, *newest]
    return files


def ignored(reading: Reading, workspace: Path, differing: Sequence[str], args: Sequence[str]) -> list[str]:
    meant = [(path, kind) for path in differing if (kind := reading.kind(path)) and text_of(workspace / path).strip()]
    texts = {kind: [text_of(file).strip() for file in files] for kind, files in reading.files.items()}
    read = {text for group in texts.values() for text in group}
    changed = {workspace / path for path in differing}
    settings = "\n".join([*args, *texts[Kind.SETTINGS]])

    def arrives(path: str, kind: Kind) -> bool:
        file = workspace / path
        if text_of(file).strip() in read or _names(settings, path):
            return True
        if kind is Kind.SKILL:
            # Instructions can send the model to a skill, and a flag can name the plugin that holds it.
            holders = {os.path.normpath(arg.rpartition("=")[2]) for arg in args} & set(map(str, Path(path).parents))
            return bool(holders) or _names("\n".join(texts[Kind.INSTRUCTIONS]), path)
        if kind is Kind.INSTRUCTIONS:
            return any(target in changed and text_of(target).strip() in read for target in imports(file))
        # Each program has its own format for settings, so a treatment made for both cannot ship the same text.
        return not path.startswith(reading.own_settings) and not changed.isdisjoint(reading.files[Kind.SETTINGS])

    reasons = {path: reading.rules[kind] for path, kind in meant if not arrives(path, kind)}
    wide = [path for path in differing if reading.kind(path) and b"\0" in bytes_of(workspace / path)]
    reasons |= dict.fromkeys(wide, "it is not UTF-8 text. Save it as UTF-8")
    return [f"{reading.program} would not read {path}: {reason}" for path, reason in reasons.items()]


def taken_in(reading: Reading, workspace: Path, differing: Sequence[str]) -> frozenset[tuple[Kind, str]] | None:
    """The texts that reach the model; None if a differing file could reach it by a way that is not followed here."""
    texts = {file: text_of(file).strip() for files in reading.files.values() for file in files}
    if not all(reading.kind(path) and text_of(workspace / path).strip() in ("", *texts.values()) for path in differing):
        return None
    imported = {target for file in texts for target in imports(file)}
    return frozenset(
        (kind, texts[file])
        for kind, files in reading.files.items()
        for file in files
        if _IMPORT.sub("", texts[file]).strip() and (file in imported or not _stranded(workspace, file, differing))
    )


def _stranded(workspace: Path, file: Path, differing: Sequence[str]) -> bool:
    """Whether the file's subfolder holds nothing else, so that the agent has no cause to work there and read it."""
    top = os.path.relpath(file, workspace).partition("/")[0]
    if top.startswith(".") or not (workspace / top).is_dir():
        return False
    held = (Path(folder, name) for folder, _, names in os.walk(workspace / top) for name in names)
    return all(os.path.relpath(path, workspace) in differing for path in held)


def _names(text: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(path)}", text))
