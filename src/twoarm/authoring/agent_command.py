"""`init --command`, from a line as it would be typed to a suite's argv."""

import os
import re
import shlex
from pathlib import Path

from twoarm.findings import Finding, Refused

_OPERATOR = re.compile(r"\|\|?|&&?|;|<|[12]?>>?(&[12])?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SCRIPT = re.compile(r"[\w./-]+\.(py|sh|[cm]?js|ts|rb)")


def argv_of(command: str, suites: Path, exposed: list[Path]) -> list[str]:
    """The sandbox would hide the agent's own files, so they become files of the study, unless they are exposed."""
    items = _split(command)
    for index, item in enumerate(items):
        path = Path(os.path.abspath(item))
        if index == 0 and ("/" not in item or os.path.isabs(item)):
            continue
        if os.path.exists(item) and any(map(path.is_relative_to, exposed)):
            items[index] = str(path)
        elif os.path.isfile(item):
            relative = os.path.relpath(path, suites)
            items[index] = relative if relative.startswith("../") else f"./{relative}"
        elif item.startswith(("./", "../")):
            raise Refused(Finding("missing_file", f"--command names '{item}', and there is no such file here."))
    return items


def unknown_scripts(command: str) -> list[str]:
    """No refusal, since each task's workspace may hold the script."""
    return [
        f"--command names {item}, and there is no such file here. Unless every task has it, mend `command` in both "
        "suites, or each job will fail."
        for item in _split(command)[1:]
        if _SCRIPT.fullmatch(item) and not os.path.exists(item)
    ]


def _split(command: str) -> list[str]:
    try:
        items = shlex.split(command)
    except ValueError as error:
        raise Refused(Finding("invalid_value", f"--command cannot be read: {error}. Check its quotes.")) from None
    if _ASSIGNMENT.match("".join(items[:1])) or any(
        _OPERATOR.fullmatch(item) and f" {item} " in command for item in items
    ):
        wrapped = shlex.quote(shlex.join(["sh", "-c", command]))
        raise Refused(Finding("invalid_value", f"--command is run with no shell. For one, give --command {wrapped}"))
    return items
