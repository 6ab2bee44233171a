"""`cite`: pages whose figures are filled in from a study's summaries, or checked against them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from twoarm.files import Decoded, decoded, replace_whole
from twoarm.findings import Finding, Refused, counted, refuse_any
from twoarm.render.cited import Citable
from twoarm.render.marks import Mark, Page
from twoarm.results.choice import suite_ids
from twoarm.results.own_files import refuse_own_files
from twoarm.results.suites import read_suite
from twoarm.study.load import Study

_MOST_BYTES = 10_000_000


@dataclass(frozen=True)
class CitedFile:
    """`changed` is how many of its figures were written anew."""

    file: str
    figures: int
    changed: int


@dataclass(frozen=True)
class Cited:
    files: list[CitedFile]
    findings: list[Finding]


def cite(study: Study, paths: Sequence[Path], *, check: bool) -> Cited:
    """No file changes unless every mark of every file can be filled."""
    citable = cache(lambda suite: _citable(study, suite))
    files, findings, faults, contents = [], list[Finding](), list[Finding](), {}
    # By where they lie, so that a link stays a link.
    for target, path in {path.resolve(): path for path in paths}.items():
        read = _read(path)
        page, stale = Page(read.text, str(path)), {}
        for mark in page.marks:
            try:
                figure = citable(mark.suite).figure(mark.key)
            except Refused as refused:
                faults += (
                    each if each.file else replace(each, file=page.name, line=mark.line) for each in refused.findings
                )
                continue
            # An editor may have wrapped the line inside a figure.
            if page.text[mark.start : mark.end].split() != figure.split():
                stale[mark] = figure
        if check:
            findings += (_stale(page, mark, figure) for mark, figure in stale.items())
        elif stale:
            refuse_own_files([path], study)
            encoding = "utf_8_sig" if read.marked and read.encoding == "utf_8" else read.encoding
            contents[target] = page.filled(stale).encode(encoding, "xmlcharrefreplace")
        findings += page.typed_figures(suite_ids(study))
        files.append(CitedFile(page.name, len(page.marks), 0 if check else len(stale)))
    refuse_any(faults)
    replace_whole(contents)
    return Cited(files, findings)


def cited_text(cited: Cited, *, check: bool) -> str:
    if check and cited.findings:
        return "\n".join(map(str, cited.findings))
    return "\n".join(map(_file_sentence, cited.files))


def _file_sentence(file: CitedFile) -> str:
    changed = f"{file.changed:,} changed" if file.changed else "none stale"
    return f"{file.file}: {counted(file.figures, 'cited figure')}, {changed}."


def _citable(study: Study, name: str) -> Citable:
    """`SUITE@2` is a sealed version, which a later one does not replace."""
    found = re.fullmatch(r"(.+)@v?([0-9]{1,15})", name)
    return Citable(read_suite(study, found[1], int(found[2])) if found else read_suite(study, name))


def _read(path: Path) -> Decoded:
    if not path.is_file():
        raise Refused(Finding("missing_file", "There is no such file. Name a Markdown file.", str(path)))
    if path.stat().st_size > _MOST_BYTES:
        raise Refused(Finding("too_large", f"A page may have {_MOST_BYTES // 10**6} MB at most. Split it.", str(path)))
    if (read := decoded(path.read_bytes())) is None or "\0" in read.text:
        raise Refused(Finding("unreadable_file", "This is not text. Save it as Markdown, in UTF-8.", str(path)))
    return read


def _stale(page: Page, mark: Mark, figure: str) -> Finding:
    shown = " ".join(page.text[mark.start : mark.end].split())
    message = f"{mark.suite} {mark.key} is '{figure}', but this says '{shown}'. Run `twoarm cite` without --check."
    return Finding("stale_figure", message, page.name, mark.line)
