"""What to expect of a job, from what the reference's runs showed."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from twoarm.harnesses.agent_files import read_small
from twoarm.job import tree
from twoarm.job.verifying.cases import Shown, numbered, without_lines
from twoarm.study.expected_tests import ExpectedTests
from twoarm.study.listed_tests import ListedTests

_MOST_FILE_BYTES = 16 << 20

_NAME_LIKE = re.compile(r"(?!(?:None|True|False)\Z)(?=.*[^\W\d]{4}).*")

IsOwn = Callable[[str], bool]


def expected_from(solved: Sequence[Shown], is_own: IsOwn) -> ExpectedTests | None:
    """A test whose name changes from run to run is only counted."""
    solved = _by_kind(solved, solved)
    count = min(each.count - sum(map(is_own, each.passed)) for each in solved)
    return ExpectedTests(_always_passed(solved, is_own), count) if count > 0 else None


def listed_from(starts: Sequence[Shown], solved: Sequence[Shown], is_own: IsOwn) -> ListedTests | None:
    """None unless some test fails in every run at the start and passes in every run with the reference."""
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
    files = {name: f"{hidden}/{name}" for name, _ in tree.walk(hidden)} if Path(hidden).is_dir() else {}
    files = files or {posixpath.basename(hidden): hidden}
    solution = patched - {posixpath.normpath(f"{into}/{name}") for name in files}
    added = b"\n".join(line for patch in patches for line in re.findall(rb"(?m)^\+.*", Path(patch).read_bytes()))
    told = b"\n".join(read_small(path, _MOST_FILE_BYTES) or b"" for path in files.values())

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
        only_there = (_holds(added, word.encode()) and not _holds(told, word.encode()) for word in words)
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
