"""Whether a run of `verify` passed, given the tests that are expected of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from twoarm.findings import counted, listing
from twoarm.job.verifying.cases import spelling_free
from twoarm.job.verifying.running import Verified
from twoarm.ledger.records import TestCounts
from twoarm.study.expected_tests import ExpectedTests

MOST_NAMED = 50


@dataclass(frozen=True)
class Graded:
    """With nothing `expected`, the exit code decides."""

    run: Verified
    expected: ExpectedTests | None

    @property
    def missing(self) -> list[str]:
        """Expected tests that failed, were skipped or did not run."""
        passed = set(map(spelling_free, self.run.shown.passed))
        if self._decide_alone:
            # Two tests may share a name, and no exit code would tell that one of them failed.
            passed -= set(map(spelling_free, self.run.shown.failed))
        return [name for name in self.expected.ids if spelling_free(name) not in passed] if self.expected else []

    @property
    def unrun(self) -> list[str]:
        failed = set(map(spelling_free, self.run.shown.failed))
        return [name for name in self.missing if spelling_free(name) not in failed]

    @property
    def shortfall(self) -> int:
        return max(len(self.missing), self.expected.count - self.run.shown.count) if self.expected else 0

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
        broken = set(map(spelling_free, shown.failed)).intersection(map(spelling_free, self.missing))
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
