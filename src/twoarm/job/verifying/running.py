"""One run of `verify`, with a fresh folder for its results."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from twoarm.job import tree
from twoarm.job.quarters import python_path_with
from twoarm.job.supervisor import Exit
from twoarm.job.verifying.cases import Cases, Shown, Unreadable
from twoarm.job.verifying.printed import Printed
from twoarm.job.verifying.result_files import read_results
from twoarm.job.workspace import Workspace

_HOOK = os.path.realpath(Path(__file__).with_name("python_hook.py"))
# pytest expands the variables itself. Of its formats, xunit1 names each test's file.
_PYTEST = (
    "--junitxml=$TWOARM_RESULTS/pytest-$TWOARM_RUN.xml -o junit_family=xunit1 -o junit_suite_name=pytest "
    "--continue-on-collection-errors"
)


@dataclass(frozen=True)
class Verified:
    exit: Exit
    output: str
    shown: Shown


def run_verify(workspace: Workspace, command: str, log: str) -> Verified:
    folder = workspace.exchange()
    os.mkdir(results := f"{folder}/test-results")
    tree.copy_file(_HOOK, f"{folder}/sitecustomize.py")
    # The shell sets these, since a container's image may give them values that must stay.
    preamble = f'{python_path_with(folder)} PYTEST_ADDOPTS={shlex.quote(_PYTEST)}" $PYTEST_ADDOPTS"; '
    cases = Cases(workspace.seen_at)
    printed = Printed(cases)
    ran = workspace.shell(preamble + command, log, [("TWOARM_RESULTS", results)], hear=printed.write)
    try:
        printed.close()
        read_results(results, cases)
    except Unreadable as fault:
        return Verified(ran.exit, ran.output, Shown(fault=str(fault)))
    return Verified(ran.exit, ran.output, cases.shown(printed.tallied))
