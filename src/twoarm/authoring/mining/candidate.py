"""One commit, split into the parts of a task and written to a folder."""

import hashlib
import os
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from twoarm.authoring.agent_setup import is_for_agents
from twoarm.authoring.declarations import declaration
from twoarm.authoring.mining import prompts
from twoarm.authoring.mining.history import ABSENT, EXECUTABLE, LINK, SUBMODULE, Change, Commit, History
from twoarm.authoring.mining.paths import TestPaths, common_folder, verify_command
from twoarm.authoring.mining.request import Dropped, Request
from twoarm.authoring.patches import changed_lines, size_of
from twoarm.authoring.schemas import MODELS, schema_file
from twoarm.study.design import PlacedTask, placed
from twoarm.study.document import Document
from twoarm.study.load import Loaded
from twoarm.study.location import STUDY_PARTS, Location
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
        if not code:
            raise Dropped("no_code", "It changes no code, only tests.")
        if len(changes) > MOST_FILES:
            raise Dropped("too_large", f"It changes more than {MOST_FILES} files.")
        if not all(_is_storable(change.path) for change in tests):
            raise Dropped("unusable_path", "A test's path is not UTF-8, or leads outside the tree.")
        verify = verify_command(self.request.verify, present, deleted)
        reference = self.history.patch(commit, [change.path for change in code])
        if size_of(reference) > self.request.max_lines:
            raise Dropped("too_large", f"Its fix changes more than {self.request.max_lines:,} lines (--max-lines).")
        return Candidate(commit, f"{_slug(commit.subject)}-{commit.id[:8]}", code, tests, reference, verify)

    def _belongs(self, change: Change) -> bool:
        """A workspace holds none of the study, no patch moves a submodule, and the arms set the agent up."""
        is_submodule = SUBMODULE in (change.old_mode, change.mode)
        return not (is_submodule or is_for_agents(change.path) or f"{change.path}/".startswith(self._study))

    def write(self, candidate: Candidate, folder: Path) -> PlacedTask:
        """The task as it will stand under tasks/, and the same with its files where they are for now."""
        commit, file = candidate.commit, self.location.folder / "tasks" / candidate.id / "task.yaml"
        hidden = [change for change in candidate.tests if change.mode != ABSENT]
        hidden_paths = [change.path for change in hidden]
        into = common_folder(hidden_paths)
        self._lay(hidden, folder / "hidden", into)
        prompt = prompts.prompt_of(self.history.messages(commit))
        flags = prompts.flags(
            prompt,
            list(changed_lines(candidate.reference)),
            [change.path for change in candidate.code if change.old_mode == ABSENT],
            list(changed_lines(self.history.patch(commit, [change.path for change in candidate.tests]))),
            lambda names: self.history.words_in(commit.parents[0], names),
        )
        (folder / "prompt.md").write_text(f"{prompts.LEAD_IN}\n\n{prompt}\n", encoding="utf-8")
        (folder / "reference.patch").write_bytes(candidate.reference)
        text = declaration(
            "task",
            schema=schema_file("task") if (self.location.folder / schema_file("task")).is_file() else None,
            reviews=map(prompts.review_comment, flags),
            id=candidate.id,
            title=commit.subject[:200],
            source=f"commit {commit.id}",
            repository=os.path.relpath(self.history.repository, file.parent),
            parent=commit.parents[0],
            prepare=self.request.prepare,
            verify=candidate.verify,
            timeout=self.request.timeout,
            into=into,
            protected=self.test_paths.globs_in_use([*self.history.paths(commit.parents[0]), *hidden_paths]),
        )
        (folder / file.name).write_bytes(text)
        document = Document(folder / file.name, self.location.name_of(file))
        task = placed(Loaded(document.name, validated(document, Task), tuple(document.findings)))
        hidden_folder, reference = str(folder / "hidden"), str(folder / "reference.patch")
        return replace(task, acceptance=hidden_folder, reference=reference, prompts=(prompt,))

    def _lay(self, hidden: list[Change], folder: Path, into: str) -> None:
        # Links come last, so that no file is written through one.
        ordered = sorted(hidden, key=lambda change: (change.mode == LINK, -len(change.path)))
        for change, content in zip(ordered, self.history.contents(ordered), strict=True):
            path = folder / change.path.removeprefix(f"{into}/")
            path.parent.mkdir(parents=True, exist_ok=True)
            if change.mode == LINK:
                path.symlink_to(os.fsdecode(content))
            else:
                path.write_bytes(content)
                path.chmod(0o755 if change.mode == EXECUTABLE else 0o644)


def _is_storable(path: str) -> bool:
    return path == path.encode(errors="replace").decode() and not {"", "..", ".git"} & set(path.lower().split("/"))


def _slug(subject: str) -> str:
    words = re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", subject).encode("ascii", "ignore").decode().lower())
    return f"{'-'.join(words)}-"[:41].rpartition("-")[0] or "commit"
