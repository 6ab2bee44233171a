"""A workspace's git repository: one commit that is the same whoever makes it, and whenever."""

import os
import posixpath
import re
import shlex
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from twoarm.core import trees
from twoarm.core.files import read_small
from twoarm.core.git import GitResult, plain_git
from twoarm.job.spec import GitTree, Void

# Where the private copy keeps the trees of git fixtures.
FIXTURE_TREES = "git"
_CONFIG = b"[core]\n\tfilemode = true\n[user]\n\tname = agent\n\temail = agent@localhost\n[gc]\n\tauto = 0\n"
_DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z")
_OWN_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.logAllRefUpdates=false",
    "maintenance.auto=false",
    # Every blob then goes into one pack, which is far quicker to copy than a file for each.
    "core.bigFileThreshold=1",
    "core.compression=1",
    "core.fsync=none",
)
_WORD = re.compile(r"""[^\s;&|()<>'"`=:,]+""")
_HERE = re.compile(r"\A\$(?:PWD|\{PWD\})/")
# The files that these programs run without being told to.
_IMPLIED = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile"), "nox": ("noxfile.py",)}


def initialise(git_folder: str, object_format: str = "sha1", *, verbatim: bool = True) -> None:
    """By hand: `git init` costs a process, and brings the machine's templates and default branch.

    Unless `verbatim`, .gitattributes converts line endings and encodings, as in any checkout. No filter ever runs.
    """
    for folder in ("objects", "refs", "info"):
        os.makedirs(f"{git_folder}/{folder}")
    extension = b"[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
    Path(git_folder, "config").write_bytes(extension if object_format == "sha256" else _CONFIG)
    Path(git_folder, "HEAD").write_bytes(b"ref: refs/heads/main\n")
    Path(git_folder, "info/attributes").write_bytes(
        b"* -filter%s\n" % (b" -text -ident -working-tree-encoding" * verbatim)
    )


def object_format(object_id: str) -> str:
    return "sha256" if len(object_id) == 64 else "sha1"


def _git(workspace: str, *arguments: str, **variables: str) -> GitResult:
    settings = (word for setting in _OWN_SETTINGS for word in ("-c", setting))
    ceiling = os.path.dirname(workspace)
    return plain_git(workspace, *settings, *arguments, stdin=b"", GIT_CEILING_DIRECTORIES=ceiling, **variables)


def _must(result: GitResult, what: str) -> GitResult:
    if not result.ok:
        raise Void("setup_failed", f"git could not {what}", result.error)
    return result


def extract(inputs: str, source: GitTree, workspace: str) -> None:
    for path, tree_id in ((".", source.id), *source.submodules):
        os.makedirs(folder := os.path.normpath(f"{workspace}/{path}"), exist_ok=True)
        git_folder, index = f"{inputs}/{FIXTURE_TREES}/{object_format(tree_id)}", f"{workspace}.index"
        arguments = (f"--git-dir={git_folder}", "--work-tree=.", "read-tree", "--reset", "-u", tree_id)
        _must(_git(folder, *arguments, GIT_INDEX_FILE=index), "check out the fixture")
        os.unlink(index)
    for name in source.withheld:
        if os.path.realpath(folder := os.path.dirname(f"{workspace}/{name}")) == folder:
            trees.remove(f"{workspace}/{name}")


def apply_patch(workspace: str, patch: str) -> GitResult:
    return _git(workspace, "apply", "--whitespace=nowarn", patch)


def track_all(workspace: str) -> None:
    """The fixture's files belong in the commit even if its .gitignore covers them. No content is stored yet."""
    _git(workspace, "add", "--all", "--force", "--intent-to-add", "--ignore-errors")


def commit(workspace: str, *, with_ignored: bool) -> None:
    _git(workspace, "add", "--all", "--ignore-errors", *["--force"] * with_ignored)
    _must(_git(workspace, "commit", "--quiet", "--allow-empty", "-m", "Start", **_DATES), "commit the workspace")
    os.unlink(f"{workspace}/.git/COMMIT_EDITMSG")


def tracked(workspace: str) -> set[str]:
    return set(_must(_git(workspace, "ls-files", "-z"), "list the workspace").names)


def disarm(workspace: str) -> None:
    """Drop the agent's git settings and hooks, so that a gate that calls git does not run them."""
    git_folder = f"{workspace}/.git"
    status = trees.status_of(git_folder)
    if status is None or not stat.S_ISDIR(status.st_mode):
        trees.remove(git_folder)
        return
    trees.ensure_folder(git_folder)
    for name in ("hooks", "commondir"):
        trees.remove(f"{git_folder}/{name}")
    if read_small(f"{git_folder}/config", len(_CONFIG)) != _CONFIG:
        Path(trees.clear_way(git_folder, "config")).write_bytes(_CONFIG)


@lru_cache(maxsize=4096)
def named_in(command: str) -> set[str]:
    """Every path that the command's words could mean, from the workspace's top or from a folder that it enters."""
    words = _WORD.findall(command)
    folders = {"."}
    for before, word in pairwise(words):
        if before in ("cd", "-C"):
            folders |= {posixpath.join(folder, word) for folder in sorted(folders)[:20]}
    modules = [word.replace(".", "/") for before, word in pairwise(words) if before == "-m"]
    names = {*words, *(f"{module}{end}" for module in modules for end in (".py", "/__main__.py"))}
    names.update(name for word in words for name in _IMPLIED.get(word, ()))
    with suppress(ValueError):
        names.update(word.rstrip(";") for word in shlex.split(command))
    return {posixpath.normpath(posixpath.join(folder, _HERE.sub("", name))) for folder in folders for name in names}


def changed_by(patches: Iterable[str]) -> set[str]:
    return {name for patch in patches for name in _changed_by(patch)}


@lru_cache(maxsize=4096)
def _changed_by(patch: str) -> list[str]:
    """Patches are in the private copy, which never changes."""
    return [entry.split("\t", 2)[-1] for entry in plain_git(os.sep, "apply", "--numstat", "-z", patch).names]
