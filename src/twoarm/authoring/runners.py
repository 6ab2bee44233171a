"""How a repository's tests run, read from its own settings. Only ever shown as a suggestion."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from twoarm.documents import typed
from twoarm.files import text_of
from twoarm.ledger.disk import read_json

_PYTHON_SETTINGS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "*requirements*.txt")
_INSTALLS = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes yarn install --frozen-lockfile",
}
# Each runs once, names its tests, and leaves out coverage, whose thresholds a few files cannot meet.
_NODE_RUNNERS = {
    "jest": 'npx jest --ci --coverage=false --json --outputFile="$TWOARM_RESULTS/jest.json"',
    "vitest": (
        "npx vitest run --coverage.enabled=false --reporter=default --reporter=junit "
        '--outputFile.junit="$TWOARM_RESULTS/vitest.xml"'
    ),
    "mocha": "npx mocha --reporter tap",
    "ava": "npx ava --tap",
    "--test": "node --test --test-reporter=tap",
}
# The flags of a script without which its tests would not load.
_KEPT_FLAG = re.compile(r"-[cru]|--(config|require|import|loader|ui|env|environment|timeout|file)")
_KEPT_SWITCH = re.compile(r"--(exit|forceExit|runInBand|globals|experimental-(?!test-coverage)[\w-]+)")
_CALL = re.compile(r"\b(?:npm|pnpm|yarn)(?: run(?:-script)?)?(?: -[\w-]+)* ([\w:.-]+)")
_BUILD = re.compile(r"\b(build|compile|tsc(?!.*--noEmit))\b")


class _Package(Struct, rename="camel"):
    scripts: dict[str, str] = {}
    dev_dependencies: dict[str, object] = {}


def likely_mine_flags(repository: Path | None) -> list[str]:
    def has(*globs: str) -> bool:
        return bool(repository and any(any(repository.glob(glob)) for glob in globs))

    if has("go.mod"):
        return [*["--prepare", "go mod download"] * has("go.sum"), "--verify", "go test -v {test_dirs}"]
    if not has("pyproject.toml", "setup.py"):
        if has("Cargo.toml"):
            return ["--prepare", "cargo fetch", "--verify", "cargo test --no-fail-fast"]
        if repository and has("package.json"):
            install = next((command for lock, command in _INSTALLS.items() if has(lock)), "npm install")
            return ["--prepare", install, "--verify", _node_tests(repository)]
    python = "python3" if shutil.which("python3") and not shutil.which("python") else "python"
    runner = "unittest" if repository and _uses_unittest(repository) else "pytest"
    return [
        "--verify",
        f"{'PYTHONPATH=src:$PYTHONPATH ' * has('src/*.py', 'src/*/*.py')}{python} -m {runner} {{tests}}",
    ]


def toolchains(repository: Path | None) -> list[Path]:
    """What the tests need from the home folder, which the sandbox hides."""
    rustup = Path.home() / ".rustup"
    return [rustup] if repository and (repository / "Cargo.toml").is_file() and rustup.is_dir() else []


def _uses_unittest(repository: Path) -> bool:
    """pytest runs such tests too, but need not be installed."""

    def texts(*globs: str) -> list[str]:
        return [text_of(path.read_bytes()) or "" for glob in globs for path in repository.glob(glob) if path.is_file()]

    tests = texts("test*.py", "test*/test*.py", "*/test*/test*.py")
    mentioned = any("pytest" in text for text in (*tests, *texts(*_PYTHON_SETTINGS))) or texts("*/conftest.py")
    return bool(tests) and all("unittest" in text for text in tests) and not mentioned


def _node_tests(repository: Path) -> str:
    """The test runner alone: `npm test` often lints, checks types and measures coverage too."""
    package = typed(read_json(repository / "package.json"), _Package) or _Package()
    for builds, step in _steps(package.scripts, "test", ()):
        try:
            words = shlex.split(step)
        except ValueError:
            continue
        names = [re.sub(r"^_|\.[cm]?js$", "", word.rpartition("/")[2]) for word in words]
        if runner := next((name for name in names if name in _NODE_RUNNERS), None):
            variables = [word.partition("=") for word in words[: names.index(runner)] if re.match(r"\w+=", word)]
            settings = [f"{name}={shlex.quote(value)}" for name, _, value in variables]
            flags = _kept_flags(words if runner == "--test" else words[names.index(runner) :])
            if runner != "--test" and "--experimental-vm-modules" in words[: names.index(runner)]:
                settings.append("NODE_OPTIONS=--experimental-vm-modules")
            return " && ".join([*builds, " ".join([*settings, _NODE_RUNNERS[runner], *flags, "{tests}"])])
    installed = (command for name, command in _NODE_RUNNERS.items() if name in package.dev_dependencies)
    return f"{next(installed, 'CI=1 npm test --')} {{tests}}"


def _steps(scripts: dict[str, str], name: str, callers: tuple[str, ...]) -> Iterator[tuple[list[str], str]]:
    """Each command that a script comes to run, after the builds that lead up to it."""
    builds = [f"npm run pre{name}"] if _BUILD.search(scripts.get(f"pre{name}", "")) else []
    for step in map(str.strip, re.split("&&|;", scripts.get(name, ""))):
        called = found[1] if (found := _CALL.search(step)) and found[1] in scripts else None
        if called and called not in (name, *callers):
            yield from (([*builds, *own], inner) for own, inner in _steps(scripts, called, (name, *callers)))
        else:
            yield builds, step
        if _BUILD.search(step):
            builds = [*builds, f"npm run {called}" if called else f"npx {step}"]


def _kept_flags(words: list[str]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=True):
        flag, joined, _ = word.partition("=")
        if _KEPT_FLAG.fullmatch(flag):
            yield shlex.join([word] if joined else [word, following])
        elif _KEPT_SWITCH.fullmatch(flag):
            yield shlex.quote(word)
