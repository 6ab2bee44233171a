"""No sandbox: commands run on the machine as it is, and nothing that they start lives on."""

import ctypes
import os
import signal
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from twoarm.sandbox.base import HOME, TMP, WORK, Command, LaunchStatus, SandboxInstance, SandboxLaunch, Unavailable

ADOPTS_ORPHANS = sys.platform == "linux"
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)


def adopt_orphans() -> None:
    """Become the parent of any process that leaves its own parent and session, so that it can be killed."""
    if ADOPTS_ORPHANS:
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def interrupt_group(leader: int, *, spare_leader: bool) -> None:
    """Interrupt as Ctrl-C would. A sandbox's own process is spared, since the agent would die with it at once."""
    with suppress(ProcessLookupError, PermissionError, psutil.Error):
        if not spare_leader:
            os.killpg(leader, signal.SIGINT)
            return
        for process in psutil.Process(leader).children(recursive=True):
            with suppress(ProcessLookupError, PermissionError):
                if os.getpgid(process.pid) == leader:
                    os.kill(process.pid, signal.SIGINT)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def reap_all(leader: int) -> None:
    """Reap a group that was killed, and kill whatever had left it."""
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-leader, 0)
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        kill_children()


def kill_children(spared: Collection[int] = ()) -> None:
    """Kill all descendants. Each death hands this process more orphans, so the rounds go on until none is left."""
    untouchable = set(spared)
    while children := [child for child in psutil.Process().children() if child.pid not in untouchable]:
        for child in children:
            try:
                for process in (child, *child.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                os.waitpid(child.pid, 0)
            except psutil.AccessDenied:
                untouchable.add(child.pid)
            except (psutil.NoSuchProcess, ChildProcessError):
                pass


def kill_by_home(folder: str) -> None:
    """Kill the processes whose HOME is within `folder`, for when no parent is left to find them."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get("HOME", "").startswith(f"{folder}/"):
                process.kill()


class Host:
    name, loopback = "none", "127.0.0.1"
    same_paths = limits_network = False

    def instance(self, top: str, variables: Mapping[str, str], *_: object) -> SandboxInstance:
        return HostInstance(top, variables, seen_top=top)

    def close(self) -> None:
        pass


class HostInstance:
    """One job's folders. Nothing outside them is the job's to save or to undo."""

    image_files: str | None = None

    def __init__(self, top: str, variables: Mapping[str, str], seen_top: str) -> None:
        self.top, self.work, self.home = top, f"{seen_top}/{WORK}", f"{seen_top}/{HOME}"
        own = {"HOME": self.home, "TMPDIR": f"{seen_top}/{TMP}", "PWD": self.work}
        self.variables: Mapping[str, str] = {**variables, **own}

    def launch(self, command: Command) -> SandboxLaunch:
        if command.proxy:
            raise Unavailable("the network cannot be limited without a sandbox")
        return _Launch(command.argv, command.variables, self.top)

    def save(self, key: str) -> None:
        pass

    def restore(self, key: str) -> None:
        pass

    def reset(self) -> None:
        pass

    def close(self) -> None:
        pass


@dataclass
class _Launch:
    argv: Sequence[str]
    variables: Mapping[str, str]
    top: str
    descriptors: Sequence[int] = ()
    dies_with_parent: bool = False

    def interrupt(self, leader: int) -> None:
        interrupt_group(leader, spare_leader=False)

    def end(self, leader: int | None, code: int | None) -> LaunchStatus:
        if leader:
            reap_all(leader)
        if not ADOPTS_ORPHANS:
            kill_by_home(self.top)
        return LaunchStatus.RAN
