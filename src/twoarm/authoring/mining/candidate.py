"""One commit, split into the parts of a task and written to a folder."""

import hashlib
import os
import posixpath
import re
import shlex
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from pathspec import GitIgnoreSpec

from twoarm.authoring.arms import is_for_agents
from twoarm.authoring.declarations import MODELS, declaration, schema_file
from twoarm.authoring.drafts import top_of
from twoarm.authoring.mining import prompts
from twoarm.authoring.mining.history import (
    ABSENT,
    SUBMODULE,
    Commit,
    FileChange,
    History,
    added_by,
    is_lock,
    is_manifest,
)
from twoarm.authoring.mining.request import Dropped, MineRequest
from twoarm.authoring.tasks.flags import Flag
from twoarm.authoring.test_commands import Commands, Tree, commands_for
from twoarm.core.errors import Finding, Refused
from twoarm.core.trees import STORED_SUFFIX, matcher
from twoarm.job.gates.protection import always_protected
from twoarm.study.document import Document, validated
from twoarm.study.load import Loaded
from twoarm.study.location import STUDY_PARTS, Location
from twoarm.study.patches import changed_lines, size_of
from twoarm.study.resolved import PlacedTask, placed
from twoarm.study.task import Task
from twoarm.study.test_lists import ListedTests

TOP_FOLDERS = ("tests", "test", "spec")
TEST_FOLDERS = ("tests", "test", "__tests__", "__snapshots__", "__mocks__", "testdata")
TEST_NAMES = ("test_*.py", "tests.py", "*_test.*", "*.test.*", "*.spec.*", "*_spec.rb", "*Test.java", "*Tests.cs")
# Top-level folders come first: where they are enough, a task need not protect every installed package's tests.
DEFAULT_TESTS = (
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
# Beyond this a commit is an import or a reformatting, and its paths would not fit on git's command line.
MAX_FILES = 500
SOURCE = re.compile(r"commit ([0-9a-f]{40,64})")
_NO_COLLECTION = """\
# Should this study move into a repository, its tasks' tests are not that repository's.
collect_ignore = ["tasks", "arms"]
"""
_STUDY_AT_TOP = (*STUDY_PARTS, *map(schema_file, MODELS))


class TestPaths:
    """Which paths are tests. Globs are anchored at the repository's top, as a task's `protected` are."""

    def __init__(self, given: Sequence[str]) -> None:
        self._globs = tuple(map(_anchored, given)) or DEFAULT_TESTS
        self.holds = matcher(self._globs)

    def hides(self, path: str) -> bool:
        """Whether it goes with the hidden tests. So do a test runner's settings, since every job puts those back."""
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
    """A glob as people type it: `checks/` is all under that folder, and `*_check.py` is at any depth."""
    glob = posixpath.normpath(given.strip())
    if glob.startswith(("/", "!")) or "\\" in glob or {".", ".."} & set(glob.split("/")):
        message = f"--tests '{given}' must be a glob from the repository's top, such as 'checks/**' or '**/*_check.py'."
        raise Refused(Finding("invalid_value", message))
    return f"**/{glob}" if "*" in glob and "/" not in glob else glob


def is_test_code(path: str) -> bool:
    """Whether a file among the tests is neither data nor the runner's settings."""
    return bool(_SOURCE.fullmatch(path)) and not (_SUPPORT.match_file(path) or always_protected(path))


def common_folder(paths: Sequence[str]) -> str:
    """The top-level test folder that holds them all, if there is one."""
    tops = {path.rpartition("/")[0].partition("/")[0] for path in paths}
    return tops.pop() if len(tops) == 1 and tops.issubset(TOP_FOLDERS) else "."


def verify_command(template: str, present: Sequence[str], deleted: Sequence[str]) -> str:
    """A commit's `verify`. Hidden tests only add and replace files, so it removes those that the commit deleted."""
    command = _PLACEHOLDER.sub(
        lambda placeholder: _arguments(placeholder[2], present, template[: placeholder.start()]), template
    )
    return f"rm -f -- {shlex.join(deleted)}; {command}" if deleted else command


def _arguments(placeholder: str, present: Sequence[str], before: str) -> str:
    """What a placeholder stands for. Jest takes regular expressions, so `app/[id]` would not match itself."""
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


@dataclass(frozen=True)
class Candidate:
    """A commit that could be a task. `prompt` is slow, and so is worked out only when it is asked for."""

    commit: Commit
    id: str
    tests: list[FileChange]
    reference: bytes
    commands: Commands
    setup: bytes
    prompt: Callable[[], prompts.MinedPrompt]

    @property
    def hidden(self) -> list[str]:
        return [change.path for change in self.tests if change.mode != ABSENT]


def fingerprint(reference: bytes) -> str:
    """A digest that is the same for a fix and its cherry-pick, wherever in the file it lands."""
    lines = [(line.file, line.added, line.text.strip()) for line in changed_lines(reference)]
    return hashlib.sha256(ascii(lines).encode() if lines else reference).hexdigest()


class Splitter:
    """Splits commits into candidates, and writes those as tasks."""

    def __init__(self, history: History, location: Location, request: MineRequest) -> None:
        self.history, self.location, self.request = history, location, request
        self.test_paths = TestPaths(request.tests)
        self._in_repository = top_of(location.folder) is not None
        within = os.path.relpath(location.folder, history.repository)
        self._study = tuple(f"{part}/" for part in _STUDY_AT_TOP) if within == "." else (f"{within}/",)

    def split(self, commit: Commit) -> Candidate:
        if not commit.parents:
            raise Dropped("no_parent", "It has no parent here to start from.")
        if commit.parents[1:] and not self.request.first_parent:
            raise Dropped("merge", "It is a merge. Its commits are tried one by one, unless you give --first-parent.")
        changes = [change for change in self.history.changes(commit) if self._belongs(change)]
        tests = [change for change in changes if self.test_paths.hides(change.path)]
        code = [change for change in changes if not self.test_paths.hides(change.path)]
        present, deleted = ([each.path for each in tests if (each.mode == ABSENT) == gone] for gone in (False, True))
        if not any(map(self.test_paths.holds, present)):
            raise Dropped("no_tests", "It adds or changes no test.")
        manifests = [change for change in code if is_manifest(change.path)]
        added = added_by(self.history.edits(manifests))
        declaring = [each.path for each in code if each.path in added or (added and is_lock(each.path))]
        code = [change for change in code if change.path not in declaring]
        if not code:
            raise Dropped("no_code", "It changes no code, only tests or dependencies.")
        if len(changes) > MAX_FILES:
            raise Dropped("too_large", f"It changes more than {MAX_FILES} files.")
        if not all(_is_storable(change.path) for change in tests):
            raise Dropped("unusable_path", "A test's path is not UTF-8, or leads outside the tree.")
        # The start has the commit's own dependencies only where it adds some.
        commands = self.commands_at(commit.id if declaring else commit.parents[0])
        commands = commands._replace(verify=verify_command(commands.verify, present, deleted))
        reference = self.history.patch(commit, [change.path for change in code])
        if size_of(reference) > self.request.max_lines:
            raise Dropped("too_large", f"Its fix changes more than {self.request.max_lines:,} lines (--max-lines).")
        setup = self.history.patch(commit, declaring) if declaring else b""
        installed = sorted({name for names in added.values() for name in names})
        prompt = cache(partial(self._prompt, commit, code, tests, installed))
        return Candidate(commit, f"{_slug(commit.subject)}-{commit.id[:8]}", tests, reference, commands, setup, prompt)

    def commands_at(self, revision: str) -> Commands:
        """The flags' commands, or else that commit's own: its runner and package manager may not be today's."""
        if self.request.verify is not None:
            return Commands(self.request.verify, self.request.prepare)
        own = commands_for(Tree((), str))
        with suppress(Dropped):
            own = commands_for(self.history.tree(revision))
        return own._replace(prepare=self.request.prepare or own.prepare)

    def _prompt(
        self, commit: Commit, code: list[FileChange], tests: list[FileChange], installed: list[str]
    ) -> prompts.MinedPrompt:
        test_code = self.history.edits([change for change in tests if is_test_code(change.path)])
        return prompts.prompt_of(self.history.messages(commit), self.history.edits(code), test_code, installed)

    def _belongs(self, change: FileChange) -> bool:
        """Whether a task can have it: not the study's files, a submodule, or what the arms set."""
        is_submodule = SUBMODULE in (change.old_mode, change.mode)
        return not (is_submodule or is_for_agents(change.path) or f"{change.path}/".startswith(self._study))

    def draft(self, candidate: Candidate, folder: Path) -> PlacedTask:
        """Write all that a proof needs into a folder. The task that it returns has its files there."""
        self.history.check_out(candidate.commit, candidate.hidden, folder / "checkout")
        # The longest first, so that no file takes the name of another.
        for path in sorted(filter(self._could_be_collected, candidate.hidden), key=len, reverse=True):
            (folder / "checkout" / path).rename(folder / "checkout" / f"{path}{STORED_SUFFIX}")
        (folder / "checkout" / common_folder(candidate.hidden)).rename(folder / "hidden")
        shutil.rmtree(folder / "checkout", ignore_errors=True)
        (folder / "reference.patch").write_bytes(candidate.reference)
        if candidate.setup:
            (folder / "dependencies.patch").write_bytes(candidate.setup)
        self._declare(candidate, folder, ())
        document = Document(folder / "task.yaml", self.location.name_of(self._home(candidate) / "task.yaml"))
        return replace(
            placed(Loaded(document.name, validated(document, Task), tuple(document.findings))),
            acceptance=str(folder / "hidden"),
            reference=str(folder / "reference.patch"),
            setup=str(folder / "dependencies.patch") if candidate.setup else None,
            prompts=("",),
        )

    def finish(self, candidate: Candidate, folder: Path, listed: ListedTests | None) -> None:
        """Move a draft that held to tasks/, with its prompt."""
        prompt = candidate.prompt()
        (folder / "prompt.md").write_text(prompt.text, encoding="utf-8")
        if listed:
            (folder / "tests.json").write_bytes(listed.as_bytes())
        self._declare(candidate, folder, prompt.flags)
        self._home(candidate).parent.mkdir(exist_ok=True)
        if not (self._in_repository or (guard := self.location.folder / "conftest.py").exists()):
            guard.write_text(_NO_COLLECTION)
        folder.rename(self._home(candidate))

    def _could_be_collected(self, path: str) -> bool:
        """A study may yet move into a repository, and its conftest.py then keeps only pytest away."""
        return self._in_repository or (_NAMED.match_file(path) and not path.endswith(".py"))

    def _home(self, candidate: Candidate) -> Path:
        return self.location.folder / "tasks" / candidate.id

    def _declare(self, candidate: Candidate, folder: Path, flags: Sequence[Flag]) -> None:
        commit = candidate.commit
        text = declaration(
            "task",
            schema=schema_file("task") if (self.location.folder / schema_file("task")).is_file() else None,
            flags=flags,
            id=candidate.id,
            title=commit.subject[:200],
            source=f"commit {commit.id}",
            repository=os.path.relpath(self.history.repository, self._home(candidate)),
            parent=commit.parents[0],
            setup=bool(candidate.setup),
            listed=(folder / "tests.json").exists(),
            image=self.request.image,
            **candidate.commands._asdict(),
            timeout=self.request.timeout,
            into=common_folder(candidate.hidden),
            protected=self.test_paths.globs_in_use([*self.history.tree(commit.parents[0]).paths, *candidate.hidden]),
        )
        (folder / "task.yaml").write_bytes(text)


def _is_storable(path: str) -> bool:
    return path == path.encode(errors="replace").decode() and not {"", "..", ".git"} & set(path.lower().split("/"))


def _slug(subject: str) -> str:
    words = re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", subject).encode("ascii", "ignore").decode().lower())
    return f"{'-'.join(words)}-"[:41].rpartition("-")[0] or "commit"
