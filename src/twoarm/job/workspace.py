"""Building a job's starting workspace: the fixture, the arm's files, `prepare`, the arm's `setup`, and one commit."""

import hashlib
import os
import pickle
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from twoarm.core import trees
from twoarm.core.files import file_lock
from twoarm.job import repository
from twoarm.job.changes import Snapshot
from twoarm.job.context import JobContext
from twoarm.job.gates import protection
from twoarm.job.spec import Fixture, GitTree, Void
from twoarm.sandbox.base import HOME, WORK, Unavailable
from twoarm.study.arms import Treatment

_MAX_CHEAP_BYTES = 2 << 30
_TALLY_UNIT = 1 << 16
# Beside WORK and HOME in a prepared start: the files that may have to be put back, and what is known of it.
_KEPT, _FACTS = "kept", "facts"


@lru_cache(maxsize=1024)
def path_of(scratch: str, fixture: Fixture, treatment: Treatment) -> str:
    recipe = fixture, treatment.remove, treatment.files, treatment.setup, treatment.env if treatment.setup else ()
    return f"{scratch}/templates/{hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]}"


def make_room(template: str, size: int, *, costly: bool) -> bool:
    """Whether one of this size may be kept. Those that are `costly` to build may take half of the disk's free space."""
    os.makedirs(folder := os.path.dirname(template), exist_ok=True)
    free = shutil.disk_usage(folder).free
    # Jobs are separate processes, so the length of a file that they all append to counts the space used.
    with open(f"{folder}/tally", "ab", buffering=0) as tally:
        if tally.tell() * _TALLY_UNIT + size > (free - size if costly else min(_MAX_CHEAP_BYTES, free // 4)):
            return False
        tally.write(b"." * (size // _TALLY_UNIT + 1))
    return True


class _Facts(NamedTuple):
    ignored: frozenset[str]
    prepare_ms: int | None


class Workspace(JobContext):
    """A job's workspace. `prepare_ms` is the time that `prepare` and `setup` took, here or in its template."""

    prepare_ms: int | None = None
    _start_home: str | None = None

    def build(self, treatment: Treatment, templates: str | None = None) -> Snapshot:
        """Build it, or copy its template. That is kept for the whole run, or else in the folder `templates`."""
        template = path_of(templates or self.worker.scratch, self.task.fixture, treatment)
        commands = bool(self.task.fixture.prepare or treatment.setup)
        if not commands and not self.instance.image_files:
            return self._build_plain(treatment, template)
        # Commands may write absolute paths, so what they make serves again only where the paths are the same.
        if self.worker.sandbox.same_paths and not os.path.exists(f"{template}.too-large"):
            with file_lock(template):
                if not os.path.isdir(template):
                    return self._build_prepared(treatment, template, keep=True)
            trees.clone(f"{template}/{WORK}", self.folder)
            trees.clone(f"{template}/{HOME}", self.home)
            if commands:
                self.instance.restore(template)
            return self._start_from(template)
        return self._build_prepared(treatment, self.top, keep=False)

    def _build_plain(self, treatment: Treatment, template: str) -> Snapshot:
        if os.path.isdir(template):
            trees.copy_tree(template, self.folder)
            self._fresh_home()
            return Snapshot(self.folder, template)
        self.lay_out(treatment)
        repository.commit(self.folder, with_ignored=True)
        trees.copy_tree(self.folder, kept := f"{self.top}/start")
        start = Snapshot(self.folder, kept)
        if make_room(template, sum(2 * start.size(name) + 4096 for name in start.files), costly=False):
            # Another job may have been quicker.
            with suppress(OSError):
                os.rename(kept, template)
                start.copy = template
        return start

    def _build_prepared(self, treatment: Treatment, template: str, *, keep: bool) -> Snapshot:
        self.lay_out(treatment)
        began = time.monotonic()
        self.prepare()
        self.set_up(treatment)
        took = round(1000 * (time.monotonic() - began)) if self.task.fixture.prepare or treatment.setup else None
        self.mend_folders()
        try:
            self.instance.save(template)
        except Unavailable as fault:
            raise Void("image_failed", str(fault), fault.output) from None
        os.mkdir(start := f"{self.top}/start")
        sizes = {name: status.st_size + 4096 for name, status in trees.walk(self.folder)}
        tracked = self._commit() if not self.task.harbor else sizes.keys()
        needed = [name for name in sizes if name in tracked or protection.may_need_copy(name, self.task.protected)]
        trees.copy_some(self.folder, f"{start}/{_KEPT}", needed)
        trees.clone(self.home, f"{start}/{HOME}")
        Path(start, _FACTS).write_bytes(pickle.dumps(_Facts(frozenset(sizes.keys() - tracked), took)))
        if keep:
            trees.empty(self.tmp)
            size = 2 * sum(sizes.values()) + sum(status.st_size + 4096 for _, status in trees.walk(self.home))
            if make_room(template, size, costly=True):
                trees.clone(self.folder, f"{start}/{WORK}")
                os.rename(start, start := template)
            else:
                Path(f"{template}.too-large").touch()
        return self._start_from(start)

    def _commit(self) -> set[str]:
        repository.commit(self.folder, with_ignored=False)
        return repository.tracked(self.folder)

    def _start_from(self, start: str) -> Snapshot:
        snapshot = Snapshot(self.folder, f"{start}/{_KEPT}")
        snapshot.ignored, self.prepare_ms = pickle.loads(Path(start, _FACTS).read_bytes())
        self._start_home = f"{start}/{HOME}"
        return snapshot

    def lay_out(self, treatment: Treatment) -> set[str]:
        """Lay out the fixture and the arm's files, and return the paths that the arm removed or laid."""
        fixture, image_files = self.task.fixture, self.instance.image_files
        if isinstance(fixture.source, GitTree):
            repository.extract(self.worker.inputs, fixture.source, self.folder)
        elif fixture.source:
            trees.copy_tree(self.worker.path(fixture.source), self.folder)
        else:
            os.mkdir(self.folder)
        # A Harbor task is given as its image has it, with a repository of its own or with none.
        if not self.task.harbor:
            repository.initialise(f"{self.folder}/.git", verbatim=not isinstance(fixture.source, GitTree))
        if image_files and not fixture.source:
            self._lay_under(image_files, ())
        if fixture.patch and not (applied := repository.apply_patch(self.folder, self.worker.path(fixture.patch))).ok:
            raise Void("setup_failed", "the task's setup patch does not apply", applied.error)
        touched = _remove(self.folder, treatment.remove)
        if treatment.files:
            touched += trees.overlay(self.worker.path(treatment.files), self.folder, through_links=True)
        if image_files and fixture.source:
            self._track_all()
            touched += self._lay_under(image_files, treatment.remove)
        self._fresh_home()
        return set(touched)

    def _lay_under(self, image_files: str, remove: tuple[str, ...]) -> list[str]:
        trees.clone(f"{image_files}/{WORK}", under := f"{self.top}/under")
        if not self.task.harbor:
            trees.remove(f"{under}/.git")
        removed = _remove(under, remove)
        trees.move_under(under, self.folder)
        return removed

    def _track_all(self) -> None:
        if not self.task.harbor:
            repository.track_all(self.folder)

    def prepare(self) -> None:
        if not self.instance.image_files:
            self._track_all()
        self._must_run(self.task.fixture.prepare, "prepare", "the task's prepare", ())

    def set_up(self, treatment: Treatment) -> None:
        self._must_run(treatment.setup, "setup", "the arm's setup", treatment.env)

    def _must_run(self, commands: Sequence[str], kind: str, whose: str, env: Sequence[tuple[str, str]]) -> None:
        for number, command in enumerate(commands, 1):
            ended, output = self.shell(command, f"{kind}-{number}", env, launcher=self.launcher(preparing=True))
            if not ended.ok:
                raise Void(f"{kind}_failed", f"{whose} command {number} failed ({ended})", f"$ {command}\n{output}")

    def reset_home(self) -> None:
        """All but the workspace as the agent found it: a test runner reads settings and plugins from there too."""
        if self.task.harbor:
            return
        self.instance.reset()
        self.mend_folders()
        for folder in (self.home, self.tmp):
            trees.empty(folder)
        self._fresh_home()

    def _fresh_home(self) -> None:
        if start := self._start_home or (self.instance.image_files and f"{self.instance.image_files}/{HOME}"):
            trees.clone(start, self.home)
        elif self.has_users_home:
            self.worker.users_home.furnish(self.home)


def _remove(top: str, globs: tuple[str, ...]) -> list[str]:
    """Returns each file by the path that matched, which may lead through a link."""
    files = [name for name, _ in trees.walk(top)] if globs else []
    matches = trees.matcher(globs)
    # Removing a link removes no more than the link.
    links = trees.FolderLinks(top, (name for name in files if not matches(name)))
    matched = {name: path for name in files for path in reversed(links.names_of(name)) if matches(path)}
    for name in matched:
        os.unlink(f"{top}/{name}")
        # An emptied folder would tell the agent what was taken away.
        while (name := os.path.dirname(name)) and not os.listdir(f"{top}/{name}"):
            os.rmdir(f"{top}/{name}")
    return list(matched.values())
