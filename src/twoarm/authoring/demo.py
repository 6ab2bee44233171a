"""Putting the bundled study somewhere that it can run."""

import hashlib
import os
import shutil
import sys
from itertools import count
from pathlib import Path

from twoarm.core.errors import Finding, Refused
from twoarm.sandbox.registry import bubblewrap_fault

SUITE = "main"
_BUNDLED = Path(__file__).with_name("demo_study")
_DEFAULT = "twoarm-demo"
_NO_SANDBOX = b"sandbox: none # bubblewrap does not work on this machine, and the demo's agent is harmless\n"
# The demos of earlier releases, whose runs can still be resumed.
_EARLIER = (
    "24fa47cf5fc459c41d31bbf9e77905548abba03b4cfb0830df2780cbae5b295a",
    "af51c4c6ea88bfb2ed693d257e74dee46b32010426f4e810cce88d4d663d9991",
)


def place_demo(folder: Path | None) -> Path:
    """Copy the demo into a folder. One that holds it already is left as it is, so that its run can be resumed."""
    if folder is None:
        names = (Path(_DEFAULT if number == 1 else f"{_DEFAULT}-{number}") for number in count(1))
        folder = next(name for name in names if not os.path.lexists(name))
    if not folder.exists() or not any(folder.iterdir()):
        shutil.copytree(
            _BUNDLED,
            folder,
            ignore=shutil.ignore_patterns("__pycache__"),
            copy_function=shutil.copyfile,
            dirs_exist_ok=True,
        )
        if bubblewrap_fault():
            with open(folder / f"suites/{SUITE}.yaml", "ab") as suite:
                suite.write(_NO_SANDBOX)
    elif not _is_demo(folder):
        raise Refused(Finding("folder_not_empty", "The demo needs a new or empty folder. Name another.", str(folder)))
    return folder


def _is_demo(folder: Path) -> bool:
    """Whether the agent and the suite are the demo's. Any others could spend real money."""
    return _digest(folder) in (_digest(_BUNDLED), *_EARLIER)


def _digest(folder: Path) -> str:
    own = (folder / name for name in ("agent.py", "methodology.yaml", f"suites/{SUITE}.yaml"))
    content = b"".join(path.read_bytes() for path in own if path.is_file())
    return hashlib.sha256(content.removesuffix(_NO_SANDBOX)).hexdigest()


def use_this_python() -> None:
    """Put this Python first on PATH, whose own `python3` may be absent, too old, or a shim that is slow to start."""
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
