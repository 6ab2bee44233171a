"""Why a kernel will not let bubblewrap run, and what to do about it."""

import re
import shutil
import sys
from pathlib import Path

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


def why_absent() -> str:
    """That bubblewrap is missing, and how to get it on this machine."""
    if sys.platform != "linux":
        return "bubblewrap needs Linux. Run twoarm in a Linux VM"
    commands = (f": sudo {name} {verb} bubblewrap" for name, verb in _INSTALLERS.items() if shutil.which(name))
    return f"bubblewrap is not installed. Install the package `bubblewrap`{next(commands, '')}"


def why_refused(said: str, root: Path = Path("/")) -> str:
    """Sentences to follow bubblewrap's own words, if the cause can be seen."""
    if not _FORBIDDEN.search(said):
        return ""
    causes = [_IN_CONTAINER] if any((root / mark).exists() for mark in _CONTAINER_MARKS) else []
    for name, value, remedy in _SETTINGS:
        if (setting := root / "proc/sys" / name).exists() and setting.read_text().strip() == value:
            causes.append(remedy)
    return "".join(f". {cause}" for cause in causes)
