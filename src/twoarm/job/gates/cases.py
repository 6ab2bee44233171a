"""What one run of `verify` showed of its tests, and reading that from result files of bounded size."""

import hashlib
import io
import os
import re
import stat
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Literal
from xml.parsers import expat

import msgspec

from twoarm.core import trees
from twoarm.core.files import read_small

MAX_TESTS = 200_000
_MAX_ID_LENGTH = 300
# As in `[calc.py:12]`, `README.md:10-20`, `line:12,column:1` and `(line 3)`.
_LINE_NUMBER = re.compile(
    r"(\.(?:pyi?|mdx?|rst|txt|[cm]?[jt]sx?|rs|go|rb|exs?|java|kt|php|c|cc|cpp|h|sh|ya?ml|toml|json|html)(?::L?|#L)"
    r"|\b(?:[Ll]ine|column)[ :=])(?:\d+(?:[-:]L?\d+)*|\*)"
)
Status = Literal["passed", "failed", "skipped"]
MAX_BYTES = 32 << 20
_MAX_FILES = 10_000
_MAX_DEPTH = 100
_MAX_TAG_LENGTH = 2 << 20
_BLOCK = 1 << 18
# XML forbids these, yet some runners copy a failure's terminal colours into it.
_CONTROLS = bytes(set(range(1, 32)) - set(b"\t\n\r"))
_JUNIT_STATUS: dict[str, Status] = {"failure": "failed", "error": "failed", "skipped": "skipped"}
_STATUS: dict[str, Status] = {"passed": "passed", "failed": "failed"}


class UnreadableResults(Exception):
    """The results cannot be used. The text says why, and is published."""


@dataclass(frozen=True)
class Shown:
    """The tests of one run. `count` is how many passed, named or not; with a `fault`, none could be read.

    `reruns` are the numbered names under which earlier releases took a test's abandoned attempts for passes.
    """

    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    count: int = 0
    fault: str | None = None
    reruns: tuple[str, ...] = ()


class Cases:
    """Gathers tests under ids that are the same in every workspace. `workspace` is its path, as tests see it."""

    def __init__(self, workspace: str) -> None:
        self._workspace = re.compile(rf"(?<![\w./-]){re.escape(workspace)}(?:(/)|(?![\w.-]))")
        self._passes: Counter[str] = Counter()
        self._reruns: Counter[str] = Counter()
        self._failed: set[str] = set()
        self._added = 0

    def add(self, name: str, status: Status) -> None:
        self._added += 1
        if self._added > MAX_TESTS:
            raise UnreadableResults(f"the results hold more than {MAX_TESTS:,} tests")
        if status == "passed":
            self._passes[self._id(name)] += 1
        elif status == "failed":
            self._failed.add(self._id(name))

    def add_rerun(self, name: str) -> None:
        self._reruns[self._id(name)] += 1

    def _id(self, name: str) -> str:
        name = self._workspace.sub(lambda match: "" if match[1] else ".", name)
        encoded = " ".join(name.split()).encode(errors="replace")
        if len(encoded) > _MAX_ID_LENGTH:
            encoded = b"%b...%b" % (encoded[: _MAX_ID_LENGTH - 15], hashlib.sha256(encoded).hexdigest()[:12].encode())
        return encoded.decode(errors="ignore")

    def shown(self, tallied: int) -> Shown:
        """Some runners give two tests one name, so a name that passes again is numbered."""
        passed = numbered(self._passes)
        reruns = set(numbered(self._passes + self._reruns)) - {*passed, *self._reruns}
        failed = tuple(sorted(self._failed))
        return Shown(tuple(sorted(passed)), failed, max(len(passed), tallied), reruns=tuple(sorted(reruns)))


def numbered(names: Counter[str]) -> list[str]:
    return [name if n == 1 else f"{name} #{n}" for name, times in names.items() for n in range(1, times + 1)]


def without_lines(test_id: str) -> str | None:
    """The name with `*` for its line numbers, which any edit may move. None if it has none."""
    name, count = _LINE_NUMBER.subn(r"\1*", test_id)
    return re.sub(r" #\d+\Z", "", name) if count else None


def spelling_free(test_id: str) -> str:
    """The same for pytest's `tests/test_a.py::A::test_b`, unittest's `tests.test_a.A.test_b`, and JUnit's form."""
    name, bracket, parameters = test_id.strip().removeprefix("./").partition("[")
    return re.sub(r"(?:\.py)?::|/", ".", name) + bracket + parameters


def read_results(folder: str, cases: Cases) -> None:
    if (top := trees.status_of(folder)) is None or not stat.S_ISDIR(top.st_mode):
        raise UnreadableResults("the results folder was removed, or replaced by a link or a file")
    trees.ensure_folder(folder)
    files = sorted(islice(trees.walk(folder), _MAX_FILES + 1))
    if len(files) > _MAX_FILES:
        raise UnreadableResults(f"the results folder holds more than {_MAX_FILES:,} files")
    instance = MAX_BYTES
    for name, status in files:
        called = f"the results file {os.fsencode(name)[-80:].decode(errors='replace')!r}"
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableResults(f"{called} is {'a link' if stat.S_ISLNK(status.st_mode) else 'no plain file'}")
        if read := _READERS.get(os.path.splitext(name)[1].lower()):
            if status.st_size > instance:
                raise UnreadableResults(f"{called} is too large: results may hold {MAX_BYTES >> 20} MB in all")
            instance -= status.st_size
            try:
                read(read_small(f"{folder}/{name}", status.st_size) or b"", cases)
            except (expat.ExpatError, ValueError, LookupError, RecursionError) as error:
                raise UnreadableResults(f"{called} is malformed ({str(error)[:100]})") from None


class _JUnit:
    """By events, so that memory does not grow with the document."""

    def __init__(self, cases: Cases) -> None:
        self._cases = cases
        self._open: list[str] = []
        self._name = ""
        self._status: Status = "passed"
        self._by_pytest = False
        self._passed: set[str] = set()

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > _MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        if tag == "testsuite":
            self._by_pytest = attributes.get("name") == "pytest"
        elif tag == "testcase":
            self._name = _junit_name(attributes)
            self._status = "skipped" if attributes.get("status") in ("notrun", "disabled", "skipped") else "passed"
        elif tag in _JUNIT_STATUS and self._open[-1:] == ["testcase"] and self._status != "failed":
            self._status = _JUNIT_STATUS[tag]
        self._open.append(tag)

    def end(self, tag: str) -> None:
        self._open.pop()
        if tag == "testcase" and self._by_pytest:
            self._add_attempt()
        elif tag == "testcase":
            self._cases.add(self._name, self._status)
        elif tag == "testsuite":
            while self._passed:
                self._cases.add(self._passed.pop(), "passed")

    def _add_attempt(self) -> None:
        """pytest's names are unique, and pytest-rerunfailures writes a failed attempt just as it does a pass."""
        if self._name in self._passed:
            self._passed.remove(self._name)
            self._cases.add_rerun(self._name)
        if self._status == "passed" and len(self._passed) <= MAX_TESTS:
            self._passed.add(self._name)
        else:
            self._cases.add(self._name, self._status)


def _junit_name(attributes: dict[str, str]) -> str:
    """For pytest this is its own node id."""
    name, holder, file = (attributes.get(key, "") for key in ("name", "classname", "file"))
    module = file.removesuffix(".py").replace("/", ".")
    if file.endswith(".py") and f"{holder}.".startswith(f"{module}."):
        holder = file + holder.removeprefix(module).replace(".", "::")
    return f"{holder}::{name}" if holder else name


def _no_doctype(*_: object) -> None:
    raise ValueError("it has a DOCTYPE, whose entities could expand without bound")


def _read_junit(content: bytes, cases: Cases) -> None:
    parser, junit = expat.ParserCreate(), _JUnit(cases)
    parser.StartElementHandler, parser.EndElementHandler = junit.start, junit.end
    parser.StartDoctypeDeclHandler = _no_doctype
    content = content.translate(None, _CONTROLS).lstrip()
    for start in range(0, len(content), _BLOCK):
        parser.Parse(content[start : start + _BLOCK])
        if start - parser.CurrentByteIndex > _MAX_TAG_LENGTH:
            raise ValueError(f"a tag is longer than {_MAX_TAG_LENGTH >> 20} MB")
    parser.Parse(b"", True)


class _JestTest(msgspec.Struct, rename="camel", gc=False):
    title: str
    status: str
    ancestor_titles: tuple[str, ...] = ()


class _JestFile(msgspec.Struct, rename="camel"):
    name: str
    assertion_results: list[_JestTest]


class _JestRun(msgspec.Struct, rename="camel"):
    test_results: list[_JestFile] = []


def _read_jest(content: bytes, cases: Cases) -> None:
    for file in msgspec.json.decode(content, type=_JestRun).test_results:
        for test in file.assertion_results:
            name = " > ".join((*test.ancestor_titles, test.title))
            cases.add(f"{file.name}::{name}", _STATUS.get(test.status, "skipped"))


def _read_unittest(content: bytes, cases: Cases) -> None:
    """As `python_hook` writes it."""
    for line in io.BytesIO(content):
        status, _, name = line.decode(errors="replace").partition(" ")
        cases.add(name, _STATUS[status])


_READERS: dict[str, Callable[[bytes, Cases], None]] = {
    ".xml": _read_junit,
    ".json": _read_jest,
    ".unittest": _read_unittest,
}
