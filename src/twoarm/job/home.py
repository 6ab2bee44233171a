"""What a fresh HOME is given of the user's own, so that tools which look there find their installations."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from twoarm.files import is_within

_USER_PROGRAMS = ".local/bin"
_USER_PACKAGES = (".local/lib/python*/site-packages", "Library/Python/*/lib/python/site-packages")


class UsersHome:
    """Paths that `expose` writes with `~/` appear at their places. So do the packages of `pip install --user`, if
    their programs are on PATH."""

    def __init__(self, expose: Iterable[str], path: str) -> None:
        self._real = os.path.expanduser("~")
        names = (os.path.normpath(each[2:]) for each in expose if each.startswith("~/"))
        self._exposed = sorted(name for name in names if not name.startswith(("/", "../")) and name not in (".", ".."))
        self._folders = [os.path.normpath(folder) for folder in path.split(os.pathsep)]
        packages = (name for pattern in _USER_PACKAGES for name in glob.glob(pattern, root_dir=self._real))
        self._packages = [name for name in packages if self._is_shown(name)]

    def _is_shown(self, packages: str) -> bool:
        return f"{self._real}/{packages.partition('/lib/')[0]}/bin" in self._folders or is_within(
            packages, self._exposed
        )

    def furnish(self, home: str) -> None:
        for name in self._packages:
            # Unlike a link, this leaves the job room for packages of its own.
            os.makedirs(f"{home}/{name}", exist_ok=True)
            line = f"import site; site.addsitedir({f'{self._real}/{name}'!a})\n"
            Path(home, name, "_users_packages.pth").write_text(line, encoding="ascii")
        for name in self._exposed:
            if os.path.realpath(above := os.path.dirname(f"{home}/{name}")) == above:
                os.makedirs(above, exist_ok=True)
                self._link(home, name, opened=True)

    def _link(self, home: str, name: str, *, opened: bool = False) -> None:
        """An `opened` folder's entries are linked one by one, so that a tool can put its locks beside them."""
        source, target = f"{self._real}/{name}", f"{home}/{name}"
        if name in self._packages or os.path.islink(target) or not os.access(source, os.R_OK):
            return
        if os.path.isdir(source) and (opened or os.path.isdir(target)):
            os.makedirs(target, exist_ok=True)
            for entry in os.listdir(source):
                self._link(home, f"{name}/{entry}")
        elif not os.path.exists(target):
            os.symlink(source, target)

    def path_with(self, home: str, path: str) -> str:
        """What a job installs for its user is found where the user's own installations are."""
        if f"{self._real}/{_USER_PROGRAMS}" not in self._folders:
            return path
        folders = path.split(os.pathsep)
        folders.insert(self._folders.index(f"{self._real}/{_USER_PROGRAMS}"), f"{home}/{_USER_PROGRAMS}")
        return os.pathsep.join(folders)
