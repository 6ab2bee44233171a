"""Running `verify`: which tests to expect of a job, and whether a run passed them."""

import os
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path

from twoarm.core import trees
from twoarm.core.errors import counted, listing
from twoarm.core.files import read_small
from twoarm.job.context import python_path_with
from twoarm.job.gates.cases import Cases, Shown, UnreadableResults, numbered, read_results, spelling_free, without_lines
from twoarm.job.gates.printed import Printed
from twoarm.job.supervisor import Exit
from twoarm.job.workspace import Workspace
from twoarm.study.test_lists import ExpectedTests, ListedTests
from twoarm.trial.records import TestCounts

_HOOK = os.path.realpath(Path(__file__).with_name("python_hook.py"))
# pytest expands the variables itself. Of its formats, xunit1 names each test's file.
_PYTEST = (
    "--junitxml=$TWOARM_RESULTS/pytest-$TWOARM_RUN.xml -o junit_family=xunit1 -o junit_suite_name=pytest "
    "--continue-on-collection-errors"
)
MAX_NAMED = 50
_MAX_FILE_BYTES = 16 << 20
_NAME_LIKE = re.compile(r"(?!(?:None|True|False)\Z)(?=.*[^\W\d]{4}).*")
IsOwn = Callable[[str], bool]


@dataclass(frozen=True)
class Verified:
    exit: Exit
    output: str
    shown: Shown


def run_verify(workspace: Workspace, command: str, log: str) -> Verified:
    folder = workspace.exchange()
    os.mkdir(results := f"{folder}/test-results")
    trees.copy_file(_HOOK, f"{folder}/sitecustomize.py")
    # The shell sets these, since a container's image may give them values that must stay.
    preamble = f'{python_path_with(folder)} PYTEST_ADDOPTS={shlex.quote(_PYTEST)}" $PYTEST_ADDOPTS"; '
    cases = Cases(workspace.seen_at)
    printed = Printed(cases)
    ran = workspace.shell(preamble + command, log, [("TWOARM_RESULTS", results)], hear=printed.write)
    try:
        printed.close()
        read_results(results, cases)
    except UnreadableResults as fault:
        return Verified(ran.exit, ran.output, Shown(fault=str(fault)))
    return Verified(ran.exit, ran.output, cases.shown(printed.tallied))


def _kind(test_id: str) -> str:
    """The same for tests whose names differ only in line numbers."""
    return spelling_free(without_lines(test_id) or test_id)


@dataclass(frozen=True)
class Graded:
    """A run of `verify` against the tests that are `expected`. With none, the exit code decides."""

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


def test_counts(graded: Sequence[Graded], mask: Callable[[str], str]) -> TestCounts | None:
    """A test that several members of a batch expect counts once."""
    known = [(each, each.expected) for each in graded if each.expected]
    if not known:
        return None
    required = len({name for _, expected in known for name in expected.ids})
    required += sum(expected.count - len(expected.ids) for _, expected in known)
    short = len({name for each, _ in known for name in each.missing})
    short += sum(each.shortfall - len(each.missing) for each, _ in known)
    failed = dict.fromkeys(mask(name) for each in graded for name in each.failures)
    return TestCounts(passed=max(0, required - short), required=required, failed=tuple(failed)[:MAX_NAMED])


def expected_from(solved: Sequence[Shown], is_own: IsOwn) -> ExpectedTests | None:
    """A test whose name changes from run to run is only counted."""
    solved = _by_kind(solved, solved)
    count = min(each.count - sum(map(is_own, each.passed)) for each in solved)
    return ExpectedTests(_always_passed(solved, is_own), count) if count > 0 else None


def listed_from(starts: Sequence[Shown], solved: Sequence[Shown], is_own: IsOwn) -> ListedTests | None:
    """A task's list of tests, if some test always fails at the start and always passes with the reference."""
    starts, solved = _by_kind(starts, solved), _by_kind(solved, solved)
    also_failed, at_start = {name for each in solved for name in each.failed}, [set(each.passed) for each in starts]
    steady = [name for name in _always_passed(solved, is_own) if name not in also_failed]
    fail_to_pass = tuple(name for name in steady if not any(name in passed for passed in at_start))
    pass_to_pass = tuple(name for name in steady if all(name in passed for passed in at_start))
    return ListedTests(fail_to_pass, pass_to_pass) if fail_to_pass else None


def _by_kind(runs: Sequence[Shown], solved: Sequence[Shown]) -> list[Shown]:
    """With `*` for the line numbers in passed tests' names, except where those alone tell a broken test from them."""
    broken = {None, *(without_lines(name) for each in solved for name in each.failed)}

    def renamed(name: str) -> str:
        return name if (kind := without_lines(name)) in broken else str(kind)

    return [replace(run, passed=tuple(numbered(Counter(map(renamed, run.passed))))) for run in runs]


def _always_passed(runs: Sequence[Shown], is_own: IsOwn) -> tuple[str, ...]:
    """A name with today's date, in any time zone, will be another tomorrow."""
    days = [(date.today() + timedelta(days)).isoformat() for days in (-1, 0, 1)]
    common = set(runs[0].passed).intersection(*(each.passed for each in runs))
    return tuple(sorted(name for name in common if not is_own(name) and not any(day in name for day in days)))


def own_tests(patches: Sequence[str], patched: set[str], hidden: str, into: str, starts: Sequence[Shown] = ()) -> IsOwn:
    """Tells the tests that come with the reference, which no agent could know: by their file, name or parameter.

    `patches` and `hidden` are paths on this machine; `patched` are the workspace's paths that the patches change.
    A test that one of the `starts` ran was there without them.
    """
    files = {name: f"{hidden}/{name}" for name, _ in trees.walk(hidden)} if Path(hidden).is_dir() else {}
    files = files or {posixpath.basename(hidden): hidden}
    solution = patched - {posixpath.normpath(f"{into}/{name.removesuffix(trees.STORED_SUFFIX)}") for name in files}
    added = b"\n".join(line for patch in patches for line in re.findall(rb"(?m)^\+.*", Path(patch).read_bytes()))
    sources = b"\n".join(read_small(path, _MAX_FILE_BYTES) or b"" for path in files.values())

    modules = {re.sub(r"(/__init__)?\.py\Z", "", name).replace("/", ".") for name in solution if name.endswith(".py")}
    ran_before = {name for each in starts for name in (*each.passed, *each.failed)}
    files_before = {name.partition("::")[0] for name in ran_before if "::" in name}
    kinds_before = Counter(filter(None, map(without_lines, ran_before)))

    def is_own(test_id: str) -> bool:
        if test_id.partition("::")[0] in solution or _is_doctest_of(modules, test_id):
            return True
        if (kind := without_lines(test_id)) and any(f"{posixpath.basename(name)}:*" in kind for name in solution):
            # Of the examples in a file that it changes, a fix need have only as many as the start.
            number = re.search(r" #(\d+)\Z", test_id)
            loaded = test_id.partition("::")[0] in files_before or kind in kinds_before
            return ":*" not in test_id or (loaded and int(number[1] if number else 1) > kinds_before[kind])
        # A number or a short word turns up in any patch by chance.
        parameters = filter(_NAME_LIKE.fullmatch, re.findall(r"\[(.+)\]", test_id))
        words = (_name_in_source(test_id), *parameters)
        only_there = (_holds(added, word.encode()) and not _holds(sources, word.encode()) for word in words)
        return test_id not in ran_before and any(only_there)

    return is_own


def _is_doctest_of(modules: set[str], test_id: str) -> bool:
    """unittest names a doctest by its module and object alone."""
    parts = test_id.split(".")
    if any(part.lower().startswith("test") for part in parts):
        return False
    holders = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return any(f".{module}".endswith(f".{holder}") for holder in holders for module in modules)


def _holds(source: bytes, name: bytes) -> bool:
    return name in source and bool(re.search(rb"(?<!\w)%b(?!\w)" % re.escape(name), source))


def _name_in_source(test_id: str) -> str:
    """Without its holders, parameters, subtests and number."""
    name = re.sub(r"\[.*| #\d+\Z", "", test_id)
    last = re.split(r"::| > ", name)[-1]
    if " " in last:
        return last
    return last.partition("/")[0] if "::" in name else last.rpartition(".")[2]
