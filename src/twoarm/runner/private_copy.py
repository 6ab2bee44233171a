"""The copy of a study's inputs that jobs read, so that an edit during a run changes nothing."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from twoarm.findings import Finding, Refused
from twoarm.git import plain_git, user_git
from twoarm.job import repository
from twoarm.job.spec import GitTree, Input, TaskSpec
from twoarm.plans.inputs import file_digests, stored
from twoarm.study.design import PlacedTask
from twoarm.study.location import STUDY_PARTS, Location


def copied(name: str) -> Input:
    return Input(str(stored(name)))


class PrivateCopy:
    """`digests` are those of the very bytes that were copied."""

    def __init__(self, location: Location, folder: str) -> None:
        self._location, self.folder = location, folder
        self.names: set[str] = set()
        self.digests: dict[str, str] = {}
        self._trees: dict[tuple[str, str], str] = {}
        self._tops: dict[str, Path] = {}

    def add(self, names: Iterable[str], tasks: Iterable[PlacedTask]) -> None:
        new = sorted(set(names) - self.names)
        self.digests |= file_digests(self._location, new, Path(self.folder))
        self.names.update(new)
        wanted = defaultdict(set)
        for task in tasks:
            if task.rev and (task.fixture, task.rev) not in self._trees:
                wanted[task.fixture].add(task.rev)
        for name, revs in wanted.items():
            self._add_trees(name, sorted(revs))

    def _add_trees(self, name: str, revs: list[str]) -> None:
        """Trees alone are taken: no commit, so no history, exists on this side."""
        source = self._location.root / name

        def refusal(message: str) -> Refused:
            return Refused(Finding("missing_commit", message, name))

        asked = "".join(f"{rev}^{{commit}}^{{tree}}\n" for rev in revs).encode()
        found = user_git(source, "--no-replace-objects", "cat-file", "--batch-check=%(objectname)", stdin=asked)
        if not found.ok:
            raise refusal(f"git cannot read this fixture's repository: {found.error}")
        trees = found.text.splitlines()
        for rev, tree in zip(revs, trees, strict=True):
            if " " in tree:
                raise refusal(f"The repository lacks the commit {rev}. Fetch it, as with `git fetch --unshallow`.")
            self._trees[name, rev] = tree
        target = f"{self.folder}/{repository.FIXTURE_TREES}/{repository.object_format(trees[0])}"
        if not os.path.isdir(target):
            repository.initialise(target, repository.object_format(trees[0]))
        pack = user_git(source, "pack-objects", "--revs", "--stdout", "--window=0", "-q", stdin=found.output)
        taken = plain_git(target, "--git-dir=.", "index-pack", "--stdin", stdin=pack.output) if pack.ok else pack
        if not taken.ok:
            raise refusal(f"The fixture's files could not be copied; a partial clone must fetch them. {taken.error}")
        self._tops[name] = Path(user_git(source, "rev-parse", "--show-toplevel").text or source).resolve()

    def place(self, task: PlacedTask, spec: TaskSpec) -> TaskSpec:
        return spec

    def fixture(self, task: PlacedTask) -> Input | GitTree:
        if not task.rev:
            return copied(task.fixture)
        top, root, study = self._tops[task.fixture], self._location.root, self._location.folder
        own = [study / part for part in STUDY_PARTS] if study == top else [study]
        own += [(root / name).resolve() for name in (task.reference, task.setup, task.acceptance) if name]
        names = [path.relative_to(top).as_posix() for path in own if top in path.parents]
        # Hidden tests may be the repository's present ones, whose older selves the agent is meant to see.
        into = posixpath.normpath(task.declared.acceptance_into)
        withheld = (name for name in names if not f"{name}/".startswith(f"{into}/"))
        outermost = {name for name in withheld if not any(name.startswith(f"{other}/") for other in names)}
        return GitTree(self._trees[task.fixture, task.rev], tuple(sorted(outermost)))
