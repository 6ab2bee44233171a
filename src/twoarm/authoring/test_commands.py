"""Finding how a repository's tests are installed and run, from its own settings."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec
from msgspec import Struct

from twoarm.core.files import text_of
from twoarm.core.git import user_git

_PYTHON_PACKAGING = ("pyproject.toml", "setup.py")
_PYTHON_SETTINGS = (*_PYTHON_PACKAGING, "setup.cfg", "tox.ini", "pytest.ini", "*requirements*.txt")
# pnpm 7 reads the lock files of 6, which cannot download anything on Node.js 20.
_PNPM_BY_LOCK = {"5": "7", "6": "8"}
# What `prepare` leaves in the home folder is copied for every run of the tests, and the temporary folder is not.
_TEMPORARY_CACHES = 'npm_config_cache="$TMPDIR/npm" XDG_CACHE_HOME="$TMPDIR" XDG_DATA_HOME="$TMPDIR"'


class _Runner(NamedTuple):
    """A Node.js test runner's command, and the flags of a script without which its tests would not load.

    Only `options` take a value. One letter means different things to different runners.
    """

    command: str
    options: str
    switches: str


_NODE_OPTIONS = "-r|--require|--import|--(experimental-)?loader|-C|--conditions"
_NODE_SWITCHES = r"--experimental-(?!test-coverage)[\w-]+|--expose-gc"
_NODE_TEST_OPTIONS = f"{_NODE_OPTIONS}|--env-file|--test-(concurrency|timeout)"
# Not npx, which is slow to start and asks the registry for news of itself.
_BIN = "node_modules/.bin"
_JEST = _Runner(
    f'{_BIN}/jest --ci --coverage=false --json --outputFile="$TWOARM_RESULTS/jest.json" --runTestsByPath',
    "-c|--(config|env|testEnvironment|rootDir|testTimeout|preset)",
    "-i|--runInBand|--forceExit",
)
_MOCHA = _Runner(
    f"{_BIN}/mocha --reporter tap",
    "-[nprtu]|--(config|require|import|loader|node-option|project|ui|timeout|file)",
    f"--exit|{_NODE_SWITCHES}",
)
# Each runs once, names its tests, and leaves out coverage, whose thresholds a few files cannot meet.
_NODE_RUNNERS = {
    "react-scripts": _JEST._replace(command=_JEST.command.replace(f"{_BIN}/jest", f"CI=1 {_BIN}/react-scripts test")),
    "jest": _JEST,
    "vitest": _Runner(
        f"{_BIN}/vitest run --coverage.enabled=false --reporter=default --reporter=junit "
        '--outputFile.junit="$TWOARM_RESULTS/vitest.xml"',
        "-[cr]|--(config|root|dir|environment|project|pool|mode|testTimeout)",
        "--globals|--dom|--no-file-parallelism",
    ),
    "ts-mocha": _MOCHA._replace(command=_MOCHA.command.replace("mocha", "ts-mocha")),
    "mocha": _MOCHA,
    "ava": _Runner(f"{_BIN}/ava --tap", "-T|--(config|timeout|node-arguments)", "-s|--serial|--no-worker-threads"),
}
# These run tests only when given `--test`.
_NODES = {
    "node": _Runner("node --test --test-reporter=tap", _NODE_TEST_OPTIONS, f"--test-force-exit|{_NODE_SWITCHES}"),
    "tsx": _Runner(f"{_BIN}/tsx --test --test-reporter=tap", f"--tsconfig|{_NODE_TEST_OPTIONS}", _NODE_SWITCHES),
}
_CALL = re.compile(r"\b(?:npm|pnpm|yarn)(?: run(?:-script)?)?(?: -[\w-]+)* ([\w:.-]+)")
_BUILD = re.compile(r"\b(build|compile|tsc(?!.*--noEmit))\b")


class _Package(Struct, rename="camel"):
    scripts: dict[str, str] = {}
    dev_dependencies: dict[str, object] = {}
    package_manager: str = ""


class Commands(NamedTuple):
    """What `mine` runs on a commit: `prepare` first, and then `verify`, a template with `{tests}`."""

    verify: str
    prepare: tuple[str, ...] = ()

    @property
    def flags(self) -> list[str]:
        return [*(word for command in self.prepare for word in ("--prepare", command)), "--verify", self.verify]


class Tree(NamedTuple):
    """The files of a commit or of a folder: their paths, and a way to read one as text."""

    paths: Collection[str]
    text: Callable[[str], str]

    def matching(self, *globs: str) -> list[str]:
        return [path for glob in globs for path in self.paths if PurePosixPath("/", path).match(f"/{glob}")]


def working_tree(repository: Path | None) -> Tree:
    """The files that git does not ignore."""
    top = repository or Path()
    listed = user_git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard").names if repository else []
    paths = {path for path in listed if (top / path).is_file()}
    return Tree(paths, lambda path: text_of((top / path).read_bytes()) or "")


def commands_for(tree: Tree) -> Commands:
    if "go.mod" in tree.paths:
        return Commands("go test -v {test_dirs}", ("go mod download",) * ("go.sum" in tree.paths))
    if not tree.matching(*_PYTHON_PACKAGING):
        if "Cargo.toml" in tree.paths:
            return Commands("cargo test --no-fail-fast", ("cargo fetch",))
        if "package.json" in tree.paths:
            package = _package(tree)
            return Commands(_node_tests(package), (f"{_TEMPORARY_CACHES} {_node_install(tree, package)}",))
    return _python_commands(tree)


def toolchains(repository: Path | None) -> list[Path]:
    """What the tests need from the home folder, which the sandbox hides."""
    rustup = Path.home() / ".rustup"
    return [rustup] if repository and (repository / "Cargo.toml").is_file() and rustup.is_dir() else []


def _python_commands(tree: Tree) -> Commands:
    """By the Python on PATH if that has the test runner, and else by an environment made for each commit."""
    python = "python3" if shutil.which("python3") and not shutil.which("python") else "python"
    if _uses_unittest(tree):
        return Commands(f"{python} -m unittest {{tests}}")
    if _has_pytest(shutil.which(python)):
        return Commands(f"{python} -m pytest {{tests}}")
    needs = ["-e", ".[test,tests]"] if tree.matching(*_PYTHON_PACKAGING) else []
    needs += [
        word
        for path in tree.matching("requirements.txt", "*test*requirements.txt", "requirements*test*.txt")
        for word in ("-r", path)
    ]
    install = shlex.join([".venv/bin/python", "-m", "pip", "install", "--quiet", "--no-cache-dir", "pytest", *needs])
    return Commands(
        ".venv/bin/python -m pytest {tests}", (f"{python} -m venv .venv && echo '*' > .venv/.gitignore", install)
    )


@cache
def _has_pytest(python: str | None) -> bool:
    program = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pytest'))"
    return python is None or subprocess.run([python, "-E", "-c", program], cwd="/", capture_output=True).returncode == 0


def _uses_unittest(tree: Tree) -> bool:
    """Whether unittest is enough. pytest runs such tests too, but need not be installed."""
    tests = tree.matching("test*.py", "test*/test*.py", "*/test*/test*.py")
    if not tests or tree.matching("*/conftest.py"):
        return False
    if any("pytest" in tree.text(path) for path in tree.matching(*_PYTHON_SETTINGS)):
        return False
    return all("unittest" in text and "pytest" not in text for text in map(tree.text, tests))


def _package(tree: Tree) -> _Package:
    try:
        return msgspec.json.decode(tree.text("package.json"), type=_Package)
    except msgspec.DecodeError:
        return _Package()


def _node_install(tree: Tree, package: _Package) -> str:
    """A package manager refuses the lock files of most other versions, so it is pinned to the one that wrote this."""
    pinned = re.match(r"(pnpm|yarn)@((\d+)[\w.-]*)", package.package_manager)
    manager, version, major = (pinned[1], pinned[2], int(pinned[3])) if pinned else ("", "", 0)
    if "package-lock.json" in tree.paths and not manager:
        return "npm ci"
    if "pnpm-lock.yaml" in tree.paths and manager != "yarn":
        lock = re.search(r"lockfileVersion: '?([\d.]+)", tree.text("pnpm-lock.yaml"))
        by_lock = next((each for start, each in _PNPM_BY_LOCK.items() if lock and lock[1].startswith(start)), "10")
        # From 9 on it insists on the pinned version. Before that, only a major's last release runs on today's Node.js.
        return f"npx --yes pnpm@{version if major >= 9 else by_lock} install --frozen-lockfile"
    if "yarn.lock" in tree.paths:
        return "npx --yes " + ("corepack yarn install --immutable" if major > 1 else "yarn@1 install --frozen-lockfile")
    return "npm install"


def _node_tests(package: _Package) -> str:
    """The test runner alone: `npm test` often lints, checks types and measures coverage too."""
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
        called = call[1] if (call := _CALL.search(step)) and call[1] in scripts else None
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
