"""Reading commits. Only git's object store is read: never the working tree or the index."""

import io
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from twoarm.authoring.mining.request import Dropped
from twoarm.authoring.mining.source import Edit
from twoarm.files import text_of
from twoarm.findings import Finding, Refused
from twoarm.git import GitResult, plain_git, user_git
from twoarm.job.repository import object_format

ABSENT, SUBMODULE = "000000", "160000"
# Larger files are generated or data, and take long to read as source.
_MOST_SOURCE_BYTES = 500_000
# A path in a commit is a name, never a pattern; and a replacement ref must not stand in for a commit.
_EXACTLY = ("--literal-pathspecs", "--no-replace-objects")


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    subject: str


@dataclass(frozen=True)
class Change:
    path: str
    old_mode: str
    mode: str
    old_blob: str
    blob: str


@dataclass(frozen=True)
class History:
    repository: Path

    def commits(self, revisions: str, first_parent: bool) -> list[Commit]:
        """Newest first."""
        options = ["--encoding=UTF-8", "--format=%P%x00%s", *(["--first-parent"] if first_parent else [])]
        listed = user_git(self.repository, *_EXACTLY, "rev-list", *options, "--end-of-options", revisions, "--")
        if not listed.ok:
            remedy = "The repository has no commit yet." if revisions == "HEAD" else "Give --rev a branch or a range."
            raise Refused(Finding("unknown_revision", f"git finds no commits at '{revisions}'. {remedy}"))
        lines = listed.output.decode(errors="replace").split("\n")[:-1]
        fields = (
            (header.split()[1], *line.split("\0", 1)) for header, line in zip(lines[::2], lines[1::2], strict=True)
        )
        return [Commit(commit_id, tuple(parents.split()), subject) for commit_id, parents, subject in fields]

    def is_shallow(self) -> bool:
        return user_git(self.repository, "rev-parse", "--is-shallow-repository").text == "true"

    def changes(self, commit: Commit) -> list[Change]:
        fields = self._diff(commit, ["-z", "--raw", "--no-renames", "--no-abbrev"]).names
        described = ((path, *raw[1:].split()) for raw, path in zip(fields[::2], fields[1::2], strict=True))
        return [Change(*fields[:-1]) for fields in described]

    def patch(self, commit: Commit, paths: Sequence[str]) -> bytes:
        return self._diff(commit, ["--patch", "--binary", "--find-renames", "--unified=3"], paths).output

    def messages(self, commit: Commit) -> list[str]:
        """Its own, then for a merge those of the commits that it brought in, oldest first."""
        span = ["--topo-order", f"{commit.parents[0]}..{commit.id}"] if commit.parents[1:] else ["-1", commit.id]
        listed = self._git("rev-list", "--encoding=UTF-8", "--format=%B%x00", *span, "--").output
        own, *merged = (each.strip().partition("\n")[2] for each in listed.decode(errors="replace").split("\0")[:-1])
        return [own, *reversed(merged)]

    def paths(self, revision: str) -> list[str]:
        return self._git("ls-tree", "-r", "-z", "--name-only", "--full-tree", revision).names

    def edits(self, changes: Sequence[Change]) -> list[Edit]:
        """Of the text files among them that the commit leaves."""
        left = [change for change in changes if change.mode != ABSENT]
        texts = self._texts({blob for change in left for blob in (change.old_blob, change.blob) if blob.strip("0")})
        return [Edit(each.path, texts.get(each.old_blob) or "", text) for each in left if (text := texts[each.blob])]

    def _texts(self, blobs: set[str]) -> dict[str, str | None]:
        asked = "".join(f"{blob}\n" for blob in blobs).encode()
        stream, texts = io.BytesIO(self._git("cat-file", "--batch", stdin=asked).output), {}
        for blob in blobs:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise _unreadable("a file's content is missing")
            content = stream.read(int(size) + 1)[:-1]
            texts[blob] = text_of(content) if len(content) <= _MOST_SOURCE_BYTES else None
        return texts

    def check_out(self, commit: Commit, paths: Sequence[str], folder: Path) -> None:
        """With the line ends that the commit's .gitattributes give, and none of this machine's settings or filters."""
        objects = os.path.abspath(self.repository / self._git("rev-parse", "--git-path", "objects").text)
        folder.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            plain_git(scratch, "init", "--bare", "--template=", f"--object-format={object_format(commit.id)}")
            places = {"GIT_DIR": scratch, "GIT_WORK_TREE": ".", "GIT_OBJECT_DIRECTORY": objects}
            names = b"".join(os.fsencode(path) + b"\0" for path in paths)
            for step in (("read-tree", commit.id), ("checkout-index", "-z", "--stdin")):
                if not (done := plain_git(folder, *step, stdin=names, **places)).ok:
                    raise _unreadable(done.error)

    def _diff(self, commit: Commit, options: Sequence[str], paths: Sequence[str] = ()) -> GitResult:
        return self._git("diff-tree", "-r", *options, commit.parents[0], commit.id, "--", *paths)

    def _git(self, *arguments: str, stdin: bytes = b"") -> GitResult:
        result = user_git(self.repository, *_EXACTLY, *arguments, stdin=stdin)
        if not result.ok:
            raise _unreadable(result.error)
        return result


def _unreadable(detail: str) -> Dropped:
    return Dropped("unreadable", "git cannot read it, as happens in a partial clone. Mine a full clone.", detail)
