"""Walking history until the study has enough tasks, and remembering the commits whose proofs failed.

No proof begins that an earlier one's result could make needless, so any number of jobs, and any interruption, gives the
same tasks.
"""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from msgspec import UNSET, UnsetType

from twoarm.authoring.drafts import repository_at, working_alone
from twoarm.authoring.mining.candidate import SOURCE, Candidate, Splitter, fingerprint
from twoarm.authoring.mining.history import Commit, History
from twoarm.authoring.mining.request import Dropped, Flagged, Mined, MineRequest, Rejected
from twoarm.authoring.tasks.flags import awaits_review
from twoarm.authoring.tasks.references import Proofs, Stopped, conditions, proofs
from twoarm.core.digests import digest
from twoarm.core.documents import as_json, typed
from twoarm.core.errors import Finding, Refused, counted
from twoarm.core.version import JOB_RULES
from twoarm.runner.options import Listener
from twoarm.study.load import Study
from twoarm.study.location import Location
from twoarm.study.resolved import placed
from twoarm.trial.storage import read_json, write_json

# Mining gives up after so many failed proofs in a row: the first ones if they fail alike, the first ones, or any.
MAX_FIRST_ALIKE, MAX_FIRST_FAILURES, MAX_FAILURES_IN_A_ROW = 6, 25, 50
_MISTYPED_PLACEHOLDER = re.compile(
    r"(?<!\$)\{(?!(?-i:tests|test_dirs)\}) *tests?([_-]?(dirs?|files?))? *\}", re.IGNORECASE
)


@dataclass(frozen=True)
class _Failure:
    settings: str
    code: str
    reason: str
    output: str


@dataclass(frozen=True)
class Memory:
    """The failed proofs of earlier runs. `settings` is a digest of all that a proof depends on."""

    folder: Path
    settings: str

    @property
    def drafts(self) -> Path:
        """Where tasks are proved: on the study's own disk, so that one appears under tasks/ whole or not at all."""
        return self.folder / "drafts"

    @property
    def log(self) -> Path:
        return self.folder / "dropped.txt"

    def recall(self, commit: Commit) -> Dropped | None:
        kept = typed(read_json(self._file(commit)), _Failure)
        return Dropped(kept.code, kept.reason, kept.output) if kept and kept.settings == self.settings else None

    def remember(self, commit: Commit, why: Dropped) -> None:
        write_json(self._file(commit), as_json(_Failure(self.settings, why.code, why.reason, why.output)))

    def forget(self, commit: Commit) -> None:
        self._file(commit).unlink(missing_ok=True)

    def write_log(self, dropped: list[tuple[Commit, Dropped]]) -> None:
        entries = (
            "\n    ".join([f"{commit.id[:12]} {commit.subject}", why.reason, *why.output.rstrip().splitlines()])
            for commit, why in dropped
        )
        self.log.write_text("".join(f"{entry}\n\n" for entry in entries), encoding="utf-8", errors="replace")

    def _file(self, commit: Commit) -> Path:
        return self.folder / f"{commit.id}.json"


@contextmanager
def memory_of(location: Location, settings: str) -> Iterator[Memory]:
    memory = Memory(location.local / "mine", settings)
    with working_alone(memory.folder, "mining into"):
        shutil.rmtree(memory.drafts, ignore_errors=True)
        try:
            yield memory
        finally:
            shutil.rmtree(memory.drafts, ignore_errors=True)


def mine(folder: Path, request: MineRequest, listener: Listener) -> Mined:
    """Add tasks to the study until it has `limit` of them from these commits. Ctrl-C gives a `halt`."""
    if any(command is not None and not command.strip() for command in (request.verify, *request.prepare)):
        raise Refused(Finding("invalid_value", "--verify and --prepare each need a shell command, such as 'npm test'."))
    if typo := _MISTYPED_PLACEHOLDER.search(request.verify or ""):
        raise Refused(Finding("invalid_value", f"--verify has {typo[0]}. Write {{tests}} or {{test_dirs}}."))
    study, history = Study(folder), History(repository_at(request.repo))
    if history.repository in request.repo.resolve().parents:
        listener.note(f"{request.repo} is only part of its repository. Tasks hold all of it, and tests run at its top.")
    splitter = Splitter(history, study.location, request)
    commits = history.commits(request.rev, request.first_parent)
    commands = splitter.commands_at(commits[0].id if commits else "HEAD")
    settings = [*commands, request.tests, request.timeout, os.get_exec_path(), JOB_RULES]
    halt: Stopped | UnsetType = UNSET
    with memory_of(study.location, digest(ascii([*settings, conditions(study, request.image)]))) as memory:
        search = _Search(study, splitter, memory, commits, listener)
        try:
            with proofs(study, request.jobs, request.image, listener) as running:
                search.run(running)
        except KeyboardInterrupt:
            halt = Stopped("interrupted", "Interrupted. The same command resumes.")
        dropped = [(commit, search.dropped[commit.id]) for commit in commits if commit.id in search.dropped]
        memory.write_log(dropped)
        if not search.tasks:
            # The fault is most likely the machine's, and the user is about to mend it.
            for commit, _ in dropped:
                memory.forget(commit)
    tasks = [search.tasks[commit.id] for commit in commits if commit.id in search.tasks]
    return Mined(
        tasks=tasks,
        added=[task for task in tasks if task in search.added],
        rejected=[Rejected(commit.id, why.reason, why.code) for commit, why in dropped],
        flagged=[
            Flagged(task, flag.code, flag.message)
            for task in tasks
            for flag in awaits_review(study.location.root / study.task(task).file)
        ],
        untried=len(commits) - len(tasks) - len(dropped),
        remembered=search.remembered,
        shallow=history.is_shallow(),
        gave_up=not halt and search.patience <= 0,
        typical_output=_typical_output([why for _, why in dropped]),
        log=os.path.relpath(memory.log),
        verify=commands.verify,
        prepare=list(commands.prepare),
        halt=halt,
    )


def _typical_output(dropped: list[Dropped]) -> str:
    """The newest output under the commonest code."""
    printing = [why for why in dropped if why.output.strip()]
    counts = Counter(why.code for why in printing)
    return max(printing, key=lambda why: counts[why.code]).output if printing else ""


class _Search:
    """One pass over the commits. `tasks`, `dropped` and `tried` are by commit.

    `tried` are those that came to a proof, in this run or an earlier one, in their order.
    """

    def __init__(
        self, study: Study, splitter: Splitter, memory: Memory, commits: list[Commit], listener: Listener
    ) -> None:
        self.splitter, self.request, self.memory, self.commits = splitter, splitter.request, memory, commits
        self.listener, self.folder = listener, study.location.folder / "tasks"
        mined, self.fixes = _in_study(study)
        self.tasks = {commit.id: mined[commit.id] for commit in commits if commit.id in mined}
        files = (study.location.root / study.task(task).file for task in self.tasks.values())
        self.uncounted = sum(bool(awaits_review(file)) for file in files) if self.request.unflagged else 0
        self.begun: dict[str, Candidate] = {}
        self.added: set[str] = set()
        self.dropped: dict[str, Dropped] = {}
        self.tried: list[str] = []
        self.remembered = self.seen = 0
        self.announced = False

    def run(self, running: Proofs) -> None:
        for commit in self.commits:
            while running.waiting and (
                len(running.waiting) >= min(self.request.jobs, self.lacking) or self.patience <= 0
            ):
                self._settle(running)
            if self.lacking <= 0 or self.patience <= 0:
                return
            self.seen += 1
            try:
                if commit.id in self.tasks:
                    self.tried.append(commit.id)
                else:
                    self._begin(self.splitter.split(commit), running)
            except Dropped as why:
                self.dropped[commit.id] = why
        while running.waiting:
            self._settle(running)

    @property
    def lacking(self) -> int:
        return self.request.limit - (len(self.tasks) - self.uncounted)

    @property
    def patience(self) -> int:
        """How many more proofs may begin before mining gives up, if none of those in flight holds."""
        unkept = list(takewhile(lambda commit: commit not in self.tasks, reversed(self.tried)))
        if self.tasks:
            return MAX_FAILURES_IN_A_ROW - len(unkept)
        alike = len({self.dropped[commit].code for commit in unkept if commit in self.dropped}) < 2
        return (MAX_FIRST_ALIKE if alike and not self.request.retry else MAX_FIRST_FAILURES) - len(unkept)

    def _begin(self, candidate: Candidate, running: Proofs) -> None:
        if os.path.lexists(self.folder / candidate.id):
            raise Dropped("folder_exists", "Its folder under tasks/ exists, and is left as it is.")
        if not self.request.retry and (earlier := self.memory.recall(candidate.commit)):
            self.remembered += 1
            self.tried.append(candidate.commit.id)
            raise earlier
        fix = fingerprint(candidate.reference)
        while any(fingerprint(other.reference) == fix for other in self.begun.values()):
            self._settle(running)
        if fix in self.fixes:
            raise Dropped("duplicate", f"It makes the same fix as the task {self.fixes[fix]}.")
        if self.request.unflagged and candidate.prompt().flags:
            raise Dropped("flagged", "Its prompt would say too little, or give the fix away.")
        if not self.announced:
            self._announce()
        running.begin(candidate.id, self.splitter.draft(candidate, self.memory.drafts / candidate.id), record=True)
        self.begun[candidate.id] = candidate
        self.tried.append(candidate.commit.id)

    def _announce(self) -> None:
        self.announced = True
        history, wanted = self.splitter.history, counted(self.request.limit, "task")
        lines = [
            f"Searching {counted(len(self.commits), 'commit')} of {history.repository}, newest first, for {wanted}."
        ]
        if self.request.verify is None:
            commands = self.splitter.commands_at(self.commits[0].id)
            lines.append(
                "Each commit is tested as its own settings say; --verify and --prepare override that. The newest:"
            )
            lines += [f"  {command}" for command in (*commands.prepare, commands.verify)]
        self.listener.note("\n".join(lines))

    def _settle(self, running: Proofs) -> None:
        name, proof = running.next_finished(self._show)
        candidate = self.begun.pop(name)
        commit, draft = candidate.commit, self.memory.drafts / candidate.id
        if proof.ok:
            self.splitter.finish(candidate, draft, proof.listed)
            self.tasks[commit.id] = self.fixes[fingerprint(candidate.reference)] = candidate.id
            self.added.add(candidate.id)
            self.memory.forget(commit)
        else:
            shutil.rmtree(draft)
            self.dropped[commit.id] = Dropped(proof.code, proof.reason, proof.output)
            self.memory.remember(commit, self.dropped[commit.id])
        self._show(running.flying())

    def _show(self, flying: dict[str, float]) -> None:
        """History may end before the limit, so the time left goes by the share of commits that were kept so far."""
        kept, seen = self.request.limit - self.lacking, self.seen
        left = min(self.lacking, len(self.begun) + round(kept / seen * (len(self.commits) - seen)))
        detail = f"from {seen:,} of {counted(len(self.commits), 'commit')}"
        self.listener.progress("tasks kept", kept, self.request.limit, detail, left, flying)


def _in_study(study: Study) -> tuple[dict[str, str], dict[str, str]]:
    """Task ids by the commit that they came from, whatever they are called now, and by their fix."""
    by_commit, by_fix = {}, {}
    for name in study.task_ids:
        task = study.task(name)
        if isinstance(task.written, dict) and (source := SOURCE.fullmatch(str(task.written.get("source")))):
            by_commit[source[1]] = name
            if task.value and (reference := placed(task).reference):
                by_fix[fingerprint((study.location.root / reference).read_bytes())] = name
    return by_commit, by_fix
