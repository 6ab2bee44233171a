"""Ctrl-C at the moments when a run's processes are being started."""

import subprocess
import sys

import pytest

# Ctrl-C arrives during the runner's first or second wait for a worker: for it to be ready, or for its answer.
INTERRUPTED_WHILE_WAITING = """
import sys
from multiprocessing.connection import Connection
from twoarm.sandbox.base import SandboxConfig
from twoarm.job.readiness import sandbox_readiness
from twoarm.job.worker.pool import WorkerPool

receive, waits = Connection.recv, []
def interrupted(line):
    waits.append(line)
    if len(waits) == int(sys.argv[1]):
        raise KeyboardInterrupt
    return receive(line)
Connection.recv = interrupted
try:
    with WorkerPool(SandboxConfig("none", (), ())) as pool:
        pool.call(sandbox_readiness)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("wait", ["1", "2"])
def test_ctrl_c_while_the_runner_waits_for_a_slot_does_not_hang(wait):
    assert subprocess.run([sys.executable, "-c", INTERRUPTED_WHILE_WAITING, wait], timeout=60).returncode == 130


INTERRUPTED_WHILE_LOADING = """
import os, runpy, signal, sys
sys.addaudithook(lambda event, told: event == "import" and told[0] == "click" and os.kill(os.getpid(), signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("twoarm", run_name="__main__")
"""


def test_ctrl_c_while_the_command_loads_is_quiet():
    done = subprocess.run([sys.executable, "-c", INTERRUPTED_WHILE_LOADING], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, b"")
