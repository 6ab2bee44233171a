"""A Harbor task folder, read into the keys of a task."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec
from pathspec import GitIgnoreSpec

from twoarm.files import text_of

_MOST_BYTES = 16 << 20
_IGNORE_FILE = ".harborignore"
_CANARY = re.compile(r"\A(?:[^\S\n]*(?:<!--.*canary.*-->|#.*canary.*)[^\S\n]*(?:\n|\Z))*(?:[^\S\n]*\n)*", re.IGNORECASE)
_FROM_HOST = re.compile(r"\$\{(\w+)(?::-(.*))?\}", re.DOTALL)
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([KMG])I?B?")
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}
_COMPOSE_FILES = [f"{stem}.{end}" for stem in ("docker-compose", "compose") for end in ("yaml", "yml")]


class Rejected(Exception):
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
    """Without the comments that mark it for those who filter training data."""
    if not (prompt := _CANARY.sub("", _text(folder, "instruction.md"))).strip():
        raise Rejected("its instruction.md is empty")
    return prompt


def keys_of(folder: Path) -> dict[str, object]:
    """Paths are those of its copy."""
    try:
        config = msgspec.convert(tomllib.loads(_text(folder, "task.toml")), _Config, strict=False)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise Rejected(f"its task.toml cannot be read: {error}") from None
    if unsupported := list(_unsupported(folder, config)):
        raise Rejected(f"it uses {' and '.join(unsupported)}, which twoarm does not support")
    environment, verifier = config.environment, config.verifier
    if not (folder / "tests/test.sh").is_file():
        raise Rejected("it has no tests/test.sh")
    if not environment.docker_image and not (folder / "environment/Dockerfile").is_file():
        raise Rejected("it has neither environment/Dockerfile nor a docker_image")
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
            raise Rejected(f"its {level}/{_IGNORE_FILE} has a pattern that cannot be read") from None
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
        raise Rejected(f"it has no {name}")
    if path.stat().st_size > _MOST_BYTES or (text := text_of(path.read_bytes())) is None:
        raise Rejected(f"its {name} is not text of 16 MB or less")
    return text


def _given(keys: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in keys.items() if value}


def _user(phase: _Phase) -> str | None:
    return None if phase.user is None else str(phase.user)


def _network(config: _Config, phase: _Phase) -> str | list[str] | None:
    """The agent runs inside the container, so with no network it still reaches its provider."""
    policy = phase if phase.network_mode else config.environment
    mode = policy.network_mode or ("no-network" if config.environment.allow_internet is False else "public")
    if mode not in ("public", "no-network", "allowlist"):
        raise Rejected(f"its network_mode '{mode}' is not known")
    return None if mode == "public" else (mode == "allowlist" and sorted(policy.allowed_hosts or ())) or "provider"


def _variables(section: _Networked) -> dict[str, str]:
    """A study holds no secret, so a variable that Harbor takes from the machine gets its default."""
    variables = {}
    for name, value in section.env.items():
        if (taken := _FROM_HOST.fullmatch(str(value))) and taken[2] is None:
            raise Rejected(f"it takes the variable {taken[1]} from the machine, which twoarm gives only to agents")
        variables[name] = taken[2] if taken else str(value)
    return variables


def _megabytes(size: str | None) -> int | None:
    if size is None:
        return None
    if not (found := _SIZE.fullmatch(size.strip().upper())):
        raise Rejected(f"its memory '{size}' is no size, such as 2G")
    return int(float(found[1]) * _MEGABYTES[found[2]])
