"""Runs a program in a fresh network namespace that has loopback alone, with only the environment that it is given.

Agent programs and Ray reach for the internet by default. Whatever they are to talk to must run in the same namespace,
so the program is usually a script that starts a server and then its client.
"""

import fcntl
import functools
import json
import os
import shutil
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1


def isolated(argv, environment):
    """The argv that runs `argv` in a new namespace. It ends in an exec, so the process id is the program's."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    inner = [sys.executable, "-I", __file__, json.dumps({name: str(value) for name, value in environment.items()})]
    return [shutil.which("unshare"), "--net", *as_root, *inner, *map(str, argv)]


def run(argv, environment, *, timeout=120, **options):
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        isolated(argv, environment), env={}, capture_output=True, text=True, timeout=timeout, **options
    )


@functools.cache
def unavailable():
    """Why this machine cannot make a namespace, for `pytest.mark.skipif`; empty if it can."""
    if not shutil.which("unshare"):
        return "needs network namespaces: unshare (Linux, util-linux) is not installed"
    probe = run([sys.executable, "-c", ""], {})
    return f"needs network namespaces: {probe.stderr.strip()}" if probe.returncode else ""


def _enter(environment, argv):
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execvpe(argv[0], argv, environment)


if __name__ == "__main__":
    _enter(json.loads(sys.argv[1]), sys.argv[2:])
