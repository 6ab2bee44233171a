"""Which of a commit's files are tests, and how the verify command runs them."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from twoarm.authoring.mining.request import Dropped
from twoarm.findings import Finding, Refused
from twoarm.job.protection import always_protected
from twoarm.job.tree import matcher

TOP_FOLDERS = ("tests", "test", "spec")
TEST_FOLDERS = ("tests", "test", "__tests__", "__snapshots__", "__mocks__", "testdata")
TEST_NAMES = ("test_*.py", "tests.py", "*_test.*", "*.test.*", "*.spec.*", "*_spec.rb", "*Test.java", "*Tests.cs")
# Top-level folders come first: where they are enough, a task need not protect every installed package's tests.
USUAL_TESTS = (
    *(f"{name}/**" for name in TOP_FOLDERS),
    *(f"**/{name}/**" for name in TEST_FOLDERS),
    *(f"**/{name}" for name in TEST_NAMES),
)

_SOURCE = re.compile(r".*\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|cs|php|exs|swift|dart|lua|c|cc|cpp|sh|bats|t|R)")
_NAMED = GitIgnoreSpec.from_lines(TEST_NAMES)
_SUPPORT = GitIgnoreSpec.from_lines(
    ["__init__.py", "fixtures/", "__fixtures__/", "testdata/", "__snapshots__/", "__mocks__/"]
)
_PLACEHOLDER = re.compile(r"""(?<!\$)(["']?)\{(tests|test_dirs)\}\1""")
_TAKES_PATTERNS = re.compile(
    r"(?!.*--(?:runTestsByPath|findRelatedTests))(?:.*[\s/])?(?:jest(?:\.js)?|react-scripts test)\s"
)


class TestPaths:
    """Globs are anchored at the repository's top, as a task's `protected` are."""

    def __init__(self, given: Sequence[str]) -> None:
        self._globs = tuple(map(_anchored, given)) or USUAL_TESTS
        self.holds = matcher(self._globs)

    def hides(self, path: str) -> bool:
        """Every job puts a test runner's settings back, so a change to them must come with the hidden tests."""
        return self.holds(path) or always_protected(path)

    def globs_in_use(self, paths: Iterable[str]) -> list[str]:
        """Enough of the globs to cover every test among the paths."""
        used, left = [], set(filter(self.holds, paths))
        for glob in self._globs:
            if matched := set(filter(matcher((glob,)), left)):
                used.append(glob)
                left -= matched
        return used


def _anchored(given: str) -> str:
    """As people type them: `checks/` is all under that folder, and `*_check.py` is at any depth."""
    glob = posixpath.normpath(given.strip())
    if glob.startswith(("/", "!")) or "\\" in glob or {".", ".."} & set(glob.split("/")):
        message = f"--tests '{given}' must be a glob from the repository's top, such as 'checks/**' or '**/*_check.py'."
        raise Refused(Finding("invalid_value", message))
    return f"**/{glob}" if "*" in glob and "/" not in glob else glob


def is_test_code(path: str) -> bool:
    """Of a file among the tests: it is neither data nor the runner's settings."""
    return bool(_SOURCE.fullmatch(path)) and not (_SUPPORT.match_file(path) or always_protected(path))


def common_folder(paths: Sequence[str]) -> str:
    """The top-level test folder that holds them all, if there is one."""
    tops = {path.rpartition("/")[0].partition("/")[0] for path in paths}
    return tops.pop() if len(tops) == 1 and tops.issubset(TOP_FOLDERS) else "."


def verify_command(template: str, present: Sequence[str], deleted: Sequence[str]) -> str:
    """Hidden tests only add and replace files, so the command itself removes the tests that the commit deleted."""
    command = _PLACEHOLDER.sub(lambda found: _arguments(found[2], present, template[: found.start()]), template)
    return f"rm -f -- {shlex.join(deleted)}; {command}" if deleted else command


def _arguments(placeholder: str, present: Sequence[str], before: str) -> str:
    """Jest takes its arguments as regular expressions, so `app/[id]` would not match itself."""
    sources = list(filter(is_test_code, present))
    files = list(_NAMED.match_files(sources)) or sources
    if not files:
        raise Dropped("no_test_to_run", f"It changes only test data or settings, so {{{placeholder}}} names nothing.")
    if placeholder == "test_dirs":
        words = sorted({f"./{posixpath.dirname(str(file))}".rstrip("/") for file in files})
    else:
        words = [f"./{file}" if str(file).startswith("-") else str(file) for file in files]
    if _TAKES_PATTERNS.match(re.split(r"[;&|\n]", before)[-1]):
        words = [re.sub(r"[][(){}+*?^$|\\]", r"\\\g<0>", word) for word in words]
    return shlex.join(words)
