"""One commit, split into the parts of a task and written to a folder."""

import hashlib
import os
import re
import shutil
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from twoarm.authoring.agent_setup import is_for_agents
from twoarm.authoring.declarations import declaration
from twoarm.authoring.flags import Flag
from twoarm.authoring.mining import dependencies, prompts
from twoarm.authoring.mining.history import ABSENT, SUBMODULE, Change, Commit, History
from twoarm.authoring.mining.paths import TestPaths, common_folder, is_test_code, verify_command
from twoarm.authoring.mining.request import Dropped, Request
from twoarm.authoring.schemas import MODELS, schema_file
from twoarm.study.design import PlacedTask, placed
from twoarm.study.document import Document
from twoarm.study.listed_tests import ListedTests
from twoarm.study.load import Loaded
from twoarm.study.location import STUDY_PARTS, Location
from twoarm.study.patches import changed_lines, size_of
from twoarm.study.task import Task
from twoarm.study.validation import validated

# Beyond this a commit is an import or a reformatting, and its paths would not fit on git's command line.
MOST_FILES = 500
SOURCE = re.compile(r"commit ([0-9a-f]{40,64})")
_STUDY_AT_TOP = (*STUDY_PARTS, *map(schema_file, MODELS))


@dataclass(frozen=True)
class Candidate:
    commit: Commit
    id: str
    code: list[Change]
    tests: list[Change]
    reference: bytes
    verify: str
    setup: bytes
    installed: list[str]

    @property
    def hidden(self) -> list[str]:
        return [change.path for change in self.tests if change.mode != ABSENT]


def fingerprint(reference: bytes) -> str:
    """The same for a fix and its cherry-pick, wherever in the file it lands."""
    lines = [(line.file, line.added, line.text.strip()) for line in changed_lines(reference)]
    return hashlib.sha256(ascii(lines).encode() if lines else reference).hexdigest()


class Splitter:
    def __init__(self, history: History, location: Location, request: Request) -> None:
        self.history, self.location, self.request = history, location, request
        self.test_paths = TestPaths(request.tests)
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
        manifests = [change for change in code if dependencies.is_manifest(change.path)]
        added = dependencies.added_by(self.history.edits(manifests))
        declaring = [each.path for each in code if each.path in added or (added and dependencies.is_lock(each.path))]
        code = [change for change in code if change.path not in declaring]
        if not code:
            raise Dropped("no_code", "It changes no code, only tests or dependencies.")
        if len(changes) > MOST_FILES:
            raise Dropped("too_large", f"It changes more than {MOST_FILES} files.")
        if not all(_is_storable(change.path) for change in tests):
            raise Dropped("unusable_path", "A test's path is not UTF-8, or leads outside the tree.")
        verify = verify_command(self.request.verify, present, deleted)
        reference = self.history.patch(commit, [change.path for change in code])
        if size_of(reference) > self.request.max_lines:
            raise Dropped("too_large", f"Its fix changes more than {self.request.max_lines:,} lines (--max-lines).")
        setup = self.history.patch(commit, declaring) if declaring else b""
        installed = sorted({name for names in added.values() for name in names})
        name = f"{_slug(commit.subject)}-{commit.id[:8]}"
        return Candidate(commit, name, code, tests, reference, verify, setup, installed)

    def _belongs(self, change: Change) -> bool:
        """A workspace holds none of the study, no patch moves a submodule, and the arms set the agent up."""
        is_submodule = SUBMODULE in (change.old_mode, change.mode)
        return not (is_submodule or is_for_agents(change.path) or f"{change.path}/".startswith(self._study))

    def draft(self, candidate: Candidate, folder: Path) -> PlacedTask:
        """All that a proof needs. The task has its files where they are for now."""
        self.history.check_out(candidate.commit, candidate.hidden, folder / "checkout")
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
        """Moves a draft that held to tasks/, with its prompt."""
        edits, tests = self.history.edits(candidate.code), self.history.edits(candidate.tests)
        test_code = [edit for edit in tests if is_test_code(edit.path)]
        prompt = prompts.prompt_of(self.history.messages(candidate.commit), edits, test_code, candidate.installed)
        (folder / "prompt.md").write_text(prompt.text, encoding="utf-8")
        if listed:
            (folder / "tests.json").write_bytes(listed.as_bytes())
        self._declare(candidate, folder, prompt.flags)
        self._home(candidate).parent.mkdir(exist_ok=True)
        folder.rename(self._home(candidate))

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
            prepare=self.request.prepare,
            verify=candidate.verify,
            timeout=self.request.timeout,
            into=common_folder(candidate.hidden),
            protected=self.test_paths.globs_in_use([*self.history.paths(commit.parents[0]), *candidate.hidden]),
        )
        (folder / "task.yaml").write_bytes(text)


def _is_storable(path: str) -> bool:
    return path == path.encode(errors="replace").decode() and not {"", "..", ".git"} & set(path.lower().split("/"))


def _slug(subject: str) -> str:
    words = re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", subject).encode("ascii", "ignore").decode().lower())
    return f"{'-'.join(words)}-"[:41].rpartition("-")[0] or "commit"
