"""`import harbor`: Harbor's task folders, read and copied into a study."""

import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import yaml
from pathspec import GitIgnoreSpec

from twoarm.core.errors import Finding, Refused
from twoarm.core.files import text_of
from twoarm.study.load import Study
from twoarm.study.location import Location
from twoarm.trial.inputs import file_digests

_MAX_BYTES = 16 << 20
_IGNORE_FILE = ".harborignore"
_CANARY = re.compile(r"\A(?:[^\S\n]*(?:<!--.*canary.*-->|#.*canary.*)[^\S\n]*(?:\n|\Z))*(?:[^\S\n]*\n)*", re.IGNORECASE)
_FROM_HOST = re.compile(r"\$\{(\w+)(?::-(.*))?\}", re.DOTALL)
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([KMG])I?B?")
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}
_COMPOSE_FILES = [f"{stem}.{end}" for stem in ("docker-compose", "compose") for end in ("yaml", "yml")]
_MARKS = ("task.toml", "instruction.md")


class UnusableTask(Exception):
    """Why a task cannot be imported."""


class _Networked(msgspec.Struct):
    network_mode: str | None = None
    allowed_hosts: list[str] | None = None
    env: dict[str, str | int | float] = {}


class _Phase(_Networked):
    timeout_sec: float | None = None
    user: str | int | None = None


class _Verifier(_Phase):
    environment_mode: str | None = None
    environment: object = None
    collect: list[object] = []


class _Environment(_Networked):
    docker_image: str | None = None
    cpus: float | None = None
    memory_mb: int | None = None
    memory: str | None = None
    workdir: str | None = None
    allow_internet: bool | None = None
    os: str = "linux"
    gpus: int | None = None
    tpu: object = None
    mcp_servers: list[object] = []
    skills_dir: str | None = None
    healthcheck: object = None


class _Metadata(msgspec.Struct):
    category: object = None
    difficulty: object = None


class _Config(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    agent: _Phase = msgspec.field(default_factory=_Phase)
    verifier: _Verifier = msgspec.field(default_factory=_Verifier)
    environment: _Environment = msgspec.field(default_factory=_Environment)
    solution: _Networked = msgspec.field(default_factory=_Networked)
    steps: list[object] = []


def prompt_of(folder: Path) -> str:
    """A task's instruction, without the comments that mark it for those who filter training data."""
    if not (prompt := _CANARY.sub("", _text(folder, "instruction.md"))).strip():
        raise UnusableTask("its instruction.md is empty")
    return prompt


def keys_of(folder: Path) -> dict[str, object]:
    """The keys of a task's declaration, from its task.toml. Paths are those of its copy."""
    try:
        config = msgspec.convert(tomllib.loads(_text(folder, "task.toml")), _Config, strict=False)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise UnusableTask(f"its task.toml cannot be read: {error}") from None
    if unsupported := list(_unsupported(folder, config)):
        raise UnusableTask(f"it uses {' and '.join(unsupported)}, which twoarm does not support")
    environment, verifier = config.environment, config.verifier
    if not (folder / "tests/test.sh").is_file():
        raise UnusableTask("it has no tests/test.sh")
    if not environment.docker_image and not (folder / "environment/Dockerfile").is_file():
        raise UnusableTask("it has neither environment/Dockerfile nor a docker_image")
    harbor = {
        "workdir": environment.workdir,
        "user": _user(config.agent),
        "env": _variables(environment),
        "session_timeout_s": config.agent.timeout_sec,
        "verifier_user": _user(verifier),
        "verifier_env": _variables(verifier),
        "solution_env": _variables(config.solution),
    }
    keys = {
        "category": config.metadata.category if isinstance(config.metadata.category, str) else None,
        "complexity": config.metadata.difficulty if isinstance(config.metadata.difficulty, str) else None,
        "image": environment.docker_image or {"build": "./environment"},
        "resources": _given(
            {"cpus": environment.cpus, "memory_mb": environment.memory_mb or _megabytes(environment.memory)}
        ),
        "network": _network(config, config.agent),
        "sessions": [{"prompt": "instruction.md"}],
        "acceptance": "./tests",
        "verify": "/tests/test.sh",
        "verify_timeout_s": verifier.timeout_sec,
        "reference": "./solution/solve.sh" if (folder / "solution/solve.sh").is_file() else None,
    }
    return _given(keys) | {"harbor": _given(harbor)}


def ignored(task: Path, folder: str, names: Iterable[str]) -> set[str]:
    """Those names, in a folder of the task's tests or solution, that Harbor leaves out. The nearest rule holds."""
    within, left_out = Path(folder).relative_to(task), {_IGNORE_FILE}
    for level in reversed([within, *within.parents[:-1]]):
        if not (task / level / _IGNORE_FILE).exists():
            continue
        try:
            rules = GitIgnoreSpec.from_lines(_text(task, f"{level}/{_IGNORE_FILE}").splitlines())
        except ValueError:
            raise UnusableTask(f"its {level}/{_IGNORE_FILE} has a pattern that cannot be read") from None
        for name in set(names) - {_IGNORE_FILE}:
            path = f"{within.relative_to(level) / name}" + "/" * Path(folder, name).is_dir()
            if (matched := rules.check_file(path).include) is not None:
                (left_out.add if matched else left_out.discard)(name)
    return left_out


def _unsupported(folder: Path, config: _Config) -> Iterator[str]:
    environment, verifier = config.environment, config.verifier
    features = {
        "a compose file": any((folder / "environment" / name).exists() for name in _COMPOSE_FILES),
        "GPUs": environment.gpus,
        "a TPU": environment.tpu,
        f"the system '{environment.os}'": environment.os.lower() != "linux",
        "several steps": config.steps,
        "MCP servers": environment.mcp_servers,
        "a skills_dir": environment.skills_dir,
        "a healthcheck": environment.healthcheck,
        "a separate container for its verifier": verifier.environment or verifier.environment_mode == "separate",
        "a verifier's collect commands": verifier.collect,
        "one network for its agent and another for its verifier": _network(config, config.agent)
        != _network(config, verifier),
        # With no Dockerfile to copy them, Harbor uploads these files itself.
        "files in environment/ beside a docker_image": environment.docker_image
        and not (folder / "environment/Dockerfile").exists()
        and any(not each.name.startswith(".") for each in (folder / "environment").glob("*")),
    }
    return (name for name, used in features.items() if used)


def _text(folder: Path, name: str) -> str:
    if not (path := folder / name).is_file():
        raise UnusableTask(f"it has no {name}")
    if path.stat().st_size > _MAX_BYTES or (text := text_of(path.read_bytes())) is None:
        raise UnusableTask(f"its {name} is not text of 16 MB or less")
    return text


def _given(keys: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in keys.items() if value}


def _user(phase: _Phase) -> str | None:
    return None if phase.user is None else str(phase.user)


def _network(config: _Config, phase: _Phase) -> str | list[str] | None:
    """A phase's `network`. The agent runs inside the container, so with none it still reaches its provider."""
    policy = phase if phase.network_mode else config.environment
    mode = policy.network_mode or ("no-network" if config.environment.allow_internet is False else "public")
    if mode not in ("public", "no-network", "allowlist"):
        raise UnusableTask(f"its network_mode '{mode}' is not known")
    return None if mode == "public" else (mode == "allowlist" and sorted(policy.allowed_hosts or ())) or "provider"


def _variables(section: _Networked) -> dict[str, str]:
    """A section's variables. A study holds no secret, so one that Harbor takes from the machine gets its default."""
    variables = {}
    for name, value in section.env.items():
        if (taken := _FROM_HOST.fullmatch(str(value))) and taken[2] is None:
            raise UnusableTask(f"it takes the variable {taken[1]} from the machine, which twoarm gives only to agents")
        variables[name] = taken[2] if taken else str(value)
    return variables


def _megabytes(size: str | None) -> int | None:
    if size is None:
        return None
    if not (parsed := _SIZE.fullmatch(size.strip().upper())):
        raise UnusableTask(f"its memory '{size}' is no size, such as 2G")
    return int(float(parsed[1]) * _MEGABYTES[parsed[2]])


@dataclass(frozen=True)
class Rejection:
    path: str
    reason: str


@dataclass(frozen=True)
class Imported:
    tasks: list[str]
    rejected: list[Rejection]


def import_harbor(study: Study, paths: Sequence[Path]) -> Imported:
    """Copy tasks into the study, each whole or not at all. One that it already has, unchanged, counts as imported."""
    imported, tasks = Imported([], []), study.location.folder / "tasks"
    folders = {folder.resolve(): folder for path in paths for folder in _task_folders(path, tasks)}
    for real, folder in folders.items():
        name = os.path.basename(os.path.abspath(folder))
        try:
            _import(real, name, tasks)
            imported.tasks.append(name)
        except UnusableTask as rejected:
            imported.rejected.append(Rejection(str(folder), str(rejected)))
    return Imported(list(dict.fromkeys(imported.tasks)), imported.rejected)


def _task_folders(path: Path, own: Path) -> list[Path]:
    def within(folder: Path, seen: frozenset[Path]) -> Iterator[Path]:
        if any((folder / mark).exists() for mark in _MARKS):
            yield folder
            return
        for inner in sorted(folder.iterdir()):
            if inner.is_dir() and not inner.name.startswith(".") and (real := inner.resolve()) not in seen:
                yield from within(inner, seen | {real})

    if not path.is_dir():
        raise Refused(Finding("missing_file", f"'{path}' is no folder. Give a task's folder, or a folder of them."))
    if not (folders := list(within(path, frozenset({own, path.resolve()})))):
        raise Refused(Finding("no_tasks", f"There is no Harbor task in '{path}': no folder holds a task.toml."))
    return folders


def _import(source: Path, name: str, tasks: Path) -> None:
    tasks.mkdir(exist_ok=True)
    # The draft is a study of one task, so that it is checked by the very rules that will load it.
    with tempfile.TemporaryDirectory(dir=tasks, prefix=".import-") as top:
        Path(top, "methodology.yaml").touch()
        (draft := Path(top, "tasks", name)).mkdir(parents=True)
        try:
            _write(source, name, draft)
            if findings := Study(top).task(name).findings:
                raise UnusableTask(findings[0].message.rstrip("."))
            drafted = _digests(draft)
        except Refused as refused:
            raise UnusableTask(refused.findings[0].message.rstrip(".")) from None
        except shutil.Error as error:
            raise UnusableTask(f"a file could not be copied: {error.args[0][0][2]}") from None
        except PermissionError as error:
            raise UnusableTask(f"{error.filename} cannot be read") from None
        if not os.path.lexists(target := tasks / name):
            draft.rename(target)
        elif _digests(target) != drafted:
            raise UnusableTask(f"the study has another task named {name}; rename this folder, or delete that task")


def _write(source: Path, name: str, draft: Path) -> None:
    keys = keys_of(source)
    (draft / "instruction.md").write_text(prompt_of(source), encoding="utf-8")
    parts = ["tests", *["solution"] * ("reference" in keys), *["environment"] * (not isinstance(keys["image"], str))]
    for part in parts:
        # Task sets share files by links, which would lead nowhere from the copy.
        built = part == "environment"
        shutil.copytree(source / part, draft / part, symlinks=built, ignore=None if built else partial(ignored, source))
        if repository := next((draft / part).rglob(".git"), None):
            raise UnusableTask(f"{repository.relative_to(draft)} is a git repository, which a seal does not cover")
    for part, script in (("tests", "test.sh"), ("solution", "solve.sh")):
        if part in parts and not (draft / part / script).exists():
            raise UnusableTask(f"a .harborignore leaves out its {part}/{script}")
    declaration = {"schema": "economics-task/v1", "id": name, "source": "Harbor"} | keys
    (draft / "task.yaml").write_text(yaml.safe_dump(declaration, sort_keys=False, allow_unicode=True), encoding="utf-8")


def _digests(folder: Path) -> dict[str, str]:
    return file_digests(Location(folder, folder), ["."])
