"""The copy of a study's inputs that jobs read, so that an edit during a run changes nothing."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from twoarm.core.digests import digest
from twoarm.core.errors import Finding, Refused, counted
from twoarm.core.git import GitResult, plain_git, user_git
from twoarm.job import repository
from twoarm.job.spec import GitTree, HarborSpec, Input, TaskSpec
from twoarm.sandbox.base import Container, Unavailable
from twoarm.sandbox.docker import engine
from twoarm.study.location import STUDY_PARTS, Location
from twoarm.study.placement import Placement
from twoarm.study.resolved import PlacedTask
from twoarm.trial.inputs import file_digests, stored


def image_ids(names: Iterable[str]) -> dict[str, str]:
    """Refuses if the engine, or one of the images, is not there."""
    if not (names := sorted(names)):
        return {}
    try:
        engine.reach()
    except Unavailable as fault:
        raise Refused(Finding("sandbox_unavailable", f"Containers cannot run: {fault}.")) from None
    ids = {name: found for name in names if (found := engine.image_id(name))}
    if missing := [name for name in names if name not in ids]:
        pulls = "".join(f"\n    docker pull {name}" for name in missing)
        message = f"The engine lacks {counted(len(missing), 'image')}, and twoarm pulls none. First:{pulls}"
        raise Refused(Finding("missing_image", message))
    return ids


def container_of(placement: Placement, image: str, build: str | None) -> Container:
    harbor = placement.harbor
    return Container(
        image=image,
        build=build,
        cpus=placement.cpus,
        memory_mb=placement.memory_mb,
        workdir=harbor.workdir if harbor else None,
        user=harbor.user if harbor else None,
        variables=tuple(sorted(harbor.env.items())) if harbor else (),
        whole=bool(harbor),
    )


def submodule_trees(repository: Path, rev: str) -> list[tuple[str, Path, str]]:
    """Each one's path, git folder and tree id. Nested ones follow their parent."""
    top = user_git(repository, "rev-parse", "--show-toplevel").text
    git_folder = repository / user_git(repository, "rev-parse", "--git-common-dir").text
    return list(_within(git_folder, Path(top or repository), rev))


def stored_git(git_folder: Path, *arguments: str, stdin: bytes = b"") -> GitResult:
    """A removed submodule's settings name a working tree that is gone, and git would stop at that."""
    return user_git(git_folder, "--git-dir=.", "--work-tree=.", "--no-replace-objects", *arguments, stdin=stdin)


def _within(git_folder: Path, checkout: Path, rev: str) -> Iterator[tuple[str, Path, str]]:
    for entry in stored_git(git_folder, "ls-tree", "-r", "-d", "-z", "--full-tree", rev).names:
        described, _, path = entry.partition("\t")
        _, kind, commit = described.split()
        if kind != "commit":
            continue
        settings = stored_git(git_folder, "config", "-z", f"--blob={rev}:.gitmodules", "--list").names
        keys = (each.removesuffix(f".path\n{path}") for each in settings if each.endswith(f".path\n{path}"))
        # Git's own copy outlasts a submodule that was since moved or removed.
        places = [git_folder / "modules" / key.removeprefix("submodule.") for key in keys]
        if (own := user_git(checkout / path, "rev-parse", "--absolute-git-dir")).ok:
            places.append(Path(own.text))
        for place in places:
            if (tree := stored_git(place, "rev-parse", "--verify", "--quiet", f"{commit}^{{tree}}")).ok:
                yield path, place, tree.text
                yield from (
                    (f"{path}/{inner}", at, held) for inner, at, held in _within(place, checkout / path, commit)
                )
                break


def copied(name: str) -> Input:
    return Input(str(stored(name)))


class PrivateCopy:
    """`digests` are those of the very bytes that were copied.

    `pinned` holds, by a name for people, the ids of what no declaration or file fixes: named images, and the submodules
    that were present.
    """

    def __init__(self, location: Location, folder: str) -> None:
        self._location, self.folder = location, folder
        self.pinned: dict[str, str] = {}
        self._submodules: defaultdict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        self._built: dict[str, str] = {}
        self.names: set[str] = set()
        self.digests: dict[str, str] = {}
        self._trees: dict[tuple[str, str], str] = {}
        self._tops: dict[str, Path] = {}

    def add(self, names: Iterable[str], tasks: Collection[PlacedTask]) -> None:
        new = sorted(set(names) - self.names)
        self.digests |= file_digests(self._location, new, Path(self.folder))
        self.names.update(new)
        images = {name for task in tasks if (name := task.placement.image) and f"image {name}" not in self.pinned}
        self.pinned |= {f"image {name}": found for name, found in image_ids(images).items()}
        wanted = defaultdict(set)
        for task in tasks:
            if task.rev and (task.fixture, task.rev) not in self._trees:
                wanted[task.fixture].add(task.rev)
        for name, revs in wanted.items():
            self._add_trees(name, sorted(revs))

    def keep_others(self, sealed: Mapping[str, str], tasks: Iterable[PlacedTask]) -> None:
        """Take as they were sealed the ids that none of these tasks uses."""
        used = {each for task in tasks for each in (task.placement.image, task.rev)}
        self.pinned |= {name: found for name, found in sealed.items() if name.rpartition(" ")[2] not in used}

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
        self._take(source, trees, refusal)
        self._tops[name] = Path(user_git(source, "rev-parse", "--show-toplevel").text or source).resolve()
        for rev in revs:
            for path, git_folder, tree in submodule_trees(self._tops[name], rev):
                if tree not in self.pinned.values():
                    self._take(git_folder, [tree], refusal, stored_git)
                self._submodules[name, rev].append((path, tree))
                self.pinned[f"submodule {path} of {rev}"] = tree

    def _take(
        self,
        source: Path,
        trees: list[str],
        refusal: Callable[[str], Refused],
        git: Callable[..., GitResult] = user_git,
    ) -> None:
        target = f"{self.folder}/{repository.FIXTURE_TREES}/{repository.object_format(trees[0])}"
        if not os.path.isdir(target):
            repository.initialise(target, repository.object_format(trees[0]), verbatim=False)
        asked = "".join(f"{tree}\n" for tree in trees).encode()
        pack = git(source, "pack-objects", "--revs", "--stdout", "--window=0", "-q", stdin=asked)
        taken = plain_git(target, "--git-dir=.", "index-pack", "--stdin", stdin=pack.output) if pack.ok else pack
        if not taken.ok:
            raise refusal(f"The fixture's files could not be copied; a partial clone must fetch them. {taken.error}")

    def place(self, task: PlacedTask, spec: TaskSpec) -> TaskSpec:
        """With where it runs."""
        placement, container, harbor = task.placement, None, None
        if placement.image:
            container = container_of(placement, self.pinned[f"image {placement.image}"], None)
        elif placement.build:
            container = container_of(placement, self._built_name(placement.build), copied(placement.build).path)
        if declared := placement.harbor:
            harbor = HarborSpec(
                verifier_user=declared.verifier_user,
                verifier_env=tuple(sorted(declared.verifier_env.items())),
                solution=copied(placement.solution) if placement.solution else None,
                script=posixpath.basename(task.reference or ""),
                solution_env=tuple(sorted(declared.solution_env.items())),
            )
        fixture, timeout_s = replace(spec.fixture, container=container), placement.session_timeout_s
        return replace(spec, fixture=fixture, harbor=harbor, session_timeout_s=timeout_s)

    def _built_name(self, folder: str) -> str:
        if folder not in self._built:
            within = f"{folder}/".removeprefix("./")
            files = {name.removeprefix(within): each for name, each in self.digests.items() if name.startswith(within)}
            self._built[folder] = f"twoarm-built:{digest(files)[-32:]}"
        return self._built[folder]

    def fixture(self, task: PlacedTask) -> Input | GitTree | None:
        if not task.rev:
            return copied(task.fixture) if task.fixture else None
        top, root, study = self._tops[task.fixture], self._location.root, self._location.folder
        own = [study / part for part in STUDY_PARTS] if study == top else [study]
        answers = (name for part in task.parts for name in (part.reference, part.setup, part.acceptance, part.tests))
        own += [(root / name).resolve() for name in answers if name]
        names = [path.relative_to(top).as_posix() for path in own if top in path.parents]
        # Hidden tests may be the repository's present ones, whose older selves the agent is meant to see.
        intos = tuple(f"{posixpath.normpath(part.declared.acceptance_into)}/" for part in task.parts)
        withheld = (name for name in names if not f"{name}/".startswith(intos))
        outermost = {name for name in withheld if not any(name.startswith(f"{other}/") for other in names)}
        key = task.fixture, task.rev
        return GitTree(self._trees[key], tuple(sorted(outermost)), tuple(self._submodules[key]))
