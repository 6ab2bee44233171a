"""The files that reports and pages are written to, which may never replace a study's own."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from twoarm.analysis.suites import read_suite, suite_ids
from twoarm.core.errors import Finding, Refused
from twoarm.core.files import make_folder, replace_whole
from twoarm.render.outline import Outline
from twoarm.render.report import markup
from twoarm.render.summary import outline_of
from twoarm.study.fields import MAX_TREATMENTS
from twoarm.study.load import Study
from twoarm.study.location import STUDY_PARTS, declared_path
from twoarm.study.resolved import placed, resolved_suite
from twoarm.trial.sealed import read_seal, sealed_versions

_KINDS = ("decision", "looks", "treatments", "effect", "outcomes", "strata", "tasks", "flow", "spend")
FIGURES = (*_KINDS, *(f"{kind}-{number}" for kind in _KINDS for number in range(1, MAX_TREATMENTS + 1)))
# None stands for a figure that an earlier report left, and that this one does not have.
Files = Mapping[Path, bytes | None]
_OWN_FIGURE = b'<svg class="twoarm"'


@dataclass(frozen=True)
class ReportFiles:
    """A report's page and figures, and those of them that were missing or different beforehand."""

    file: str
    figures: list[str]
    out_of_date: list[str]


def write_report(
    study: Study, suite_id: str, out: Path, version: int | None = None, *, check: bool = False
) -> ReportFiles:
    """Write a suite's report to `out`, as HTML or Markdown by its ending. With `check`, only compare."""
    paths, summary = paths_for(out), read_suite(study, suite_id, version)
    refuse_own_files(paths, study)
    files = files_of(outline_of(summary), out)
    figures = [str(path) for path, content in files.items() if content and path != out]
    report = ReportFiles(str(out), figures, [str(path) for path in _out_of_date(files)])
    if not check:
        write(files)
    return report


def refuse_own_files(paths: Sequence[Path], study: Study | None) -> None:
    """Refuse paths that the study's results depend on, or those of the study that the first path lies in."""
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
    """The study's files and inputs, from its root. A declaration or a seal that does not load names nothing."""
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
                yield from (name for arm in resolved_suite(study, suite.value.id).arms for name in arm.inputs)
    for suite_id in suite_ids(study):
        for version in sealed_versions(location, suite_id):
            with suppress(Refused):
                yield from read_seal(location, suite_id, version)[0].inputs.files


def paths_for(out: Path) -> list[Path]:
    """Every file that a report of this name may write."""
    if out.suffix.lower() not in (".html", ".md"):
        raise Refused(Finding("unknown_format", "A report's name must end in .html or .md.", str(out)))
    if not (folder := next(filter(os.path.exists, out.parents))).is_dir():
        raise Refused(Finding("not_a_folder", "This is a file, so no report can be put inside it.", str(folder)))
    paths = [out, *_figure_paths(out).values()]
    for path in paths:
        if os.path.exists(path) and not path.is_file():
            raise Refused(
                Finding("not_a_file", "This is a folder or a device. Give the report another name.", str(path))
            )
    return paths


def files_of(report: Outline, out: Path) -> Files:
    """A report's files. The page comes last, so that it never names a figure that is yet to be written."""
    if not (paths := _figure_paths(out)):
        return {out: markup.html(report).encode()}
    drawn = {paths[figure.name]: markup.svg(figure.drawing).encode() for figure in report.figures}
    left = [path for path in paths.values() if path not in drawn and (_read(path) or b"").startswith(_OWN_FIGURE)]
    page = markup.markdown(report, {name: path.name for name, path in paths.items()})
    return {**drawn, out: page.encode(), **dict.fromkeys(left)}


def _out_of_date(files: Files) -> list[Path]:
    return [path for path, content in files.items() if _read(path) != content]


def write(files: Files) -> None:
    """Write all the files or none, so that a full disk leaves the earlier report whole."""
    stale = {path: files[path] for path in _out_of_date(files)}
    wanted = {Path(os.path.realpath(path)): content for path, content in stale.items() if content is not None}
    try:
        for folder in {path.parent for path in wanted}:
            make_folder(folder)
        replace_whole(wanted)
    except OSError as error:
        raise Refused(Finding("system_error", f"It cannot be written: {error.strerror}.", error.filename)) from error
    for path in stale:
        if files[path] is None:
            path.unlink()


def _figure_paths(out: Path) -> dict[str, Path]:
    return {name: out.with_name(f"{out.stem}-{name}.svg") for name in FIGURES} if out.suffix.lower() == ".md" else {}


def _read(path: Path) -> bytes | None:
    """A file with plain line ends, since git may have converted those of a committed report."""
    return path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else None
