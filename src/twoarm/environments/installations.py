"""What this machine's programs need from folders that a sandbox hides."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from twoarm.files import is_within

_PROGRAM_FOLDERS = {"bin", "sbin", "shims", "condabin"}
# These hold the user's own data or tokens beside their programs.
_SHARED_PREFIXES = {".local": ("lib",), ".cargo": ()}
_MOST_LINK_HOPS = 10


def needed(path: str, programs: Iterable[str], private: Collection[str], secret: Collection[str]) -> set[str]:
    """`private` folders, such as the home, may show a whole installation. `secret` ones hold answers, and show only
    what is plainly an installed environment."""
    hidden = {*private, *secret}
    folders = [os.path.normpath(folder) for folder in path.split(os.pathsep) if os.path.isabs(folder)]
    shown = {hop for program in programs if os.path.isfile(program) for hop in _hops(program)}
    folders += filter(_holds_programs, map(os.path.dirname, shown))
    searched = set()
    while folders:
        if (folder := folders.pop()) in searched or not os.path.isdir(folder):
            continue
        searched.add(folder)
        shown.add(folder)
        for target in _link_targets(folder):
            if is_within(target, hidden):
                shown.add(target)
                folders += filter(_holds_programs, [os.path.dirname(target)])
    whole = {part for each in shown for part in _installation(each, secret)}
    return {each for part in shown | whole for each in (part, os.path.realpath(part)) if each not in hidden}


def _holds_programs(folder: str) -> bool:
    return os.path.basename(folder) in _PROGRAM_FOLDERS


def _installation(path: str, secret: Collection[str]) -> list[str]:
    if "/node_modules/" in path:
        return [path[: path.index("/node_modules/")] + "/node_modules"]
    if not _holds_programs(path):
        return []
    prefix = os.path.dirname(path)
    if is_within(os.path.realpath(prefix), secret):
        return [prefix] if any(os.path.exists(f"{prefix}/{mark}") for mark in ("pyvenv.cfg", "conda-meta")) else []
    parts = _SHARED_PREFIXES.get(os.path.basename(prefix))
    return [prefix] if parts is None else [f"{prefix}/{part}" for part in parts]


def _link_targets(folder: str) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and "/" in os.readlink(entry.path):
                yield from _hops(entry.path)


def _hops(path: str) -> Iterator[str]:
    for _ in range(_MOST_LINK_HOPS):
        yield path
        if not os.path.islink(path):
            return
        path = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))


def libraries(programs: Iterable[str]) -> tuple[str | None, set[str]]:
    """The dynamic loader of these Linux programs, unless they are static, and the libraries that it loads."""
    if not (ldd := shutil.which("ldd") or shutil.which("ldd", path=os.defpath)):
        return None, set()
    listed = subprocess.run([ldd, *programs], capture_output=True, text=True, errors="replace").stdout
    loader = re.search(r"^\t(/\S+) (=> \S+ )?\(0x", listed, re.MULTILINE)
    return loader and loader[1], set(re.findall(r"^\t[^/\s]+ => (/.+) \(0x", listed, re.MULTILINE))
