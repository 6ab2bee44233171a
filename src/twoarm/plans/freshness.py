"""The `inputs_digest` of `economics-run/v1`: whether records still describe the files that they were made from."""

import hashlib
import os
import posixpath
from collections.abc import Iterable

from twoarm.git import user_git
from twoarm.plans.inputs import files_under
from twoarm.study.location import Location


def freshness_digest(location: Location, names: Iterable[str]) -> str:
    files = {
        posixpath.normpath(f"{name}/{within}"): path
        for name in names
        for path, within in files_under(location, name)
        if os.path.isfile(path)
    }
    if files and (location.root / ".git").exists() and (listed := user_git(location.root, "ls-files", "-z")).ok:
        files = {name: files[name] for name in listed.names if name in files}
    whole = hashlib.sha256()
    for name in sorted(files, key=os.fsencode):
        with open(files[name], "rb") as file:
            whole.update(b"%b\0%b\n" % (os.fsencode(name), hashlib.file_digest(file, "sha256").hexdigest().encode()))
    return whole.hexdigest()
