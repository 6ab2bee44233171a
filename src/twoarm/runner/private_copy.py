"""The copy of a study's inputs that jobs read, so that an edit during a run changes nothing."""

import hashlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from itertools import chain
from pathlib import Path

from twoarm.core.digests import digest
from twoarm.core.errors import Finding, Refused, counted
from twoarm.core.git import GitResult, plain_git, user_git
from twoarm.core.network import NetworkSetting, Reach
from twoarm.job import repository
from twoarm.job.spec import Fixture, GitTree, HarborSpec, Part, TaskSpec
from twoarm.sandbox.base import Container, Unavailable
from twoarm.study.arms import StudyFile
from twoarm.study.location import STUDY_PARTS, Location
from twoarm.study.placement import Placement
from twoarm.study.resolved import PlacedTask
from twoarm.study.test_lists import ListedTests
from twoarm.trial.inputs import file_digests


def image_ids(names: Iterable[str]) -> dict[str, str]:
    """Refuses if the engine, or one of the images, is not there."""
    if not (names := sorted(names)):
        return {}
    from twoarm.sandbox.docker import engine

    try:
        engine.reach()
    except Unavailable as fault:
        raise Refused(Finding("sandbox_unavailable", f"Containers cannot run: {fault}.")) from None
    ids = {name: object_id for name in names if (object_id := engine.image_id(name))}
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


class PrivateCopy:
    """A run's own copy of its inputs.

    `digests` are those of the very bytes that were copied. `pinned` holds, by a name for people, the ids of what no
    declaration or file fixes: named images, and the submodules that were present.
    """

    def __init__(self, location: Location, folder: str) -> None:
        self._location, self.folder = location, folder
        self.pinned: dict[str, str] = {}
        self._submodules: defaultdict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        self._built: dict[str, str] = {}
        self._content: dict[str, str] = {}
        self.names: set[str] = set()
        self.digests: dict[str, str] = {}
        self._trees: dict[tuple[str, str], str] = {}
        self._tops: dict[str, Path] = {}

    def add(self, names: Iterable[str], tasks: Collection[PlacedTask]) -> None:
        for name in sorted(set(names) - self.names):
            files = file_digests(self._location, [name], Path(self.folder))
            self.digests |= files
            self._content[name] = digest({file.removeprefix(name): each for file, each in files.items()})
            self.names.add(name)
        images = {each for task in tasks if (each := task.placement.image) and f"image {each}" not in self.pinned}
        self.pinned |= {f"image {name}": object_id for name, object_id in image_ids(images).items()}
        wanted = defaultdict(set)
        for task in tasks:
            if task.rev and (task.fixture, task.rev) not in self._trees:
                wanted[task.fixture].add(task.rev)
        for name, revs in wanted.items():
            self._add_trees(name, sorted(revs))

    def content_of(self, value: object) -> object:
        """A spec as plain data, in which each of the study's files stands for its content, wherever it lies."""
        if isinstance(value, StudyFile):
            return posixpath.basename(value.name), self._content[value.name]
        if is_dataclass(value):
            return [self.content_of(getattr(value, field.name)) for field in fields(value)]
        return list(map(self.content_of, value)) if isinstance(value, tuple) else value

    def keep_others(self, sealed: Mapping[str, str], tasks: Iterable[PlacedTask]) -> None:
        """Take as they were sealed the ids that none of these tasks uses."""
        used = {each for task in tasks for each in (task.placement.image, task.rev)}
        self.pinned |= {name: object_id for name, object_id in sealed.items() if name.rpartition(" ")[2] not in used}

    def _add_trees(self, name: str, revs: list[str]) -> None:
        """Trees alone are taken: no commit, so no history, exists on this side."""
        source = self._location.root / name

        def refusal(message: str) -> Refused:
            return Refused(Finding("missing_commit", message, name))

        asked = "".join(f"{rev}^{{commit}}^{{tree}}\n" for rev in revs).encode()
        listed = user_git(source, "--no-replace-objects", "cat-file", "--batch-check=%(objectname)", stdin=asked)
        if not listed.ok:
            raise refusal(f"git cannot read this fixture's repository: {listed.error}")
        trees = listed.text.splitlines()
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

    def task_spec(self, task: PlacedTask, network: NetworkSetting) -> TaskSpec:
        """A job's instructions for a task that was added."""
        placement, container, harbor = task.placement, None, None
        if placement.image:
            container = container_of(placement, self.pinned[f"image {placement.image}"], None)
        elif placement.build:
            container = container_of(placement, self._built_name(placement.build), StudyFile(placement.build).stored)
        if declared := placement.harbor:
            harbor = HarborSpec(
                verifier_user=declared.verifier_user,
                verifier_env=tuple(sorted(declared.verifier_env.items())),
                solution=StudyFile(placement.solution) if placement.solution else None,
                script=posixpath.basename(task.reference or ""),
                solution_env=tuple(sorted(declared.solution_env.items())),
            )
        parts = [part.declared for part in task.parts]
        prepare = chain.from_iterable(dict.fromkeys(each.prepare for each in parts))
        return TaskSpec(
            fixture=Fixture(self._source(task), self._setup(task), tuple(prepare), container),
            prompts=task.prompts,
            parts=tuple(self._part(part, task) for part in task.parts),
            protected=tuple(dict.fromkeys(glob for each in parts for glob in each.protected)),
            timeout_s=max(each.verify_timeout_s for each in parts),
            reach=Reach.of(network, placement.network),
            harbor=harbor,
            session_timeout_s=placement.session_timeout_s,
        )

    def _setup(self, task: PlacedTask) -> StudyFile | None:
        """A batch's members may each plant their own fault, so their patches are joined in one."""
        names = [part.setup for part in task.parts if part.setup]
        if len(names) < 2:
            return StudyFile(names[0]) if names else None
        content = b"".join(dict.fromkeys(self._read(name).removesuffix(b"\n") + b"\n" for name in names))
        joined = StudyFile(f"{hashlib.sha256(content).hexdigest()}.patch")
        if joined.name not in self._content:
            (path := Path(self.folder, joined.stored)).parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            self._content[joined.name] = joined.name
        return joined

    def _part(self, part: PlacedTask, whole: PlacedTask) -> Part:
        return Part(
            verify=whole.declared.verify or part.declared.verify,
            acceptance=StudyFile(part.acceptance),
            acceptance_into=part.declared.acceptance_into,
            reference=StudyFile(part.reference) if part.reference else None,
            expected=ListedTests.of(self._read(part.tests)).expected if part.tests else None,
            id=part.declared.id if whole.members else "",
        )

    def _read(self, name: str) -> bytes:
        return Path(self.folder, StudyFile(name).stored).read_bytes()

    def _built_name(self, folder: str) -> str:
        if folder not in self._built:
            within = f"{folder}/".removeprefix("./")
            files = {name.removeprefix(within): each for name, each in self.digests.items() if name.startswith(within)}
            self._built[folder] = f"twoarm-built:{digest(files)[-32:]}"
        return self._built[folder]

    def _source(self, task: PlacedTask) -> StudyFile | GitTree | None:
        if not task.rev:
            return StudyFile(task.fixture) if task.fixture else None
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
