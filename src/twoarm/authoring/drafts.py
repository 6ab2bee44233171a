"""Live suites as they are written, since one that waits for its tasks has findings, and so no value."""

from dataclasses import dataclass

from msgspec import UNSET, UnsetType

from twoarm.documents import typed
from twoarm.study.load import Study


@dataclass(frozen=True)
class DraftRegistration:
    strata: object = None


@dataclass(frozen=True)
class Draft:
    kind: object = None
    version: object = None
    sandbox: object = None
    expose: object = None
    tasks: object = UNSET
    registration: DraftRegistration | UnsetType = UNSET


def live_drafts(study: Study) -> dict[str, Draft]:
    drafts = {name: typed(study.suite(name).written, Draft) for name in study.suite_ids}
    return {name: draft for name, draft in drafts.items() if draft and draft.kind == "live"}


def texts_in(written: object) -> list[str]:
    return list(map(str, written)) if isinstance(written, list) else []
