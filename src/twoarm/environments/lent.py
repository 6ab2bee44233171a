"""An agent's program, lent to a container by this machine."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass

from twoarm.environments.installations import libraries

# Where a container sees this machine's files, so that they hide none of the image's.
HOST = "/.twoarm/host"
ON_PATH = "/.twoarm/bin"


@dataclass(frozen=True)
class Lent:
    """`script` starts it, given its `files` under HOST. `libraries` are for an image that lacks them."""

    name: str
    script: str
    files: frozenset[str]
    libraries: frozenset[str]

    @property
    def place(self) -> str:
        return os.path.join(ON_PATH, self.name)


def lend(name: str, script: str) -> Lent | None:
    """Writes the `script`. Node.js is not put on the image's PATH, where the task may have another."""
    if sys.platform != "linux" or ("/" in name and not os.path.isabs(name)) or not (found := shutil.which(name)):
        return None
    argv = [os.path.realpath(found)]
    with open(argv[0], "rb") as file:
        first = file.readline(200).split()
    if first and first[0].startswith(b"#!") and any(word.endswith(b"node") for word in first):
        if not (node := shutil.which("node")):
            return None
        argv.insert(0, os.path.realpath(node))
    with open(script, "w", encoding="utf-8") as file:
        file.write(f'#!/bin/sh\nexec {shlex.join(HOST + path for path in argv)} "$@"\n')
    os.chmod(script, 0o755)
    files = ("".join(path.partition("/node_modules/")[:2]).rstrip("/") for path in argv)
    loader, needed = libraries(argv[:1])
    return Lent(name, script, frozenset(files), frozenset(filter(None, [loader, *needed])))
