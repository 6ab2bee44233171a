"""How a repository's tests run, read from its own settings. Only ever shown as a suggestion."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from twoarm.core.documents import typed
from twoarm.core.files import text_of
from twoarm.trial.storage import read_json

_PYTHON_SETTINGS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "*requirements*.txt")
_INSTALLS = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes yarn install --frozen-lockfile",
}


class _Runner(NamedTuple):
    """`options` and `switches` match the flags of a script without which its tests would not load.

    Only the first take a value. One letter means different things to different runners.
    """

    command: str
    options: str
    switches: str


_NODE_OPTIONS = "-r|--require|--import|--(experimental-)?loader|-C|--conditions"
_NODE_SWITCHES = r"--experimental-(?!test-coverage)[\w-]+|--expose-gc"
_NODE_TEST_OPTIONS = f"{_NODE_OPTIONS}|--env-file|--test-(concurrency|timeout)"
_JEST = _Runner(
    'npx jest --ci --coverage=false --json --outputFile="$TWOARM_RESULTS/jest.json" --runTestsByPath',
    "-c|--(config|env|testEnvironment|rootDir|testTimeout|preset)",
    "-i|--runInBand|--forceExit",
)
_MOCHA = _Runner(
    "npx mocha --reporter tap",
    "-[nprtu]|--(config|require|import|loader|node-option|project|ui|timeout|file)",
    f"--exit|{_NODE_SWITCHES}",
)
# Each runs once, names its tests, and leaves out coverage, whose thresholds a few files cannot meet.
_NODE_RUNNERS = {
    "react-scripts": _JEST._replace(command=_JEST.command.replace("npx jest", "CI=1 npx react-scripts test")),
    "jest": _JEST,
    "vitest": _Runner(
        "npx vitest run --coverage.enabled=false --reporter=default --reporter=junit "
        '--outputFile.junit="$TWOARM_RESULTS/vitest.xml"',
        "-[cr]|--(config|root|dir|environment|project|pool|mode|testTimeout)",
        "--globals|--dom|--no-file-parallelism",
    ),
    "ts-mocha": _MOCHA._replace(command=_MOCHA.command.replace("mocha", "ts-mocha")),
    "mocha": _MOCHA,
    "ava": _Runner("npx ava --tap", "-T|--(config|timeout|node-arguments)", "-s|--serial|--no-worker-threads"),
}
# These run tests only when given `--test`.
_NODES = {
    "node": _Runner("node --test --test-reporter=tap", _NODE_TEST_OPTIONS, f"--test-force-exit|{_NODE_SWITCHES}"),
    "tsx": _Runner("npx tsx --test --test-reporter=tap", f"--tsconfig|{_NODE_TEST_OPTIONS}", _NODE_SWITCHES),
}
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
    return ["--verify", f"{python} -m {runner} {{tests}}"]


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
        if command := _runner_alone(words):
            return " && ".join([*builds, f"{command} {{tests}}"])
    installed = (runner.command for name, runner in _NODE_RUNNERS.items() if name in package.dev_dependencies)
    return f"{next(installed, 'CI=1 npm test --')} {{tests}}"


def _runner_alone(words: list[str]) -> str | None:
    """The command without its wrappers, such as c8, and their flags."""
    runners = _NODE_RUNNERS | (_NODES if "--test" in words else {})
    names = [re.sub(r"^_|\.[cm]?js$", "", word.rpartition("/")[2]) for word in words]
    if (at := next((at for at, name in enumerate(names) if name in runners), None)) is None:
        return None
    variables = dict(word.split("=", 1) for word in words[:at] if re.match(r"\w+=", word))
    if "node" in names[:at] and (flags := _kept(words[names.index("node") : at], _NODE_OPTIONS, _NODE_SWITCHES)):
        variables["NODE_OPTIONS"] = " ".join([variables.get("NODE_OPTIONS", ""), *flags]).strip()
    settings = [
        f'{name}="{text}"' if "$" in text else f"{name}={shlex.quote(text)}" for name, text in variables.items()
    ]
    command, options, switches = runners[names[at]]
    return " ".join([*settings, command, *map(shlex.quote, _kept(words[at:], options, switches))])


def _steps(scripts: dict[str, str], name: str, callers: tuple[str, ...]) -> Iterator[tuple[list[str], str]]:
    """Each command that a script comes to run, after the builds that lead up to it."""
    builds = [f"npm run pre{name}"] if _BUILD.search(scripts.get(f"pre{name}", "")) else []
    for step in map(str.strip, re.split(r"&&|;|\|\|", scripts.get(name, ""))):
        called = found[1] if (found := _CALL.search(step)) and found[1] in scripts else None
        if called and called not in (name, *callers):
            yield from (([*builds, *own], inner) for own, inner in _steps(scripts, called, (name, *callers)))
        else:
            yield builds, step
        if _BUILD.search(step):
            builds = [*builds, f"npm run {called}" if called else f"npx {step}"]


def _kept(words: list[str], options: str, switches: str) -> list[str]:
    kept = []
    for at, word in enumerate(words):
        flag, joined, _ = word.partition("=")
        if re.fullmatch(options, flag):
            kept += words[at : at + (1 if joined else 2)]
        elif re.fullmatch(switches, flag):
            kept.append(word)
    return kept
