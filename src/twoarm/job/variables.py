"""What a job is given of the user's machine: variables, secrets to mask, and links in a fresh HOME."""

import glob
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from twoarm.core.files import is_within
from twoarm.harnesses.protocol import PROVIDERS, Route
from twoarm.harnesses.registry import HARNESSES
from twoarm.sandbox.base import CERTIFICATES
from twoarm.study.arms import Arm

_ALLOWED = re.compile(rf"PATH|LANG|LANGUAGE|LC_\w+|TZ|(?i:(https?|all|no)_proxy)|{'|'.join(CERTIFICATES)}")
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
# Masking a value such as `1` or `true` would wreck a transcript and hide nothing.
SHORTEST_SECRET = 6
MASK = b"[masked]"
_USER_PROGRAMS = ".local/bin"
_USER_PACKAGES = (".local/lib/python*/site-packages", "Library/Python/*/lib/python/site-packages")


def allowed() -> dict[str, str]:
    """What every command of a job gets."""
    return {"PATH": os.defpath} | {name: value for name, value in os.environ.items() if _ALLOWED.fullmatch(name)}


def inherited(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def credentials_of(arm: Arm) -> Sequence[str]:
    return PROVIDERS[arm.gateway].key_variables if arm.gateway else HARNESSES[arm.harness].credentials


def session_variables(arm: Arm, pass_env: Sequence[str]) -> dict[str, str]:
    """What is meant for sessions and not for gates, the real keys included."""
    settings = PROVIDERS[arm.gateway].url_variables if arm.gateway else HARNESSES[arm.harness].settings
    return inherited((*credentials_of(arm), *settings, *pass_env)) | dict(arm.treatment.env)


def route_of(arm: Arm, pass_env: Sequence[str]) -> Route | None:
    return HARNESSES[arm.harness].route(arm.agent(), session_variables(arm, pass_env))


def routed_variables(arm: Arm, pass_env: Sequence[str]) -> dict[str, str]:
    """The session's variables, less the credentials that its gateway would not replace and that nobody asked for."""
    route = route_of(arm, pass_env)
    unused = {*credentials_of(arm)} - {*route.key_variables, route.headers_variable, *pass_env} if route else set()
    return {name: value for name, value in session_variables(arm, pass_env).items() if name not in unused}


class Secrets:
    """Values to mask, in each of the forms in which a program may print them."""

    def __init__(self, values: Iterable[str] = (), urls: Iterable[str] = ()) -> None:
        whole = [*values]
        parts = [password for url in (*urls, *whole) for password in _URL_PASSWORD.findall(url)]
        parts += [line.strip() for value in whole for line in value.splitlines()]
        forms = {
            os.fsencode(form)
            for value in (*whole, *parts)
            if len(value) >= SHORTEST_SECRET
            for form in (value, json.dumps(value)[1:-1], quote(os.fsencode(value), safe=""))
        }
        self._forms = sorted(forms, key=len, reverse=True)
        self.longest = max(map(len, forms), default=0)

    def mask(self, content: bytes) -> bytes:
        for form in self._forms:
            content = content.replace(form, MASK)
        return content

    def mask_text(self, text: str) -> str:
        """Mask a text, which also makes a file name that is not UTF-8 fit for JSON."""
        return self.mask(text.encode(errors="replace")).decode(errors="replace")


class UsersHome:
    """What a job's HOME shows of the user's: `expose`'s `~/` paths, and user packages whose programs are on PATH."""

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
        """Link a path. An `opened` folder's entries are linked singly, so that a tool can put its locks beside them."""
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
        """PATH, with what a job installs for its user in the place of the user's own installations."""
        if f"{self._real}/{_USER_PROGRAMS}" not in self._folders:
            return path
        folders = path.split(os.pathsep)
        folders.insert(self._folders.index(f"{self._real}/{_USER_PROGRAMS}"), f"{home}/{_USER_PROGRAMS}")
        return os.pathsep.join(folders)
