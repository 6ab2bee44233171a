"""Walking, copying and removing trees that an agent may have left in any state. No link there is followed."""

import errno
import os
import posixpath
import shutil
import stat
import subprocess
from collections.abc import Callable, Container, Iterable, Iterator
from functools import lru_cache

from pathspec import GitIgnoreSpec

Matcher = Callable[[str], bool]
_BLOCK = 1 << 17
# A stored file may have this after its name, so that the test runners of a repository around the study pass over it.
STORED_SUFFIX = ".twoarm"


@lru_cache(maxsize=64)
def matcher(globs: tuple[str, ...]) -> Matcher:
    """Globs start at the workspace's top; one that names a folder takes all that it holds."""
    anchored = (posixpath.normpath(f"/{glob}") for glob in globs)
    return GitIgnoreSpec.from_lines("/**" if glob == "/" else glob for glob in anchored).match_file


def walk(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """All but folders and the top's `.git`. Folders that were locked are unlocked on the way."""
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(f"{top}/{folder}") as entries:
                for entry in entries:
                    name = folder + entry.name
                    if name == ".git":
                        continue
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        _unlock(entry.path, status)
                        folders.append(f"{name}/")
                    else:
                        yield name, status
        except OSError as error:
            # What lies deeper than a path can name is out of any test's reach too.
            if error.errno != errno.ENAMETOOLONG:
                raise


def real_name(top: str, name: str) -> str | None:
    """Where a path of a tree leads by its links. None if that is outside the tree, or in its `.git`."""
    real = os.path.relpath(os.path.realpath(f"{top}/{name}"), os.path.realpath(top))
    return None if real.partition("/")[0] in ("..", ".git") else real


class FolderLinks:
    """The links among `names` that give a folder of a tree a second name. Only for trees that no agent has had."""

    def __init__(self, top: str, names: Iterable[str]) -> None:
        links = (name for name in names if os.path.islink(f"{top}/{name}") and os.path.isdir(f"{top}/{name}"))
        self._targets = {link: f"{real}/".removeprefix("./") for link in links if (real := real_name(top, link))}

    def names_of(self, name: str) -> list[str]:
        """A file's own path, and those that lead to it through a link."""
        linked = self._targets.items()
        return [name, *(f"{link}/{name.removeprefix(real)}" for link, real in linked if name.startswith(real))]


def _unlock(folder: str, status: os.stat_result) -> None:
    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(folder, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def ensure_folder(path: str) -> None:
    """Whatever else stands there is removed."""
    status = status_of(path)
    if status and stat.S_ISDIR(status.st_mode):
        _unlock(path, status)
        return
    if status:
        os.unlink(path)
    os.mkdir(path)


def clear_way(top: str, name: str) -> str:
    """The path of `name`, with real folders above it and nothing at it."""
    *folders, last = name.split("/")
    for folder in folders:
        top = f"{top}/{folder}"
        ensure_folder(top)
    remove(f"{top}/{last}")
    return f"{top}/{last}"


def copy_file(source: str, target: str) -> None:
    """Copy a file or link to a `target` that does not exist. Pipes and their like are passed over."""
    mode = os.lstat(source).st_mode
    if stat.S_ISLNK(mode):
        os.symlink(os.readlink(source), target)
    elif stat.S_ISREG(mode):
        # Bare descriptors: file objects and shutil's checks would double the cost of a small file.
        reader = os.open(source, os.O_RDONLY)
        try:
            writer = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if mode & stat.S_IXUSR else 0o644)
            try:
                while block := os.read(reader, _BLOCK):
                    while block:
                        block = block[os.write(writer, block) :]
            finally:
                os.close(writer)
        finally:
            os.close(reader)


def copy_tree(source: str, target: str) -> None:
    os.mkdir(target)
    folders = [""]
    while folders:
        folder = folders.pop()
        with os.scandir(f"{source}/{folder}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    os.mkdir(f"{target}/{folder}{entry.name}")
                    folders.append(f"{folder}{entry.name}/")
                else:
                    copy_file(entry.path, f"{target}/{folder}{entry.name}")


def clone(source: str, target: str) -> None:
    """Into a folder that is empty or absent, with the times, modes and hard links that build tools go by."""
    ensure_folder(target)
    if os.listdir(source):
        done = subprocess.run(["cp", "-a", f"{source}/.", target], capture_output=True, env={"PATH": os.defpath})
        if done.returncode:
            number = errno.ENOSPC if b"No space" in done.stderr else errno.EIO
            raise OSError(number, os.strerror(number), done.stderr.decode(errors="replace")[:1000])


def move_under(source: str, top: str) -> None:
    """Move a folder's contents into a tree, wherever that has nothing."""
    for entry in list(os.scandir(source)):
        if (status := status_of(target := f"{top}/{entry.name}")) is None:
            os.rename(entry.path, target)
        elif stat.S_ISDIR(status.st_mode) and entry.is_dir(follow_symlinks=False):
            move_under(entry.path, target)


def empty(folder: str) -> None:
    for name in os.listdir(folder):
        remove(f"{folder}/{name}")


def copy_some(source: str, target: str, names: Iterable[str]) -> None:
    os.mkdir(target)
    for name in names:
        os.makedirs(posixpath.dirname(f"{target}/{name}"), exist_ok=True)
        copy_file(f"{source}/{name}", f"{target}/{name}")


def overlay(
    source: str, top: str, into: str = ".", only: Container[str] | None = None, *, through_links: bool = False
) -> list[str]:
    """Lay a folder's files, or one file, into a tree, in place of whatever is at their paths. Returns those paths.

    With `only`, a file is left out unless the path that it would get is among them. With `through_links`, a link to
    a folder within the tree is followed, and not replaced: that is only for trees that no agent has had.
    """
    if os.path.isdir(source):
        names = [name for name, _ in walk(source)]
    else:
        source, name = posixpath.split(source)
        names = [name]
    laid = []
    for name in names:
        path = posixpath.normpath(f"{into}/{name.removesuffix(STORED_SUFFIX)}")
        if only is None or path in only:
            folder, last = posixpath.split(path)
            real = posixpath.normpath(f"{real_name(top, folder) or folder}/{last}") if through_links else path
            copy_file(f"{source}/{name}", clear_way(top, real))
            laid.append(path)
    return laid


def remove(path: str) -> None:
    if (status := status_of(path)) is None:
        return
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(path)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # These two cope with locked folders and with any depth.
        for argv in (["chmod", "-R", "u+rwx", path], ["rm", "-rf", path]):
            subprocess.run(argv, stderr=subprocess.DEVNULL, env={"PATH": os.defpath})
