"""A job's folders: building the starting workspace, and running commands in it."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from twoarm.environments.protocol import Launch
from twoarm.job import protection, repository, tree
from twoarm.job.environment import Secrets
from twoarm.job.site import Site
from twoarm.job.snapshot import Snapshot
from twoarm.job.spec import Fixture, GitTree, TaskSpec, Treatment, Void
from twoarm.job.supervisor import Exit, NotStarted, Program, Sink
from twoarm.job.transcript import Transcript


class Ran(NamedTuple):
    exit: Exit
    output: str


class Workspace:
    """`logs` is the folder for the output of its commands, if that is to be kept."""

    def __init__(self, site: Site, task: TaskSpec, secrets: Secrets | None = None, logs: str | None = None) -> None:
        self.site, self.task, self.secrets, self._logs = site, task, secrets or Secrets(), logs
        site.sweep()
        self.top = tempfile.mkdtemp(prefix="", dir=site.scratch)
        self.folder, self.home, self.tmp = (f"{self.top}/{name}" for name in ("work", "home", "tmp"))
        self.seen_at = self.folder
        self._kept_home = f"{self.top}/home-start"
        self._exchanges: list[str] = []

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        self.site.used_folders.append(self.top)

    @property
    def environment(self) -> dict[str, str]:
        return self.site.environment | {"HOME": self.home, "TMPDIR": self.tmp, "PWD": self.folder}

    def walls(
        self, writable: Iterable[str] = (), readable: Iterable[str] = (), provider: Sequence[str] = ()
    ) -> Callable[[], Launch]:
        own = (self.folder, self.home, self.tmp, *self._exchanges, *writable)
        return lambda: self.site.sandbox.launch(self.folder, own, [*readable])

    def own_folder(self) -> str:
        return tempfile.mkdtemp(prefix="", dir=self.top)

    def exchange(self) -> tuple[str, str]:
        """A fresh folder outside the workspace, which later commands may write: its path here, and for them."""
        self._exchanges.append(folder := tempfile.mkdtemp(prefix="", dir=self.top))
        return folder, folder

    def transcript(self, name: str) -> Transcript:
        return Transcript(self._logs and f"{self._logs}/{name}", self.secrets)

    def mend_folders(self) -> None:
        """An agent can lock its own folders and, with no sandbox, delete or replace them."""
        for folder in (self.top, self.folder, self.home, self.tmp, *self._exchanges):
            tree.ensure_folder(folder)

    def shell(
        self,
        command: str,
        log: str,
        env: Iterable[tuple[str, str]] = (),
        *,
        apart: bool = False,
        hear: Sink | None = None,
    ) -> Ran:
        """With `apart`, the result's output is standard output alone. `hear` gets all of that output."""
        return self.run(("/bin/sh", "-c", command), log, self.environment | dict(env), apart=apart, hear=hear)

    def run(
        self,
        argv: Sequence[str],
        log: str,
        env: dict[str, str],
        readable: Iterable[str] = (),
        *,
        apart: bool = False,
        hear: Sink | None = None,
    ) -> Ran:
        def on_output(chunk: bytes) -> None:
            output.write(chunk)
            if hear:
                hear(chunk)

        self.mend_folders()
        try:
            with self.transcript(f"{log}.log") as output, self.transcript(f"{log}.err.log") as error:
                walls, sink = self.walls(readable=readable), error.write if apart else None
                program = Program(argv, self.folder, env, self.task.timeout_s, walls, on_output, sink)
                ended = self.site.supervisor.run(program)
        except NotStarted as failure:
            raise Void("not_started", f"a command could not be started: {failure}", output.ending()) from None
        ended.raise_if_void()
        return Ran(ended, output.ending())

    def build(self, treatment: Treatment) -> Snapshot:
        """Fixture, patch, the arm's files, `prepare`, the arm's `setup`, one commit."""
        fixture, kept = self.task.fixture, f"{self.top}/start"
        if fixture.prepare or treatment.setup:
            # Commands may write absolute paths or the time, so what they make is never used twice.
            self.lay_out(treatment)
            self.prepare()
            self.set_up(treatment)
            return self._commit_prepared(kept)
        key = _recipe_key(fixture, treatment)
        if os.path.isdir(template := self.site.template(key)):
            tree.copy_tree(template, self.folder)
            return Snapshot(self.folder, template)
        self.lay_out(treatment)
        repository.commit(self.folder, with_ignored=True)
        tree.copy_tree(self.folder, kept)
        start = Snapshot(self.folder, kept)
        if self.site.keep_template(kept, key, sum(2 * start.size(name) + 4096 for name in start.files)):
            start.copy = template
        return start

    def lay_out(self, treatment: Treatment) -> set[str]:
        """Returns the paths that the arm removed or laid."""
        fixture = self.task.fixture
        if isinstance(fixture.source, GitTree):
            repository.extract(self.site.inputs, fixture.source, self.folder)
        elif fixture.source:
            tree.copy_tree(self.site.path(fixture.source), self.folder)
        repository.initialise(f"{self.folder}/.git")
        if fixture.patch and not (applied := repository.apply_patch(self.folder, self.site.path(fixture.patch))).ok:
            raise Void("setup_failed", "the task's setup patch does not apply", applied.error)
        touched = self._remove(treatment.remove) if treatment.remove else []
        return {*touched, *(tree.lay_over(self.site.path(treatment.files), self.folder) if treatment.files else ())}

    def _remove(self, globs: tuple[str, ...]) -> list[str]:
        matches = tree.matcher(globs)
        names = [name for name, _ in tree.walk(self.folder) if matches(name)]
        for name in names:
            os.unlink(f"{self.folder}/{name}")
            # An emptied folder would tell the agent what was taken away.
            while (name := os.path.dirname(name)) and not os.listdir(f"{self.folder}/{name}"):
                os.rmdir(f"{self.folder}/{name}")
        return names

    def prepare(self) -> None:
        repository.track_all(self.folder)
        self._must_run(self.task.fixture.prepare, "prepare", "the task's prepare", ())

    def set_up(self, treatment: Treatment) -> None:
        self._must_run(treatment.setup, "setup", "the arm's setup", treatment.env)

    def _must_run(self, commands: Sequence[str], kind: str, whose: str, env: Sequence[tuple[str, str]]) -> None:
        for number, command in enumerate(commands, 1):
            ended, output = self.shell(command, f"{kind}-{number}", env)
            if not ended.ok:
                raise Void(f"{kind}_failed", f"{whose} command {number} failed ({ended})", f"$ {command}\n{output}")

    def _commit_prepared(self, kept: str) -> Snapshot:
        self.mend_folders()
        repository.commit(self.folder, with_ignored=False)
        start, tracked = Snapshot(self.folder, kept), repository.tracked(self.folder)
        start.ignored = frozenset(start.files.keys() - tracked)
        needed = (
            name for name in start.files if name in tracked or protection.may_need_copy(name, self.task.protected)
        )
        tree.copy_some(self.folder, kept, needed)
        tree.copy_tree(self.home, self._kept_home)
        return start

    def reset_home(self) -> None:
        """HOME as the agent found it: a test runner reads settings and plugins from there too."""
        self.mend_folders()
        for folder in filter(os.listdir, (self.home, self.tmp)):
            tree.remove(folder)
        if os.path.isdir(self._kept_home):
            tree.remove(self.home)
            tree.copy_tree(self._kept_home, self.home)


@lru_cache(maxsize=1024)
def _recipe_key(fixture: Fixture, treatment: Treatment) -> str:
    return hashlib.sha256(repr((fixture, treatment.remove, treatment.files)).encode()).hexdigest()[:32]
