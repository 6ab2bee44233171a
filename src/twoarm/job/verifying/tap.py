"""Reading the Test Anything Protocol, as node:test, Mocha and AVA print it."""

import re

from twoarm.job.verifying.cases import MOST_TESTS, Cases


class Tap:
    """A result that follows a test's own output on one line counts only if it fills a gap in the numbering."""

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
        if int(number) > self._last and len(self._unclear) <= MOST_TESTS:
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
