"""Reading what test runners print: names from Go, Cargo and TAP, and from others a count of passes."""

import re
from collections.abc import Callable
from operator import attrgetter

import msgspec

from twoarm.job.gates.cases import MAX_TESTS, Cases, Status, UnreadableResults

_CARGO_STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_MAX_LINE_LENGTH = 4096
_COLOUR = re.compile(rb"\x1b[\[(][0-9;]*[mBK]|\r")
_STATUS: dict[str, Status] = {"pass": "passed", "fail": "failed"}


class Cargo:
    """Reads `cargo test`. An unclear line is settled by the failures and the count that end its target's run."""

    def __init__(self, cases: Cases) -> None:
        self._cases, self._target = cases, ""
        self._tests: dict[str, Status | None] = {}
        self._failures: set[str] | None = None

    def target(self, target: str) -> None:
        """Doc tests have none. They are part of the solution, and are named by their line."""
        self.close()
        self._target = target

    def test(self, name: str, result: str) -> None:
        if self._target and self._failures is None and len(self._tests) <= MAX_TESTS:
            self._tests[name] = _CARGO_STATUS.get(result.partition(", ")[0] if result.startswith("ignored") else result)

    def report(self) -> None:
        """Tests' output comes under a first heading, and their names under a second."""
        self._failures = set()

    def listed(self, name: str) -> None:
        if self._failures is not None and name in self._tests:
            self._failures.add(name)

    def result(self, passed: str, failed: str) -> None:
        if int(failed):
            self._tests.update(dict.fromkeys(self._failures or (), "failed"))
        others = [name for name, status in self._tests.items() if status in ("passed", None)]
        if len(others) == int(passed):
            self._tests.update(dict.fromkeys(others, "passed"))
        self.close()

    def close(self) -> None:
        for name, status in self._tests.items():
            self._cases.add(f"{self._target}::{name}", status or "skipped")
        self._tests, self._failures = {}, None


class Tap:
    """Reads TAP. A result that follows a test's own output on one line counts only if it fills a gap."""

    def __init__(self, cases: Cases) -> None:
        self._cases = cases
        self._last = self._planned = 0
        self._unclear: dict[int, tuple[str, str]] = {}
        # Of the result whose diagnostic may come next.
        self._indent: int | None = None
        self._failed = False
        self._yaml_end: str | None = None

    def test(self, indent: str, negated: str, number: str, rest: str) -> None:
        if not indent:
            self._fill_gap(int(number) - 1)
            self._last = int(number)
        self._add(negated, rest)
        self._indent, self._failed = len(indent), bool(negated)

    def after_output(self, negated: str, number: str, rest: str) -> None:
        if int(number) > self._last and len(self._unclear) <= MAX_TESTS:
            self._unclear.setdefault(int(number), (negated, rest))
            self._indent, self._failed = 0, bool(negated)

    def plan(self, total: str) -> None:
        comes_first = bool(self._planned) or not (self._last or self._unclear)
        self._fill_gap(self._planned or int(total))
        self._last, self._planned = 0, int(total) * comes_first

    def close(self) -> None:
        self._fill_gap(self._planned)

    @property
    def awaits_diagnostic(self) -> bool:
        return self._indent is not None

    def is_diagnostic(self, line: str) -> bool:
        """Takes the lines after a result, until one is not: a YAML block or, from Mocha, a failure's indented text."""
        deeper = not line.strip() or line.startswith(" " * ((self._indent or 0) + 1))
        if deeper and not self._yaml_end and line.strip() == "---":
            self._yaml_end = line.replace("---", "...")
        diagnostic = deeper and bool(self._failed or self._yaml_end)
        if not diagnostic or line == self._yaml_end:
            self._indent = self._yaml_end = None
        return diagnostic

    def _fill_gap(self, end: int) -> None:
        for number, result in self._unclear.items():
            if number <= end:
                self._add(*result)
        self._unclear.clear()

    def _add(self, negated: str, rest: str) -> None:
        name, *directives = re.split(r"(?<!\\)# *", rest)
        skipped = any(each.lower().startswith(("skip", "todo")) for each in directives)
        self._cases.add(name, "skipped" if skipped else "failed" if negated else "passed")


class _GoEvent(msgspec.Struct, rename="pascal"):
    action: str
    package: str
    test: str


class Printed:
    """Takes the output in chunks. `tallied` is the sum of the passes in runners' closing lines."""

    def __init__(self, cases: Cases) -> None:
        self._cases = cases
        self._partial = b""
        self._go_tests: list[tuple[str, Status]] = []
        self._cargo, self._tap = Cargo(cases), Tap(cases)
        self._unittest_ran = 0
        self._fault: UnreadableResults | None = None
        self.tallied = 0

    def write(self, chunk: bytes) -> None:
        whole, newline, rest = (self._partial + chunk).rpartition(b"\n")
        self._partial = rest[:_MAX_LINE_LENGTH]
        if self._fault:
            return
        try:
            self._read(_COLOUR.sub(b"", whole + newline).decode(errors="replace"))
        except UnreadableResults as fault:
            self._fault = fault

    def close(self) -> None:
        self.write(b"\n")
        if self._fault:
            raise self._fault
        self._cargo.close()
        self._tap.close()

    def _read(self, lines: str) -> None:
        start = 0
        while start < len(lines):
            if self._tap.awaits_diagnostic and self._tap.is_diagnostic(
                lines[start : (end := lines.index("\n", start))]
            ):
                start = end + 1
                continue
            if not (matched := _ANY_LINE.search(lines, start)):
                return
            pattern, taker = _LINES[int(str(matched.lastgroup)[1:])]
            if parts := pattern.match(matched[0]):
                taker(self)(*parts.groups(""))
            start = matched.end() + 1

    def _go_test(self, status: str, name: str) -> None:
        if len(self._go_tests) <= MAX_TESTS:
            self._go_tests.append((name, _STATUS.get(status.lower(), "skipped")))

    def _go_package(self, package: str) -> None:
        while self._go_tests:
            name, status = self._go_tests.pop()
            self._cases.add(f"{package}::{name}", status)

    def _go_event(self, line: str) -> None:
        try:
            event = msgspec.json.decode(line, type=_GoEvent)
        except (msgspec.DecodeError, RecursionError):
            return
        self._cases.add(f"{event.package}::{event.test}", _STATUS[event.action])

    def _unittest_total(self, ran: str) -> None:
        self._unittest_ran = int(ran)

    def _unittest_verdict(self, others: str) -> None:
        self.tallied += max(0, self._unittest_ran - sum(map(int, re.findall(r"=(\d{1,7})", others))))
        self._unittest_ran = 0

    def _tally(self, passed: str) -> None:
        self.tallied += int(passed)


# Each kind of line, and the method of `Printed` that takes its groups. A test's own output may have left a line open.
_TAKERS = {
    r".*--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)": "_go_test",
    r"(?:ok  |FAIL)\t(\S+)\t.*": "_go_package",
    r'(\{(?:"Time":"[^"\n]*",)?"Action":"(?:pass|fail)".*)': "_go_event",
    r"( *)(not )?ok (\d{1,9}) (?:- )?(.+)": "_tap.test",
    r"1\.\.(\d{1,9})": "_tap.plan",
    r" +(?:Running \S.*[/\\]([^/\\\n]+)-[0-9a-f]{16}(?:\.exe)?\)|Doc-tests \S+)": "_cargo.target",
    r".*?test (\S+)(?: - should panic)? \.\.\. (.*)": "_cargo.test",
    r"(?:failures|successes):": "_cargo.report",
    r"    ([\w:#]+)": "_cargo.listed",
    r"test result: \w+\. (\d{1,7}) passed; (\d{1,7}) failed;.*": "_cargo.result",
    r"Ran (\d{1,7}) tests? in [\d.]+s": "_unittest_total",
    r"(?:OK|FAILED)( \(.*\))?": "_unittest_verdict",
    r"(?:=+ )?(?:\d+ failed, )?(\d{1,7}) passed(?:, \d+ [a-z ]+)* in [\d.]+ ?s.*": "_tally",  # pytest
    r" *Tests:? +(?:\d+ [a-z]+(?:,| \|) )*(\d{1,7}) passed.*": "_tally",  # Jest and Vitest
    r"\u2139 pass (\d{1,7})": "_tally",  # node:test
    r"  (\d{1,7}) passing \(\d+m?s?\)": "_tally",  # Mocha
    # Not in a comment, nor as in "took 2 ms".
    r"(?! *#).+?(not )?ok(?<!\b[bchltBCHLT]ook) (\d{1,9}) (?:- )?(.+)": "_tap.after_output",
}
_LINES: list[tuple[re.Pattern[str], Callable[[Printed], Callable[..., None]]]] = [
    (re.compile(rf"{pattern}\Z"), attrgetter(taker)) for pattern, taker in _TAKERS.items()
]
# One search of a whole chunk keeps a flood of output cheap.
_ANY_LINE = re.compile(f"^(?:{'|'.join(f'(?P<_{n}>{each})' for n, each in enumerate(_TAKERS))})$", re.MULTILINE)
