"""What one run of `verify` showed of its tests."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

MOST_TESTS = 200_000
_LONGEST_ID = 300

# As in `[calc.py:12]`, `README.md:10-20`, `line:12,column:1` and `(line 3)`.
_LINE_NUMBER = re.compile(
    r"(\.(?:pyi?|mdx?|rst|txt|[cm]?[jt]sx?|rs|go|rb|exs?|java|kt|php|c|cc|cpp|h|sh|ya?ml|toml|json|html)(?::L?|#L)"
    r"|\b(?:[Ll]ine|column)[ :=])(?:\d+(?:[-:]L?\d+)*|\*)"
)

Status = Literal["passed", "failed", "skipped"]


class Unreadable(Exception):
    """The results cannot be used. The text says why, and is published."""


@dataclass(frozen=True)
class Shown:
    """`count` is how many passed, named or not. With a `fault`, the results could not be read.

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
        if self._added > MOST_TESTS:
            raise Unreadable(f"the results hold more than {MOST_TESTS:,} tests")
        if status == "passed":
            self._passes[self._id(name)] += 1
        elif status == "failed":
            self._failed.add(self._id(name))

    def add_rerun(self, name: str) -> None:
        self._reruns[self._id(name)] += 1

    def _id(self, name: str) -> str:
        name = self._workspace.sub(lambda found: "" if found[1] else ".", name)
        encoded = " ".join(name.split()).encode(errors="replace")
        if len(encoded) > _LONGEST_ID:
            encoded = b"%b...%b" % (encoded[: _LONGEST_ID - 15], hashlib.sha256(encoded).hexdigest()[:12].encode())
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
    name, found = _LINE_NUMBER.subn(r"\1*", test_id)
    return re.sub(r" #\d+\Z", "", name) if found else None


def spelling_free(test_id: str) -> str:
    """The same for pytest's `tests/test_a.py::A::test_b`, unittest's `tests.test_a.A.test_b`, and JUnit's form."""
    name, bracket, parameters = test_id.strip().removeprefix("./").partition("[")
    return re.sub(r"(?:\.py)?::|/", ".", name) + bracket + parameters
