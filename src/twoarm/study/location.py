"""Finding a study, and what its paths are relative to."""

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path

from twoarm.core.errors import Finding, Refused
from twoarm.core.files import text_of

NESTED = Path(".ai/repo/benchmarks/economics")
SUFFIXES = (".yaml", ".yml")
_TOP_FILES = [f"{stem}{suffix}" for stem in ("methodology", "protocols") for suffix in SUFFIXES]
STUDY_PARTS = ("tasks", "suites", "arms", "runs", "rehearsals", ".twoarm", *_TOP_FILES)


@dataclass(frozen=True)
class Location:
    """A study's folder, and the root that its paths start at."""

    folder: Path
    root: Path

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    @property
    def local(self) -> Path:
        """Transcripts and diffs: kept out of git."""
        return self.folder / ".twoarm"

    @property
    def for_rehearsals(self) -> "Location":
        """The same inputs, with records and transcripts apart from the study's own."""
        return Location(self.folder / "rehearsals", self.root)

    def local_folder(self, name: str) -> Path:
        """Make a folder under `.twoarm/`, which git is told to ignore."""
        (folder := self.local / name).mkdir(parents=True, exist_ok=True)
        if not (ignore := self.local / ".gitignore").exists():
            ignore.write_bytes(b"*\n")
        return folder

    def name_of(self, path: Path) -> str:
        """A path as findings and seals give it: from the root, so that it holds in a clone."""
        return str(path).removeprefix(f"{self.root}/")


def declared_path(text: str, declaring_file: str, *, beside: bool = False) -> str:
    """A declared path, from the root. `declaring_file` is from the root too."""
    if beside or is_file_relative(text) or text in (".", ".."):
        text = posixpath.join(posixpath.dirname(declaring_file), text)
    return posixpath.normpath(text)


def is_file_relative(text: str) -> bool:
    return text.startswith(("./", "../"))


def locate(start: Path | str) -> Location:
    first = Path(start).resolve()
    if not first.is_dir():
        raise Refused(Finding("no_study", f"'{start}' is not a folder. Give -C the study's folder."))
    for parent in (first, *first.parents):
        for folder in (parent, parent / NESTED):
            if _is_study(folder):
                nested = folder.parts[-len(NESTED.parts) :] == NESTED.parts
                return Location(folder, folder.parents[len(NESTED.parts) - 1] if nested else folder)
    message = (
        f"No study at or above {first}: a study is a folder with a methodology.yaml. "
        "Name one with -C DIR, start one with `twoarm init`, or try `twoarm demo`."
    )
    raise Refused(Finding("no_study", message))


def _is_study(folder: Path) -> bool:
    # A sealed suite is read from runs/ alone, so its results outlive the declarations.
    declared = any(os.path.exists(folder / f"methodology{suffix}") for suffix in SUFFIXES)
    return declared or (os.path.isdir(folder / "runs") and any(folder.glob("runs/*/v*/seal.json")))


def prompt_text(content: bytes) -> str:
    if (text := text_of(content)) is None:
        raise UnicodeError("it is not text")
    return text
