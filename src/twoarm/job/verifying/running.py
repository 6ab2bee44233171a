"""One run of `verify`, with a fresh folder for its results."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from twoarm.job.supervisor import Exit
from twoarm.job.verifying.cases import Cases, Shown, Unreadable
from twoarm.job.verifying.printed import Printed
from twoarm.job.verifying.result_files import read_results
from twoarm.job.workspace import Workspace

# pytest expands the variables itself. Of its formats, xunit1 names each test's file.
_PYTEST = "--junitxml=$TWOARM_RESULTS/pytest-$TWOARM_RUN.xml -o junit_family=xunit1 --continue-on-collection-errors"


@dataclass(frozen=True)
class Verified:
    exit: Exit
    output: str
    shown: Shown


def run_verify(workspace: Workspace, command: str, log: str) -> Verified:
    (results, results_seen), (hook, hook_seen) = workspace.exchange(), workspace.exchange()
    shutil.copyfile(Path(__file__).with_name("python_hook.py"), f"{hook}/sitecustomize.py")
    # The shell sets these, since a container's image may give them values that must stay.
    preamble = (
        f'export PYTHONPATH={shlex.quote(hook_seen)}"${{PYTHONPATH:+:$PYTHONPATH}}" '
        f'PYTEST_ADDOPTS={shlex.quote(_PYTEST)}" $PYTEST_ADDOPTS"; '
    )
    cases = Cases(workspace.seen_at)
    printed = Printed(cases)
    ran = workspace.shell(preamble + command, log, [("TWOARM_RESULTS", results_seen)], hear=printed.write)
    try:
        printed.close()
        read_results(results, cases)
    except Unreadable as fault:
        return Verified(ran.exit, ran.output, Shown(fault=str(fault)))
    return Verified(ran.exit, ran.output, cases.shown(printed.tallied))
