"""The bubblewrap sandbox: the machine read-only, the study and the user's home hidden."""

import os
import pwd
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from twoarm.core.files import is_within
from twoarm.sandbox import host, installations
from twoarm.sandbox.base import (
    CERTIFICATES,
    HOME,
    TMP,
    WORK,
    Command,
    LaunchStatus,
    SandboxConfig,
    Unavailable,
    as_seen,
)
from twoarm.sandbox.host import HostInstance
from twoarm.sandbox.installations import Packages, installed_copies, package_folders
from twoarm.sandbox.network import Proxy, port_forwarder

_FORBIDDEN = re.compile("not permitted|permission|namespace", re.IGNORECASE)
_CONTAINER_MARKS = (".dockerenv", "run/.containerenv")
_IN_CONTAINER = (
    "This is a container, and those forbid the namespaces that it needs. Start the container with `--security-opt "
    "seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, or run twoarm "
    "outside it with `sandbox: docker`"
)
_SETTINGS = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor forbids user namespaces, as on Ubuntu from 24.04. Give bwrap an AppArmor profile with the rule "
        "`userns,`, or lift the ban for all programs: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "User namespaces are off: sudo sysctl kernel.unprivileged_userns_clone=1",
    ),
    ("user/max_user_namespaces", "0", "User namespaces are off: sudo sysctl user.max_user_namespaces=15000"),
)
_INSTALLERS = {"apt-get": "install", "dnf": "install", "zypper": "install", "pacman": "-S", "apk": "add"}
_BASE = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"),
)
_SEEN_TOP = "/tmp/job"
_TEMPORARY = ("/tmp", "/var/tmp")
# Through these sockets a program could ask a service outside the sandbox to act for it.
_SERVICES = ("/run/user", "/run/docker.sock", "/run/containerd", "/run/podman", "/run/dbus", "/run/systemd/private")


def why_absent() -> str:
    """That bubblewrap is missing, and how to get it on this machine."""
    if sys.platform != "linux":
        return "bubblewrap needs Linux. Run twoarm in a Linux VM"
    commands = (f": sudo {name} {verb} bubblewrap" for name, verb in _INSTALLERS.items() if shutil.which(name))
    return f"bubblewrap is not installed. Install the package `bubblewrap`{next(commands, '')}"


def why_refused(error: str, root: Path = Path("/")) -> str:
    """Sentences to follow bubblewrap's own words, if the cause can be seen."""
    if not _FORBIDDEN.search(error):
        return ""
    causes = [_IN_CONTAINER] if any((root / mark).exists() for mark in _CONTAINER_MARKS) else []
    for name, value, remedy in _SETTINGS:
        if (setting := root / "proc/sys" / name).exists() and setting.read_text().strip() == value:
            causes.append(remedy)
    return "".join(f". {cause}" for cause in causes)


class Bubblewrap:
    name, loopback = "bubblewrap", "127.0.0.1"
    limits_network = same_paths = True

    def __init__(self, config: SandboxConfig, scratch: str) -> None:
        if (program := shutil.which("bwrap")) is None:
            raise Unavailable(why_absent())
        self.scratch = scratch
        mounts, self.closing, self._visible = _mounts(config, scratch)
        self._hiding: dict[Packages, list[str]] = {}
        self.opening = [program, *_BASE, *mounts]
        try:
            tried = subprocess.run([*self.opening, *self.closing, "/bin/sh", "-c", ":"], capture_output=True, env={})
        except OSError as error:
            raise Unavailable(f"bubblewrap does not work here ({error.strerror})") from None
        if tried.returncode:
            message = tried.stderr.decode(errors="replace").strip()
            raise Unavailable(f"bubblewrap does not work here ({message}){why_refused(message)}")

    def instance(self, top: str, variables: Mapping[str, str], *_: object) -> "_Instance":
        return _Instance(self, top, variables)

    def close(self) -> None:
        pass

    @cached_property
    def _package_folders(self) -> set[str]:
        programs = [folder for folder in os.environ.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)]
        programs += [os.path.dirname(os.path.realpath(f"{folder}/python3")) for folder in programs]
        shown = (path for path, show in self._visible.items() if show)
        return package_folders({"/usr", sys.prefix, *map(os.path.dirname, programs), *shown})

    def hiding(self, project: Packages) -> list[str]:
        """The options that hide its installed copies, which may hold the fix. Another task may need them."""
        if project not in self._hiding:
            copies = _views(installed_copies(project, self._package_folders), self._visible)
            options = self._hiding[project] = []
            for path in sorted(path for path in copies if not is_within(path, copies - {path})):
                options += _hide(path)
                if os.path.isfile(version := f"{path}/_version.py"):
                    options += "--ro-bind", version, version
        return self._hiding[project]


class _Instance(HostInstance):
    def __init__(self, sandbox: Bubblewrap, top: str, variables: Mapping[str, str]) -> None:
        super().__init__(top, variables, _SEEN_TOP)
        self._sandbox, self._places = sandbox, {f"{top}/{name}": f"{_SEEN_TOP}/{name}" for name in (WORK, HOME, TMP)}

    def launch(self, command: Command) -> "_Launch":
        writable = self._places | {path: path for path in command.writable}
        readable, argv = [*command.readable], [as_seen(word, self._places) for word in command.argv]
        variables = {name: as_seen(value, self._places) for name, value in command.variables.items()}
        options = [word for path, seen in writable.items() for word in ("--bind", path, seen)]
        options += self._sandbox.hiding(command.project) if command.project else ()
        if proxy := command.proxy:
            proxy.receive_at(meeting := f"{self.top}/{uuid4().hex}")
            readable.append(folder := port_forwarder.folder_in(self._sandbox.scratch))
            options += ["--unshare-net", "--ro-bind", meeting, f"{_SEEN_TOP}/proxy"]
            opening = shlex.join(port_forwarder.argv(folder, f"{_SEEN_TOP}/proxy", proxy.ports))
            argv, variables = ["/bin/sh", "-c", f'{opening} && exec "$@"', "sh", *argv], variables | proxy.variables
        options += [word for path in readable for word in ("--ro-bind", path, path)]
        return _Launch(
            [*self._sandbox.opening, *options, *self._sandbox.closing, "--chdir", self.work], argv, variables, proxy
        )


class _Launch:
    dies_with_parent = True

    def __init__(
        self, bwrap: Sequence[str], argv: Sequence[str], variables: Mapping[str, str], proxy: Proxy | None
    ) -> None:
        self._proxy = proxy
        self._status, writer = os.pipe()
        self.argv: Sequence[str] = [*bwrap, "--json-status-fd", str(writer), "--", *argv]
        self.variables = variables
        self.descriptors: Sequence[int] = [writer]

    def interrupt(self, leader: int) -> None:
        host.interrupt_group(leader, spare_leader=True)

    def end(self, leader: int | None, code: int | None) -> LaunchStatus:
        if leader:
            host.reap_all(leader)
        os.close(self.descriptors[0])
        with open(self._status, "rb") as status:
            # Bubblewrap reports an exit code only for a program that it did start.
            started = b"exit-code" in status.read() and (self._proxy is None or self._proxy.has_forwarder)
        return LaunchStatus.RAN if started else LaunchStatus.NEVER_BEGAN


def _existing(paths: Iterable[str]) -> set[str]:
    return {os.path.realpath(path) for path in paths if os.path.isabs(path) and os.path.exists(path)} - {"/"}


def _homes() -> list[str]:
    homes = [os.environ.get("HOME", "")]
    with suppress(KeyError):
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    # A service account's home may be a system folder, such as /usr/sbin.
    return [home for home in homes if not home.startswith(("/usr", "/bin", "/sbin"))]


def _mounts(config: SandboxConfig, scratch: str) -> tuple[list[str], list[str], dict[str, bool]]:
    """The options that open and close the command line, and whether each mount shows or hides its path.

    Outer folders come first, so that the innermost rule about a path is the one that holds.
    """
    # Each mount that is made read-only slows every command, and what is written in these goes with the sandbox.
    writable = _existing([*_TEMPORARY, *_SERVICES])
    secret = _existing([*config.hidden, scratch]) - writable - _existing(_homes())
    private = _existing([*_homes(), os.path.dirname(scratch)]) | writable
    needed = installations.needed(os.environ.get("PATH", os.defpath), config.programs, private, secret)
    certificates = (os.environ.get(name, "") for name in CERTIFICATES)
    exposed = [*map(os.path.expanduser, config.expose), *certificates, "/etc/resolv.conf"]
    shown = {path for path in (*needed, *exposed) if os.path.isabs(path) and os.path.exists(path)} | _existing(exposed)
    visible = {"/": True}
    mounts: list[str] = []
    closing: list[str] = []
    for path, show in sorted((dict.fromkeys(secret | private, False) | dict.fromkeys(shown, True)).items()):
        if _is_visible(path, visible) == show:
            continue
        visible[path] = show
        mounts += ("--ro-bind", path, path) if show else _hide(path)
        if not show and os.path.isdir(path) and path not in writable:
            closing += "--remount-ro", path
    return mounts, closing, visible


def _hide(path: str) -> tuple[str, ...]:
    return ("--tmpfs", path) if os.path.isdir(path) else ("--ro-bind", os.devnull, path)


def _is_visible(path: str, visible: Mapping[str, bool]) -> bool:
    while path not in visible:
        path = os.path.dirname(path)
    return visible[path]


def _views(paths: Iterable[str], visible: Mapping[str, bool]) -> set[str]:
    """Where the sandbox shows these real paths. A folder that was reached through a link is mounted twice."""
    mounted = {path: os.path.realpath(path) for path, show in visible.items() if show}
    views = {
        top + path.removeprefix(real) for path in paths for top, real in mounted.items() if is_within(path, [real])
    }
    return {path for path in views if _is_visible(path, visible)}
