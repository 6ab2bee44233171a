"""The bubblewrap sandbox: the machine read-only, the study and the user's home hidden, the network as it is."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress

from twoarm.environments import installations, processes
from twoarm.environments.protocol import CERTIFICATES, Unavailable, Walls

_BASE = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"),
)
_TEMPORARY = ("/tmp", "/var/tmp")
# Through these sockets a program could ask a service outside the sandbox to act for it.
_SERVICES = ("/run/user", "/run/docker.sock", "/run/containerd", "/run/podman", "/run/dbus", "/run/systemd/private")


class Bubblewrap:
    name = "bubblewrap"
    argv = True

    def __init__(self, walls: Walls, scratch: str) -> None:
        if (program := shutil.which("bwrap")) is None:
            raise Unavailable("bubblewrap is not installed (it needs Linux; the package is `bubblewrap`)")
        mounts, self._closing = _mounts(walls, scratch)
        self._opening = [program, *_BASE, *mounts]
        try:
            tried = subprocess.run([*self._opening, *self._closing, "/bin/sh", "-c", ":"], capture_output=True, env={})
        except OSError as error:
            raise Unavailable(f"bubblewrap does not work here ({error.strerror})") from None
        if tried.returncode:
            raise Unavailable(f"bubblewrap does not work here ({tried.stderr.decode(errors='replace').strip()})")

    def launch(self, folder: str, writable: Sequence[str], readable: Sequence[str]) -> "_Launch":
        binds = [word for path in writable for word in ("--bind", path, path)]
        binds += [word for path in readable for word in ("--ro-bind", path, path)]
        return _Launch([*self._opening, *binds, *self._closing, "--chdir", folder])


class _Launch:
    def __init__(self, argv: Sequence[str]) -> None:
        self._status, writer = os.pipe()
        self.prefix: Sequence[str] = [*argv, "--json-status-fd", str(writer), "--"]
        self.descriptors: Sequence[int] = [writer]

    def interrupt(self, leader: int) -> None:
        processes.interrupt_group(leader, spare_leader=True)

    def close(self) -> bool:
        """Bubblewrap reports an exit code only for a program that it did start."""
        os.close(self.descriptors[0])
        with open(self._status, "rb") as status:
            return b"exit-code" in status.read()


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
