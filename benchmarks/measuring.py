"""Running a command with a stopwatch and a memory gauge, the same way whoever's it is. Linux only."""

import json
import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TWOARM = str(Path(sys.executable).with_name("twoarm"))
SAMPLE_EVERY_S = 0.1


class Usage(NamedTuple):
    """`megabytes` is the peak of the whole process tree's PSS, which counts once the pages that forks share."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(argv, exits=0, gauged=True, **options):
    """Its usage and its standard output. Any other exit code ends the benchmark.

    The gauge takes a twentieth of a core, which slows only a command that would have used them all.
    """
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, **options) as process:
            ended = os.pidfd_open(process.pid)
            while not select.select([ended], [], [], SAMPLE_EVERY_S if gauged else None)[0]:
                peak = max(peak, _kibibytes(process.pid))
            seconds = time.perf_counter() - start
            _, status, used = os.wait4(process.pid, 0)
            os.close(ended)
        output.seek(0)
        errors.seek(0)
        if os.waitstatus_to_exitcode(status) != exits:
            require(False, f"{' '.join(map(str, argv))} failed:\n{output.read()[-2000:]}{errors.read()[-2000:]}")
        return Usage(seconds, used.ru_utime + used.ru_stime, peak * 1024 / 1e6), output.read()


def _kibibytes(pid, parents=None):
    """Between `vfork` and `exec` a child shows its parent's memory as its own."""
    total = 0
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0])
        total += own * (own != parents)
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                children = Path(f"/proc/{pid}/task/{thread}/children").read_text().split()
                total += sum(_kibibytes(child, own) for child in children)
    return total


def twoarm(study, *words):
    """Its usage and its JSON document."""
    usage, output = measure([TWOARM, "-C", study, *words, "--json"])
    return usage, json.loads(output)


def require(condition, fault):
    if not condition:
        raise SystemExit(f"No figures: {fault}")


def median(usages):
    return Usage(*map(statistics.median, zip(*usages, strict=True)))


def tell(message):
    print(message, file=sys.stderr, flush=True)


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |")
