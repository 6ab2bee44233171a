"""A pull request's gate: whether a sealed trial tried this very change, and came to the result that is required."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from twoarm.analysis.audit import Audit
from twoarm.analysis.registered import sealed_trial
from twoarm.analysis.suites import conclusions
from twoarm.core.errors import Finding, Refused
from twoarm.core.git import user_git
from twoarm.study.load import Study
from twoarm.study.location import declared_path
from twoarm.trial.inputs import declared_digest
from twoarm.trial.seal import SEAL_FORMATS, Seal, SealedArm
from twoarm.trial.sealed import read_seal

# The SHA-256 of a file, or None where there is no file.
Content = str | None


@dataclass(frozen=True)
class Requirements:
    """One field a flag of `verify`."""

    tried: Sequence[Path] = ()
    base: str | None = None
    require: Sequence[str] = ()
    treatment: str | None = None

    @property
    def is_gate(self) -> bool:
        return bool(self.tried or self.require or self.treatment)

    def __post_init__(self) -> None:
        if self.base is not None and not self.tried:
            raise Refused(Finding("usage", "--base says where the earlier version of a file is. Name it with --tried."))


@dataclass(frozen=True)
class _Change:
    """Each side has the contents that the file would have with either kind of line end."""

    path: Path
    before: set[Content] | None
    after: set[Content]


def gated(audit: Audit, study: Study, wanted: Requirements) -> Audit:
    """A clean audit, with the gate's findings. Of several treatments, the one that holds the files is meant."""
    seal, trial = (
        read_seal(study.location, audit.suite, audit.version)[0],
        sealed_trial(study, audit.suite, audit.version),
    )
    changes = [change for path in wanted.tried for change in _changes(path, wanted.base)]
    control, *treatments = seal.arms
    faults = {arm.id: list(_mismatches(changes, _edits(study, seal, control, arm), arm)) for arm in treatments}
    fitting = [name for name, found in faults.items() if not found]
    closest = min(faults, key=lambda name: [each.code == "not_tried" for each in faults[name]])
    treatment = wanted.treatment or (closest if changes and len(fitting) < 2 else None)
    reached, findings = conclusions(trial, treatment), faults[treatment or treatments[0].id]
    if changes and not findings:
        arms = control, next(arm for arm in treatments if arm.id == (treatment or arm.id))
        findings += _left_out(changes, *(_files(study, seal, arm) for arm in arms))
    if wanted.require and set(wanted.require).isdisjoint(reached):
        result = f"The result is {reached[-1]}" if reached else "The trial has not ended"
        findings.append(Finding("other_result", f"{result}, and {' or '.join(wanted.require)} is required."))
    notes = tuple(note.message for note in (*trial.deviations, *trial.caveats))
    return replace(audit, findings=findings, notes=notes)


def _left_out(changes: Sequence[_Change], control: dict[str, str], treatment: dict[str, str]) -> list[Finding]:
    """The result is that of the whole treatment, so the repository must have the rest of it too."""
    top = Path(user_git(changes[0].path.parent, "rev-parse", "--show-toplevel").text or changes[0].path.parent)
    tried = {content for change in changes for content in change.after}
    return [
        Finding("not_tried", "The trial tried these files together with this one, which is missing or differs.", name)
        for name, content in sorted(treatment.items())
        if content not in (control.get(name), *tried, *_now(top / name))
    ]


def _now(path: Path) -> set[Content]:
    return _contents(path.read_bytes() if path.is_file() else None)


def _mismatches(changes: Sequence[_Change], edits: set[tuple[Content, Content]], arm: SealedArm) -> Iterator[Finding]:
    for change in changes:
        if not (controls := {before for before, after in edits if after in change.after}):
            message = f"The treatment {arm.id} was not sealed with this content. Try this version, or restore that one."
            yield Finding("not_tried", message, str(change.path))
        elif change.before is not None and controls.isdisjoint(change.before):
            message = (
                "Its version at --base is not the one that the control had, so the trial did not measure this change. "
                "Try it against that version."
            )
            yield Finding("other_control", message, str(change.path))


def _edits(study: Study, seal: Seal, control: SealedArm, treatment: SealedArm) -> set[tuple[Content, Content]]:
    """What each file holds in the control and in the treatment. A name that only one arm has may be a renaming."""
    before, after = (_files(study, seal, arm) for arm in (control, treatment))
    gone, new = ([files[name] for name in files.keys() - other] for files, other in ((before, after), (after, before)))
    earlier: Sequence[Content] = gone if gone else (None,)
    return {*((before[name], after.get(name)) for name in before), *product(earlier, new)}


def _files(study: Study, seal: Seal, arm: SealedArm) -> dict[str, str]:
    """By their paths in the workspace."""
    folder = arm.files
    # Earlier seals do not say which folder is whose. The declaration does, if it is still the sealed one.
    if seal.schema in SEAL_FORMATS[:2]:
        sealed = seal.inputs.declarations[f"variant {arm.id}"]
        variants = (each for each in study.methodology.sound().variants if declared_digest(each) == sealed)
        if (variant := next(variants, None)) is None:
            message = f"The variant {arm.id} has changed since the seal, so its files are not known. Undo that."
            raise Refused(Finding("seal_mismatch", message, study.methodology.file))
        folder = variant.files and declared_path(variant.files, study.methodology.file)
    laid = (name for name in seal.inputs.files if folder and name.startswith(f"{folder}/"))
    return {name.removeprefix(f"{folder}/"): seal.inputs.files[name].partition(":")[2] for name in laid}


def _changes(tried: Path, base: str | None) -> list[_Change]:
    """Of a file, or of every file that a folder has now or had at the base."""
    inside = next(each for each in (tried, *tried.parents, Path()) if each.is_dir())
    paths = {each for each in (tried, *tried.rglob("*")) if each.is_file()}
    if base is not None:
        found = user_git(inside, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
        if not found.ok:
            message = f"Its repository has no commit '{base}'. Fetch it: a shallow checkout, as in CI, lacks the base."
            raise Refused(Finding("missing_commit", message, str(tried)))
        base, within = found.text, os.path.relpath(tried, inside)
        listed = user_git(inside, "--literal-pathspecs", "ls-tree", "-r", "-z", "--name-only", base, "--", within)
        paths |= {inside / name for name in listed.names}
    if not paths:
        raise Refused(Finding("missing_file", "--tried names no file. Check the path.", str(tried)))
    return [
        _Change(
            path,
            None if base is None else _contents(_at(inside, base, path)),
            _now(path),
        )
        for path in sorted(paths)
    ]


def _at(folder: Path, commit: str, path: Path) -> bytes | None:
    asked = os.fsencode(f"{commit}:./{os.path.relpath(path, folder)}\n")
    found = user_git(folder, "cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=asked)
    kind, _, content = found.output.partition(b"\n")
    return content[:-1] if kind == b"blob" else None


def _contents(content: bytes | None) -> set[Content]:
    """Git may have converted the line ends since the trial."""
    if content is None:
        return {None}
    plain = content.replace(b"\r\n", b"\n")
    return {hashlib.sha256(each).hexdigest() for each in (content, plain, plain.replace(b"\n", b"\r\n"))}
