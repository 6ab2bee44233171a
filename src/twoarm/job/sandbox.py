"""The bubblewrap sandbox: the machine read-only, the study and the user's home hidden, the network as it is."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from twoarm.job import installations
from twoarm.job.environment import CERTIFICATES
from twoarm.job.spec import Walls

_BASE = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"),
)
_TEMPORARY = ("/tmp", "/var/tmp")
# Through these sockets a program could ask a service outside the sandbox to act for it.
_SERVICES = ("/run/user", "/run/docker.sock", "/run/containerd", "/run/podman", "/run/dbus", "/run/systemd/private")


@dataclass(frozen=True)
class Sandbox:
    """With no `argv` there is no sandbox; `fault` then says why, unless none was wanted."""

    argv: Sequence[str] = ()
    closing: Sequence[str] = ()
    fault: str | None = None

    @property
    def name(self) -> str:
        return "bubblewrap" if self.argv else "none"

    def around(self, writable: Iterable[str], readable: Iterable[str], folder: str) -> list[str]:
        if not self.argv:
            return []
        binds = [word for path in writable for word in ("--bind", path, path)]
        binds += [word for path in readable for word in ("--ro-bind", path, path)]
        return [*self.argv, *binds, *self.closing, "--chdir", folder]


def sandbox_for(walls: Walls, scratch: str) -> Sandbox:
    if walls.wanted == "none":
        return Sandbox()
    if (program := shutil.which("bwrap")) is None:
        return Sandbox(fault="bubblewrap is not installed (it needs Linux; the package is `bubblewrap`)")
    mounts, closing = _mounts(walls, scratch)
    sandbox = Sandbox((program, *_BASE, *mounts), closing)
    try:
        tried = subprocess.run([*sandbox.around((), (), "/"), "/bin/sh", "-c", ":"], capture_output=True, env={})
    except OSError as error:
        return Sandbox(fault=f"bubblewrap does not work here ({error.strerror})")
    said = tried.stderr.decode(errors="replace").strip()
    return Sandbox(fault=f"bubblewrap does not work here ({said})") if tried.returncode else sandbox


def _existing(paths: Iterable[str]) -> set[str]:
    return {os.path.realpath(path) for path in paths if os.path.isabs(path) and os.path.exists(path)} - {"/"}


def _homes() -> list[str]:
    homes = [os.environ.get("HOME", "")]
    with suppress(KeyError):
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    # A service account's home may be a system folder, such as /usr/sbin.
    return [home for home in homes if not home.startswith(("/usr", "/bin", "/sbin"))]


def _mounts(walls: Walls, scratch: str) -> tuple[list[str], list[str]]:
    """Outer folders first, so that the innermost rule about a path is the one that holds."""
    writable = _existing(_TEMPORARY)
    secret = _existing([*walls.hidden, scratch]) - writable - _existing(_homes())
    private = _existing([*_homes(), *_SERVICES, os.path.dirname(scratch)]) | writable
    needed = installations.needed(os.environ.get("PATH", os.defpath), walls.programs, private, secret)
    certificates = (os.environ.get(name, "") for name in CERTIFICATES)
    exposed = [*map(os.path.expanduser, walls.expose), *certificates, "/etc/resolv.conf"]
    shown = {path for path in (*needed, *exposed) if os.path.isabs(path) and os.path.exists(path)} | _existing(exposed)
    visible = {"/": True}
    mounts: list[str] = []
    closing: list[str] = []
    for path, show in sorted((dict.fromkeys(secret | private, False) | dict.fromkeys(shown, True)).items()):
        above = path
        while above not in visible:
            above = os.path.dirname(above)
        if visible[above] == show:
            continue
        visible[path] = show
        if show:
            mounts += "--ro-bind", path, path
        elif os.path.isdir(path):
            mounts += "--tmpfs", path
            closing += () if path in writable else ("--remount-ro", path)
        else:
            mounts += "--ro-bind", os.devnull, path
    return mounts, closing
