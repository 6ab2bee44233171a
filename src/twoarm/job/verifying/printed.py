"""Reading what test runners print: names from Go, Cargo and TAP, and from others a count of passes."""

import re
from collections.abc import Callable
from operator import attrgetter

import msgspec

from twoarm.job.verifying.cargo import Cargo
from twoarm.job.verifying.cases import MOST_TESTS, Cases, Status, Unreadable
from twoarm.job.verifying.tap import Tap

_LONGEST_LINE = 4096
_COLOUR = re.compile(rb"\x1b[\[(][0-9;]*[mBK]|\r")
_STATUS: dict[str, Status] = {"pass": "passed", "fail": "failed"}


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
        self._fault: Unreadable | None = None
        self.tallied = 0

    def write(self, chunk: bytes) -> None:
        whole, newline, rest = (self._partial + chunk).rpartition(b"\n")
        self._partial = rest[:_LONGEST_LINE]
        if self._fault:
            return
        try:
            self._read(_COLOUR.sub(b"", whole + newline).decode(errors="replace"))
        except Unreadable as fault:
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
            if not (found := _ANY_LINE.search(lines, start)):
                return
            pattern, taker = _LINES[int(str(found.lastgroup)[1:])]
            if parts := pattern.match(found[0]):
                taker(self)(*parts.groups(""))
            start = found.end() + 1

    def _go_test(self, status: str, name: str) -> None:
        if len(self._go_tests) <= MOST_TESTS:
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
