"""Benchmarks check their own results, so a tiny run shows that one still measures the product. No time is asserted."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.studies import needs_sandbox

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"


@needs_sandbox
@pytest.mark.parametrize(
    ("script", "options", "row"),
    [
        ("scale.py", "--tasks 10 12 --rounds 1", "| report |"),
        ("concurrency.py", "--slots 10 --repetitions 1 --sleep 0.1 --rounds 1", "| sandbox on |"),
        ("prepare.py", "--tasks 10 --repetitions 1 --seconds 0", "| once for each task and arm |"),
    ],
)
def test_a_benchmark_reaches_its_table(script, options, row):
    done = subprocess.run([sys.executable, BENCHMARKS / script, *options.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert row in done.stdout
