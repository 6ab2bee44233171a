"""Live suites as they are written, since one that waits for its tasks has findings, and so no value."""

from dataclasses import dataclass

from msgspec import UNSET, UnsetType

from twoarm.authoring.strata import Stratum
from twoarm.documents import typed
from twoarm.ledger.sealed import has_begun, version_folder
from twoarm.study.load import Study


@dataclass(frozen=True)
class DraftRegistration:
    strata: object = None
    cuts: object = None


@dataclass(frozen=True)
class Draft:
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
    strata = (typed(registration.strata, list[Stratum]) or () for registration in begun if registration)
    named = {task for groups in strata for stratum in groups for task in stratum.tasks}.intersection(study.task_ids)
    return named | {member.value.id for task in named for member in study.task(task).members if member.value}
