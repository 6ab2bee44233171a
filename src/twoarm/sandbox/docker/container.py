"""One job's container: started when a command first needs it, and started afresh whenever it is to be reset.

Its first process is a shell that ends when its input does, so no container outlives the process that started it. As the
container's init, that shell cannot be killed from within, and it reaps orphans.
"""

import hashlib
import os
import select
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from twoarm.core.network import Address
from twoarm.sandbox.base import HOME, IMAGE_USER, INPUTS, SHARED, TMP, WORK, Command, LaunchStatus, Unavailable, as_seen
from twoarm.sandbox.docker import engine
from twoarm.sandbox.docker.images import ON_PATH, Image
from twoarm.sandbox.network import Proxy, port_forwarder

_TIMEOUT_S = 300
_PARTING_S = 60
# A shell reaps while it waits for a child, and not while it reads. So a child awaits the empty line before each order.
_IDLE = b"until (read -r _; :); do :; done 2>/dev/null"
_PID, _FORWARDER, _MEETINGS = "/.twoarm/pid", "/.twoarm/forwarder", "/.twoarm/meetings"
# Variables travel in one of the client's own, so that no argv and no `docker inspect` shows them.
_CARRIER = "TWOARM_EXPORTS"
_WRAPPER = f"""
eval "${_CARRIER}"; unset {_CARRIER}; export PATH="{ON_PATH}:$PATH"
command -v "$1" >/dev/null || {{ echo "$1: not found in the image" >&2; exit 127; }}
echo $$ > {_PID} && exec "$@"
"""
_KILL_ALL = "kill -9 -1 2>/dev/null"
_ENTERED = "/tmp/.twoarm-entered"
# An entrypoint that serves in the foreground never runs its arguments, so it is waited for only 10 s.
_AWAIT_ENTRY = f"n=0; until [ -e {_ENTERED} ] || [ $n = 100 ]; do sleep 0.1; n=$((n + 1)); done; rm -f {_ENTERED}"
_HARBOR_FOLDERS = "/logs/agent /logs/verifier /logs/artifacts"


class Running:
    """A running container, and the shell that takes orders in it."""

    def __init__(self, scratch: str, options: Sequence[str], image: str) -> None:
        self.name = f"twoarm-{uuid4().hex}"
        self._client = subprocess.Popen(
            ["docker", *engine.run_argv(scratch, "--interactive", "--name", self.name, *options, image)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )

    def order(self, script: str, failure: str = "the container stopped") -> None:
        """Run a script as root, and wait. This costs a hundredth of a `docker exec`."""
        assert self._client.stdin and self._client.stdout
        mark, printed, deadline = uuid4().hex.encode(), b"", time.monotonic() + _TIMEOUT_S
        with suppress(BrokenPipeError):
            self._client.stdin.write(
                b'\n{\n%s\n} </dev/null 2>&1; echo "%s$?."; %s\n' % (os.fsencode(script), mark, _IDLE)
            )
        while not printed.partition(mark)[2].endswith(b".\n"):
            ready = select.select([self._client.stdout], [], [], max(0, deadline - time.monotonic()))[0]
            if not (chunk := os.read(self._client.stdout.fileno(), 1 << 16) if ready else b""):
                break
            printed = printed[-4096:] + chunk
        output, _, code = printed.partition(mark)
        if code != b"0.\n":
            raise Unavailable(failure, output.decode(errors="replace").strip())

    def release(self) -> None:
        """Let it end. `wait` sees it gone."""
        assert self._client.stdin
        self._client.stdin.close()

    def wait(self) -> None:
        try:
            self._client.wait(_PARTING_S)
        except subprocess.TimeoutExpired:
            self._client.kill()
        with self._client:
            pass


class DockerInstance:
    """One job's sandbox. With an open network, the user's `host_proxies` on loopback keep their ports inside it."""

    def __init__(
        self,
        scratch: str,
        top: str,
        image: Image,
        options: Sequence[str],
        variables: Mapping[str, str],
        host_proxies: Sequence[Address],
        *,
        whole: bool,
        forwards: bool,
    ) -> None:
        self.work, self.home = image.work, image.home
        self.image_files: str | None = image.image_files
        self.variables: Mapping[str, str] = {"HOME": self.home, "PWD": self.work, "TMPDIR": "/tmp", **variables}
        self._scratch, self._top, self._image, self._options, self._whole = scratch, top, image, options, whole
        self._start_from, self._closed_network, self._entered = image.id, False, False
        self._task_variables = variables
        self._host_proxies, self._forwards = host_proxies, forwards
        self._forwarders: list[Proxy] = []
        self._running: Running | None = None
        self._released: list[Running] = []
        self._writable = {WORK: self.work, HOME: self.home, SHARED: f"{top}/{SHARED}"}
        self._folders = shlex.join(self._writable.values())
        self._take_back = f"chown -hR {image.owner} {self._folders}"

    def launch(self, command: Command) -> "_Launch":
        if self._running and self._closed_network != bool(command.proxy):
            self.save(uuid4().hex)
        running = self._running = self._running or self._start(closed_network=bool(command.proxy))
        self._show(command.readable)
        Path(self._top, "pid").write_bytes(b"")
        asked = self._image.own_user if command.user == IMAGE_USER else command.user
        user, given = asked or self._image.user, command.variables
        if command.proxy:
            self._open_ports(running, command.proxy, "this engine cannot limit the network to a list of hosts")
            given = {**given, **command.proxy.variables}
        elif self._forwards:
            self._forward(running, command.forwarded)
        after = self._hand_over(running, None if user == self._image.user else user)
        if self._whole and self._image.entrypoint and not (self._entered or command.preparing):
            self._enter(running)
        places = {f"{self._top}/{name}": seen for name, seen in self._writable.items()} | {f"{self._top}/{TMP}": "/tmp"}
        exports = _exports({name: as_seen(value, places) for name, value in given.items()})
        argv = ["docker", "exec", "--interactive", "--user", user, "--workdir", self.work, "--env", _CARRIER]
        argv += [running.name, "/bin/sh", "-c", _WRAPPER, "sh", *(as_seen(word, places) for word in command.argv)]
        return _Launch(argv, exports, running, f"{self._top}/pid", after, self._whole)

    def _open_ports(self, running: Running, proxy: Proxy, failure: str) -> None:
        proxy.receive_at(f"{self._top}/meetings/{(meeting := uuid4().hex)}")
        running.order(shlex.join(port_forwarder.argv(_FORWARDER, f"{_MEETINGS}/{meeting}", proxy.ports)), failure)

    def _forward(self, running: Running, addresses: Sequence[Address]) -> None:
        if addresses:
            self._forwarders.append(forwarder := Proxy((), addresses))
            self._open_ports(running, forwarder, "this engine cannot reach a port of this machine's loopback")

    def _start(self, *, closed_network: bool) -> Running:
        top, self._closed_network, self._entered = self._top, closed_network, False
        for name in (SHARED, "shown", "meetings"):
            os.makedirs(f"{top}/{name}", exist_ok=True)
        Path(top, "pid").touch()
        os.chmod(f"{top}/pid", 0o666)
        options = [*self._options, *self._image.mounts, *engine.mount(f"{top}/shown", f"{self._scratch}/{INPUTS}")]
        for name, seen in (self._writable | {"pid": _PID}).items():
            options += engine.mount(f"{top}/{name}", seen, writable=True)
        if closed_network:
            options += ["--network", "none"]
        if closed_network or self._forwards:
            options += engine.mount(port_forwarder.folder_in(self._scratch), _FORWARDER)
            options += engine.mount(f"{top}/meetings", _MEETINGS)
        running = Running(self._scratch, options, self._start_from)
        self._released.append(running)
        # Whatever ends the container, twoarm's user must be able to remove what it wrote.
        opening = f"trap {shlex.quote(f'{_KILL_ALL}; {self._take_back}')} EXIT; mkdir -p /tmp; chmod 1777 /tmp"
        if self._whole:
            opening += f"; mkdir -p {_HARBOR_FOLDERS}; chmod 777 {_HARBOR_FOLDERS}"
        running.order(f"{opening}; volumes={self._in_volumes}", "the container could not be started")
        self._forward(running, () if closed_network else self._host_proxies)
        return running

    def _enter(self, running: Running) -> None:
        """Start the entrypoint: after `setup`, so that it runs once in every arm, and is in no saved image."""
        self._entered, script = True, f'eval "${_CARRIER}"; unset {_CARRIER}; exec "$@"'
        idle = [*self._image.entrypoint, "sh", "-c", f": > {_ENTERED}; while :; do sleep 3600; done"]
        argv = ["exec", "--detach", "--user", self._image.own_user, "--env", _CARRIER, running.name]
        engine.docker(*argv, "/bin/sh", "-c", script, "sh", *idle, env=_exports(self._task_variables))
        running.order(_AWAIT_ENTRY)

    @property
    def _in_volumes(self) -> str:
        """A word that changes with the files of the image's volumes, other than the job's own folders."""
        if not self._image.volumes:
            return "''"
        own = "".join(f"-path {shlex.quote(folder)} -prune -o " for folder in (self.work, self.home))
        return f'"$(find {shlex.join(self._image.volumes)} {own}! -type d -exec stat -c "%n %s %Y" {{}} + | sort)"'

    def _show(self, paths: Sequence[str]) -> None:
        """Copy these into a mounted folder: mounts are fixed, and the other arm's files must stay unseen."""
        for path in paths:
            if not os.path.lexists(copy := path.replace(f"{self._scratch}/{INPUTS}", f"{self._top}/shown", 1)):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                subprocess.run(["cp", "-a", path, copy], check=True)
                subprocess.run(["chmod", "-R", "a+rX", f"{self._top}/shown"], check=True)

    def _hand_over(self, running: Running, other_user: str | None) -> str:
        """Make the job's folders the command's. Returns the order that takes them back."""
        owner = self._image.ids if other_user in (None, "0", "root") else other_user or ""
        if owner.partition(":")[0] == self._image.owner.partition(":")[0]:
            return ":"
        # It fails on what `expose` mounts in HOME.
        running.order(f"chown -hR {shlex.quote(owner)} {self._folders}; :")
        if self._image.owner.startswith("0:"):
            return self._take_back
        # An agent's cost is read from its logs while it runs, and it may keep them private.
        logs = shlex.join([self.home, f"{self._top}/{SHARED}"])
        kinds = "-type d -o -name '*.json*' -o -name '*.db*'"
        opening = f"find {logs} '(' {kinds} ')' ! -perm -004 -exec chmod o+rX {{}} +"
        running.order(f"while :; do {opening}; sleep 0.5; done >/dev/null 2>&1 & opener=$!")
        return f"kill -9 $opener; {self._take_back}"

    def save(self, key: str) -> None:
        if self._running:
            if volumes := ", ".join(self._image.volumes):
                lost = f"`prepare` or `setup` wrote in a VOLUME ({volumes}), which cannot be saved. Write elsewhere"
                self._running.order(f'[ "$volumes" = {self._in_volumes} ]', lost)
            engine.docker("commit", self._running.name, self._saved(key), failure="the container could not be saved")
            self.restore(key)

    def _saved(self, key: str) -> str:
        return f"twoarm-prepared:{hashlib.sha256(f'{self._scratch} {key}'.encode()).hexdigest()[:32]}"

    def restore(self, key: str) -> None:
        self._start_from = self._saved(key)
        self._stop()

    def reset(self) -> None:
        if not self._whole:
            self._stop()

    def _stop(self) -> None:
        """Stop the container, without waiting for the engine to remove it."""
        while self._forwarders:
            self._forwarders.pop().close()
        if running := self._running:
            self._running = None
            with suppress(Unavailable):
                running.order(f"{_KILL_ALL}; trap - EXIT; {self._foreign} && {self._take_back}; :")
            running.release()

    @property
    def _foreign(self) -> str:
        """A test of whether there is anything to take back. Doing so for nothing would make every file look changed."""
        return f'[ -n "$(find {self._folders} ! -user {self._image.owner.partition(":")[0]})" ]'

    def close(self) -> None:
        self._stop()
        while self._released:
            (running := self._released.pop()).release()
            running.wait()


def _exports(variables: Mapping[str, str]) -> dict[str, str]:
    """The client's environment, for a command that is to have these."""
    return {**os.environ, _CARRIER: "".join(f"export {name}={shlex.quote(text)}\n" for name, text in variables.items())}


@dataclass
class _Launch:
    argv: Sequence[str]
    variables: Mapping[str, str]
    _running: Running
    _pid_file: str
    _after: str
    _whole: bool
    descriptors: Sequence[int] = ()
    dies_with_parent: bool = True

    def interrupt(self, leader: int) -> None:
        with suppress(Unavailable):
            self._running.order(f'read -r pid < {_PID} && kill -INT "-$pid"')

    def end(self, leader: int | None, code: int | None) -> LaunchStatus:
        # Starting a service may be the very task.
        killing = ":" if self._whole and code is not None else _KILL_ALL
        try:
            self._running.order(f"{killing}; {self._after}; :")
        except Unavailable:
            return LaunchStatus.LOST
        if code is not None and code < 0:
            return LaunchStatus.LOST
        return LaunchStatus.RAN if os.path.getsize(self._pid_file) else LaunchStatus.NEVER_BEGAN
