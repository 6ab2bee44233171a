"""The program that opens loopback ports inside a closed network, and hands them to the proxy outside.

It then exits, so nothing of twoarm's runs beside the agent. An image may have no Python, nor even a C library, so the
forwarder is a copy of the least of this machine's Python that can do this.
"""

import _socket
import compileall
import encodings
import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence

from twoarm.core.files import file_lock
from twoarm.sandbox.installations import libraries

_PROGRAM = """
import _socket as s, sys
held, descriptors = [], b""
for port in sys.argv[2:]:
    held.append(each := s.socket())
    each.setsockopt(s.SOL_SOCKET, s.SO_REUSEADDR, 1)
    each.bind(("127.0.0.1", int(port)))
    each.listen(128)
    descriptors += each.fileno().to_bytes(4, sys.byteorder)
line = s.socket(s.AF_UNIX)
line.connect(sys.argv[1])
line.sendmsg([b"+"], [(s.SOL_SOCKET, s.SCM_RIGHTS, descriptors)])
line.recv(1)
"""
_ENCODINGS = ("__init__.py", "aliases.py", "utf_8.py")


def folder_in(scratch: str) -> str:
    """The folder that holds the program, made when it is first wanted."""
    with file_lock(folder := f"{scratch}/forwarder"):
        if not os.path.isdir(folder):
            _assemble(f"{folder}.new")
            os.rename(f"{folder}.new", folder)
    return folder


def _assemble(folder: str) -> None:
    python = os.path.realpath(sys.executable)
    modules = f"{sys.platlibdir}/{os.path.basename(sysconfig.get_path('stdlib'))}"
    files = {"bin/python": python, f"{modules}/os.py": os.__file__}
    files |= {f"{modules}/encodings/{name}": f"{encodings.__path__[0]}/{name}" for name in _ENCODINGS}
    extensions = [_socket.__file__] if hasattr(_socket, "__file__") else []
    files |= {f"{modules}/lib-dynload/{os.path.basename(path)}": path for path in extensions}
    loader, needed = libraries([python, *extensions])
    files |= {f"lib/{os.path.basename(path)}": path for path in needed} | {"loader": loader or ""}
    os.makedirs(f"{folder}/{modules}/lib-dynload", exist_ok=True)
    for name, source in files.items():
        os.makedirs(os.path.dirname(f"{folder}/{name}"), exist_ok=True)
        shutil.copy(source, f"{folder}/{name}")
    # Every command starts it, and compiling these would be a third of that start.
    compileall.compile_dir(f"{folder}/{modules}/encodings", quiet=2)


def argv(folder: str, meeting: str, ports: Sequence[int]) -> list[str]:
    """The program's argv, given its folder and the proxy's socket as the sandbox sees them."""
    python = [f"{folder}/loader", "--library-path", f"{folder}/lib", f"{folder}/bin/python"]
    return [*python, "-I", "-S", "-B", "-X", "utf8", "-c", _PROGRAM, meeting, *map(str, ports)]
