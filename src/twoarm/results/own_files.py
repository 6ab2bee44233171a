"""The files of a study that nothing twoarm publishes may replace, or be put among."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from twoarm.findings import Finding, Refused
from twoarm.ledger.sealed import read_seal, sealed_versions
from twoarm.results.choice import suite_ids
from twoarm.study.design import design_of, placed
from twoarm.study.load import Study
from twoarm.study.location import STUDY_PARTS, declared_path


def refuse_own_files(paths: Sequence[Path], study: Study | None) -> None:
    """Also guards the study that the first path lies in, if that is another."""
    studies = [study] if study else []
    with suppress(Refused):
        around = Study(next(filter(os.path.isdir, Path(os.path.realpath(paths[0])).parents)))
        studies += [] if study and around.location == study.location else [around]
    for each in studies:
        own = {os.path.realpath(os.path.join(each.location.root, name)) for name in set(_own_names(each))}
        for path in paths:
            target = Path(os.path.realpath(path))
            if taken := next((place for place in (target, *target.parents) if str(place) in own), None):
                message = (
                    f"The study's results depend on '{each.location.name_of(taken)}', and writing here would change "
                    "it. Name a file elsewhere."
                )
                raise Refused(Finding("study_file", message, str(path)))


def _own_names(study: Study) -> Iterator[str]:
    """From the root. A declaration or a seal that does not load names nothing."""
    location = study.location
    yield from (location.name_of(location.folder / name) for name in STUDY_PARTS)
    if methodology := study.methodology.value:
        yield from (declared_path(each.files, study.methodology.file) for each in methodology.variants if each.files)
    for task in map(study.task, study.task_ids):
        yield from placed(task).inputs if task.value else ()
    for suite in map(study.suite, study.suite_ids):
        if suite.value:
            yield from (declared_path(path, suite.file) for path in suite.value.freshness_inputs)
            with suppress(Refused):
                yield from (name for arm in design_of(study, suite.value.id).arms for name in arm.inputs)
    for suite_id in suite_ids(study):
        for version in sealed_versions(location, suite_id):
            with suppress(Refused):
                yield from read_seal(location, suite_id, version)[0].inputs.files
