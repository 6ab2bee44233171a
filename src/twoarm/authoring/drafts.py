"""A study in the making: its repository, its working folders, and suites that still wait for their tasks."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import UNSET, UnsetType

from twoarm.authoring.tasks.strata import SizeBand
from twoarm.core.documents import typed
from twoarm.core.errors import Finding, Refused
from twoarm.core.git import user_git
from twoarm.study.load import Study
from twoarm.trial.sealed import has_begun, version_folder
from twoarm.trial.storage import sole_writer


@contextmanager
def working_alone(folder: Path, doing: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(sole_writer(folder))
        except Refused:
            raise Refused(Finding("already_running", f"Another twoarm is {doing} this study. Wait for it.")) from None
        (folder.parent / ".gitignore").write_text("*\n")
        yield


def top_of(folder: Path) -> Path | None:
    """The working tree that holds a folder, which need not exist yet."""
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.is_dir())
    answer = user_git(existing, "rev-parse", "--show-toplevel")
    return Path(answer.text).resolve() if answer.ok and answer.text else None


def repository_at(path: Path) -> Path:
    """The top of the working tree that holds a path, or the folder of a bare repository."""
    if not path.is_dir():
        remote = re.match(r"\w+:/|[\w.-]+@[\w.-]+:", str(path))
        remedy = "twoarm opens no connection: clone it, and name the clone." if remote else "Name a git repository."
        raise Refused(Finding("no_repository", f"'{path}' is not a folder. {remedy}"))
    answer = user_git(path, "rev-parse", "--absolute-git-dir")
    if not answer.ok:
        raise Refused(Finding("no_repository", f"git cannot read '{path}' as a repository. It says: {answer.error}"))
    return top_of(path) or Path(answer.text).resolve()


@dataclass(frozen=True)
class DraftRegistration:
    strata: object = None
    cuts: object = None


@dataclass(frozen=True)
class Draft:
    """A suite as it is written, which need not be valid yet."""

    kind: object = None
    version: object = None
    sandbox: object = None
    network: object = None
    image: object = None
    expose: object = None
    tasks: object = UNSET
    registration: DraftRegistration | UnsetType = UNSET


def live_drafts(study: Study) -> dict[str, Draft]:
    drafts = {name: typed(study.suite(name).written, Draft) for name in study.suite_ids}
    return {name: draft for name, draft in drafts.items() if draft and draft.kind == "live"}


def texts_in(written: object) -> list[str]:
    return list(map(str, written)) if isinstance(written, list) else []


def has_begun_trial(study: Study, name: str, draft: Draft) -> bool:
    return isinstance(draft.version, int) and has_begun(version_folder(study.location, name, draft.version))


def tasks_in_begun_trials(study: Study) -> set[str]:
    begun = (draft.registration for name, draft in live_drafts(study).items() if has_begun_trial(study, name, draft))
    strata = (typed(registration.strata, list[SizeBand]) or () for registration in begun if registration)
    named = {task for groups in strata for stratum in groups for task in stratum.tasks}.intersection(study.task_ids)
    return named | {member.value.id for task in named for member in study.task(task).members if member.value}
