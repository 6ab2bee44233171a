"""Which files a command names, and which a patch changes."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from twoarm.git import plain_git

_WORD = re.compile(r"""[^\s;&|()<>'"`=:,]+""")
_HERE = re.compile(r"\A\$(?:PWD|\{PWD\})/")
# The files that these programs run without being told to.
_IMPLIED = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile"), "nox": ("noxfile.py",)}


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
