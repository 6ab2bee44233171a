"""Reading what test runners print: names from Go, Cargo and TAP, and from others a count of passes."""

import re
from collections.abc import Callable

import msgspec

from twoarm.job.verifying.cases import MOST_TESTS, Cases, Status, Unreadable

_LONGEST_LINE = 4096
_COLOUR = re.compile(rb"\x1b[\[(][0-9;]*[mBK]|\r")
_STATUS: dict[str, Status] = {"ok": "passed", "pass": "passed", "fail": "failed", "failed": "failed"}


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
        self._cargo_target: str | None = None
        self._unittest_ran = 0
        self._fault: Unreadable | None = None
        self.tallied = 0

    def write(self, chunk: bytes) -> None:
        whole, _, rest = (self._partial + chunk).rpartition(b"\n")
        self._partial = rest[:_LONGEST_LINE]
        if self._fault:
            return
        try:
            for found in _ANY_LINE.finditer(_COLOUR.sub(b"", whole).decode(errors="replace")):
                pattern, take = _LINES[int(str(found.lastgroup)[1:])]
                if parts := pattern.match(found[0]):
                    take(self, *parts.groups(""))
        except Unreadable as fault:
            self._fault = fault

    def close(self) -> None:
        self.write(b"\n")
        if self._fault:
            raise self._fault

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

    def _cargo_running(self, target: str) -> None:
        """Doc tests have no target. They are part of the solution, and are named by their line."""
        self._cargo_target = target

    def _cargo_test(self, name: str, status: str) -> None:
        if self._cargo_target:
            self._cases.add(f"{self._cargo_target}::{name}", _STATUS.get(status.lower(), "skipped"))

    def _tap_test(self, negated: str, rest: str) -> None:
        name, *directives = re.split(r"(?<!\\)# *", rest)
        skipped = any(each.lower().startswith(("skip", "todo")) for each in directives)
        self._cases.add(name, "skipped" if skipped else "failed" if negated else "passed")

    def _unittest_total(self, ran: str) -> None:
        self._unittest_ran = int(ran)

    def _unittest_verdict(self, others: str) -> None:
        self.tallied += max(0, self._unittest_ran - sum(map(int, re.findall(r"=(\d{1,7})", others))))
        self._unittest_ran = 0

    def _tally(self, passed: str) -> None:
        self.tallied += int(passed)


_TAKERS: dict[str, Callable[..., None]] = {
    # A test's own output may have left the line open.
    r".*--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)": Printed._go_test,
    r"(?:ok  |FAIL)\t(\S+)\t.*": Printed._go_package,
    r'(\{(?:"Time":"[^"\n]*",)?"Action":"(?:pass|fail)".*)': Printed._go_event,
    r" +(?:Running \S.*[/\\]([^/\\\n]+)-[0-9a-f]{16}(?:\.exe)?\)|Doc-tests \S+)": Printed._cargo_running,
    r"test (\S+)(?: - should panic)? \.\.\. (ok|FAILED|ignored).*": Printed._cargo_test,
    r" *(not )?ok \d+ (?:- )?(.+)": Printed._tap_test,
    r"Ran (\d{1,7}) tests? in [\d.]+s": Printed._unittest_total,
    r"(?:OK|FAILED)( \(.*\))?": Printed._unittest_verdict,
    r"(?:=+ )?(?:\d+ failed, )?(\d{1,7}) passed(?:, \d+ [a-z ]+)* in [\d.]+ ?s.*": Printed._tally,  # pytest
    r" *Tests:? +(?:\d+ [a-z]+(?:,| \|) )*(\d{1,7}) passed.*": Printed._tally,  # Jest and Vitest
    r"\u2139 pass (\d{1,7})": Printed._tally,  # node:test
    r"  (\d{1,7}) passing \(\d+m?s?\)": Printed._tally,  # Mocha
}
_LINES = [(re.compile(rf"{pattern}\Z"), take) for pattern, take in _TAKERS.items()]
# One search of a whole chunk keeps a flood of output cheap.
_ANY_LINE = re.compile(f"^(?:{'|'.join(f'(?P<_{n}>{each})' for n, each in enumerate(_TAKERS))})$", re.MULTILINE)
