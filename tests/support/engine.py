"""The project's own copy of Docker, in namespaces that have loopback alone, and an image of busybox and two shells.

Its socket is a file, so a client reaches it from any network namespace. Containers have no network of their own.
"""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import netns
from support.studies import wait_until

from twoarm.sandbox.installations import libraries

INSTALLED = Path(__file__).parents[1] / "engine/installed"
BASE = "twoarm-test-base"
_PASSWD = "root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::/home/agent:/bin/sh\n"


def unavailable():
    if not (INSTALLED / "usr/sbin/dockerd").exists():
        return "needs a container engine: on Debian, run tests/engine/install"
    return netns.unavailable() or ("needs root, to start a container engine" if os.geteuid() else "")


class Engine:
    """`programs` is a folder for PATH, whose `docker` is a client of this engine, in the engine's namespace."""

    def __init__(self, root):
        self.root, self.programs, self.host = root, root / "bin", f"unix://{root}/socket"
        settings = {"hosts": [self.host], "bridge": "none", "iptables": False, "shutdown-timeout": 1}
        places = {"data-root": "data", "exec-root": "exec", "pidfile": "pid", "deprecated-key-path": "key"}
        (root / "daemon.json").write_text(
            json.dumps(settings | {key: f"{root}/{name}" for key, name in places.items()})
        )
        # The engine keeps sockets under /run, where a machine's own may have some.
        start = f"mount -t tmpfs none /run && exec dockerd --config-file {root}/daemon.json"
        path = f"{INSTALLED}/usr/bin:{INSTALLED}/usr/sbin:/usr/sbin:/sbin:{os.defpath}"
        argv = netns.isolated(["unshare", "--mount", "sh", "-c", start], {"PATH": path, "HOME": root})
        with (root / "log").open("w") as log:
            self._daemon = subprocess.Popen(argv, env={}, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.programs.mkdir()
        client = f"sh -c 'export HOME={root} DOCKER_HOST={self.host}; exec {INSTALLED}/usr/bin/docker \"$@\"' docker"
        (self.programs / "docker").write_text(f'#!/bin/sh\nexec nsenter -t {self._daemon.pid} -n {client} "$@"\n')
        (self.programs / "docker").chmod(0o755)

    def wait(self):
        wait_until(lambda: "API listen on" in (self.root / "log").read_text() or self._daemon.poll() is not None, 120)
        assert self._daemon.poll() is None, (self.root / "log").read_text()

    def docker(self, *arguments, **options):
        argv = [self.programs / "docker", *map(str, arguments)]
        done = subprocess.run(argv, env={"PATH": os.defpath}, capture_output=True, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def make_base(self):
        (programs := self.root / "base/bin").mkdir(parents=True)
        shutil.copy(INSTALLED / "bin/busybox", programs)
        for name in set(subprocess.check_output([programs / "busybox", "--list"], text=True).split()) - {"busybox"}:
            (programs / name).symlink_to("busybox")
        loader, needed = libraries(shells := ["/bin/bash", "/bin/dash"])
        for name in (*shells, loader, *needed):
            (target := programs.parent / name[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(name, target)
        for name in ("etc", "root", "home/agent"):
            (programs.parent / name).mkdir(parents=True)
        (programs.parent / "etc/passwd").write_text(_PASSWD)
        self.docker("import", "-", BASE, input=subprocess.check_output(["tar", "-cC", programs.parent, "."]))

    def leftovers(self):
        """Containers, and the images that runs save for themselves."""
        return self.docker("ps", "-aq").split() + self.docker("images", "-q", "twoarm-prepared").split()

    def close(self):
        self._daemon.terminate()
        self._daemon.wait()


@contextmanager
def started():
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as root:
        engine = Engine(Path(root))
        try:
            engine.wait()
            engine.make_base()
            yield engine
        finally:
            engine.close()
