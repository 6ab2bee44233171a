"""Reading commits, and the dependencies that they add. Only git's object store is read."""

import io
import json
import os
import posixpath
import re
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from twoarm.authoring.mining.request import Dropped
from twoarm.authoring.mining.source_code import Edit
from twoarm.authoring.test_commands import Tree
from twoarm.core.errors import Finding, Refused
from twoarm.core.files import text_of
from twoarm.core.git import GitResult, plain_git, user_git
from twoarm.job.repository import object_format

ABSENT, SUBMODULE = "000000", "160000"
# Larger files are generated or data, and take long to read as source.
_MAX_SOURCE_BYTES = 500_000
# A path in a commit is a name, never a pattern; and a replacement ref must not stand in for a commit.
_EXACTLY = ("--literal-pathspecs", "--no-replace-objects")
_LISTS = re.compile(r"(.*/)?([^/]*requirements[^/]*\.(txt|in)|requirements/[^/]+\.(txt|in)|go\.mod|Gemfile)")
_TABLES = {"package.json": json.loads, "pyproject.toml": tomllib.loads, "Cargo.toml": tomllib.loads}
_LOCKS = re.compile(r"(.*/)?([^/]*\.lock|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum)")
_DECLARES = re.compile(r"(.*dependencies|dependency-groups)", re.IGNORECASE)
_LISTED = re.compile(
    r"""(?m)^\s*(?:require +|gem +["'])?(?!(?:module|go|toolchain|source|require) )(\w[\w./@-]*)(.*)"""
)


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    subject: str


@dataclass(frozen=True)
class FileChange:
    path: str
    old_mode: str
    mode: str
    old_blob: str
    blob: str


@dataclass(frozen=True)
class History:
    repository: Path

    def commits(self, revisions: str, first_parent: bool) -> list[Commit]:
        """The commits of a revision or a range, newest first."""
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

    def changes(self, commit: Commit) -> list[FileChange]:
        fields = self._diff(commit, ["-z", "--raw", "--no-renames", "--no-abbrev"]).names
        described = ((path, *raw[1:].split()) for raw, path in zip(fields[::2], fields[1::2], strict=True))
        return [FileChange(*fields[:-1]) for fields in described]

    def patch(self, commit: Commit, paths: Sequence[str]) -> bytes:
        return self._diff(commit, ["--patch", "--binary", "--find-renames", "--unified=3"], paths).output

    def messages(self, commit: Commit) -> list[str]:
        """A commit's message, then for a merge those of the commits that it brought in, oldest first."""
        span = ["--topo-order", f"{commit.parents[0]}..{commit.id}"] if commit.parents[1:] else ["-1", commit.id]
        listed = self._git("rev-list", "--encoding=UTF-8", "--format=%B%x00", *span, "--").output
        own, *merged = (each.strip().partition("\n")[2] for each in listed.decode(errors="replace").split("\0")[:-1])
        return [own, *reversed(merged)]

    def tree(self, revision: str) -> Tree:
        paths = self._git("ls-tree", "-r", "-z", "--name-only", "--full-tree", revision).names
        return Tree(paths, lambda path: text_of(self._git("cat-file", "blob", f"{revision}:{path}").output) or "")

    def edits(self, changes: Sequence[FileChange]) -> list[Edit]:
        """The edits to the text files among these that the commit leaves."""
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
            texts[blob] = text_of(content) if len(content) <= _MAX_SOURCE_BYTES else None
        return texts

    def check_out(self, commit: Commit, paths: Sequence[str], folder: Path) -> None:
        """Write some files of a commit, with the line ends of its .gitattributes and no setting of this machine."""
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


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _TABLES or bool(_LISTS.fullmatch(path))


def is_lock(path: str) -> bool:
    return bool(_LOCKS.fullmatch(path))


def added_by(manifests: Sequence[Edit]) -> dict[str, list[str]]:
    """The dependencies that are new or have another version, by manifest."""
    added = {
        edit.path: _declared(edit.path, edit.after.text) - _declared(edit.path, edit.before.text) for edit in manifests
    }
    return {path: sorted({name for name, _ in new}) for path, new in added.items() if new}


def _declared(path: str, text: str) -> set[tuple[str, str]]:
    """Names, each with all else that is said of it."""
    if not (parse := _TABLES.get(posixpath.basename(path))):
        return set(_LISTED.findall(text))
    try:
        return set(_within(parse(text), "", declaring=False))
    except (ValueError, RecursionError):
        return set()


def _within(value: object, key: str, *, declaring: bool) -> Iterator[tuple[str, str]]:
    if declaring and isinstance(value, list):
        yield from _LISTED.findall("\n".join(item for item in value if isinstance(item, str)))
    elif declaring and not _DECLARES.fullmatch(key):
        yield key, repr(value)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _within(inner, name, declaring=declaring or bool(_DECLARES.fullmatch(name)))
