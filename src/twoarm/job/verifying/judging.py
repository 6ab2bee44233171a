"""Whether a run of `verify` passed, given the tests that are expected of it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from twoarm.findings import counted, listing
from twoarm.job.verifying.cases import spelling_free, without_lines
from twoarm.job.verifying.running import Verified
from twoarm.ledger.records import TestCounts
from twoarm.study.expected_tests import ExpectedTests

MOST_NAMED = 50


def _kind(test_id: str) -> str:
    """The same for tests whose names differ only in line numbers."""
    return spelling_free(without_lines(test_id) or test_id)


@dataclass(frozen=True)
class Graded:
    """With nothing `expected`, the exit code decides."""

    run: Verified
    expected: ExpectedTests | None

    @cached_property
    def missing(self) -> list[str]:
        """Expected tests that failed, were skipped or did not run.

        One whose line has moved is matched with a pass of its kind that no other claims, if none of its kind failed.
        """
        shown, expected = self.run.shown, self.expected.ids if self.expected else ()
        passed = set(map(spelling_free, (*shown.passed, *shown.reruns)))
        if self._decide_alone:
            # Two tests may share a name, and no exit code would tell that one of them failed.
            passed -= set(map(spelling_free, shown.failed))
        claimed = set(map(spelling_free, expected))
        moved = Counter(_kind(name) for name in shown.passed if spelling_free(name) not in claimed)
        missing = []
        for name in (name for name in expected if spelling_free(name) not in passed):
            if without_lines(name) and moved[kind := _kind(name)] and kind not in self._failed_kinds:
                moved[kind] -= 1
            else:
                missing.append(name)
        return missing

    @cached_property
    def _failed_kinds(self) -> set[str]:
        return set(map(_kind, self.run.shown.failed))

    @property
    def unrun(self) -> list[str]:
        return [name for name in self.missing if _kind(name) not in self._failed_kinds]

    @property
    def shortfall(self) -> int:
        if not self.expected:
            return 0
        count = self.run.shown.count + len(set(self.run.shown.reruns).intersection(self.expected.ids))
        return max(len(self.missing), self.expected.count - count)

    @property
    def _decide_alone(self) -> bool:
        return bool(self.expected and self.expected.decide_alone)

    @property
    def passed(self) -> bool:
        ended = self.run.exit
        return not (self.run.shown.fault or self.shortfall) and (not ended.stopped if self._decide_alone else ended.ok)

    @property
    def breaks_nothing(self) -> bool:
        """For the visible tests, of which some are expected only later, and some may be broken for good."""
        shown = self.run.shown
        if self.run.exit.ok or not (self.expected and self.expected.decide_alone):
            return self.run.exit.ok
        broken = self._failed_kinds.intersection(map(_kind, self.missing))
        # Where no test can even be loaded, none of the listed ones is seen to fail.
        loaded = bool(shown.passed) or not self.expected.some_pass_at_start
        return loaded and bool(shown.failed) and not broken and not self.run.exit.stopped

    @property
    def failures(self) -> list[str]:
        return self.missing if self._decide_alone else list(dict.fromkeys((*self.missing, *self.run.shown.failed)))

    @property
    def detail(self) -> str:
        if fault := self.run.shown.fault:
            return f"{self.run.exit}, and {fault}"
        if not self.expected:
            return str(self.run.exit)
        tally = f"{self.run.exit}; {self.expected.count - self.shortfall:,} of {counted(self.expected.count, 'test')}"
        if unrun := self.unrun:
            return f"{tally} passed; skipped or not run: {listing(unrun, 3)}"
        return f"{tally} passed; failed: {listing(self.failures, 3)}" if self.failures else f"{tally} passed"


def counts_of(graded: Sequence[Graded], mask: Callable[[str], str]) -> TestCounts | None:
    """A test that several members of a batch expect counts once."""
    known = [(each, each.expected) for each in graded if each.expected]
    if not known:
        return None
    required = len({name for _, expected in known for name in expected.ids})
    required += sum(expected.count - len(expected.ids) for _, expected in known)
    short = len({name for each, _ in known for name in each.missing})
    short += sum(each.shortfall - len(each.missing) for each, _ in known)
    failed = dict.fromkeys(mask(name) for each in graded for name in each.failures)
    return TestCounts(passed=max(0, required - short), required=required, failed=tuple(failed)[:MOST_NAMED])
