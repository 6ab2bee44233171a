"""Ctrl-C at the moments when a run's processes are being started."""

import subprocess
import sys

import pytest

# Ctrl-C arrives during the runner's first or second wait for a slot: for it to be ready, or for its answer.
INTERRUPTED_WHILE_WAITING = """
import sys
from multiprocessing.connection import Connection
from twoarm.environments.protocol import Walls
from twoarm.job.readiness import sandbox_readiness
from twoarm.runner.slots import Slots

receive, waits = Connection.recv, []
def interrupted(line):
    waits.append(line)
    if len(waits) == int(sys.argv[1]):
        raise KeyboardInterrupt
    return receive(line)
Connection.recv = interrupted
try:
    with Slots(Walls("none", (), ())) as slots:
        slots.call(sandbox_readiness)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("wait", ["1", "2"])
def test_ctrl_c_while_the_runner_waits_for_a_slot_does_not_hang(wait):
    assert subprocess.run([sys.executable, "-c", INTERRUPTED_WHILE_WAITING, wait], timeout=60).returncode == 130
