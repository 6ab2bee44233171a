"""What a job costs beyond its agent: twoarm beside Inspect AI and a bare shell loop, two jobs at a time.

Every job copies a fixture, runs a one-line shell agent and runs one shell check. Each contender is timed from its start
to its exit, in a network namespace with an empty environment. twoarm's suite is sealed beforehand, and its time
includes the check of the seal, the preflight and the analysis. Memory is gauged in a further run, which is not timed.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import synthetic
from measuring import TWOARM, measure, median, print_table, require, tell

from twoarm.sandbox.base import SandboxConfig
from twoarm.sandbox.bubblewrap import Bubblewrap

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import netns

AT_ONCE = 2
PEER, FLOOR = "Inspect AI", "shell loop"
SANDBOXES = {"twoarm, sandbox off": "none", "twoarm, sandbox on": "bubblewrap"}
# Everything that only serves someone who watches is off. Its log of each sample stays, as twoarm's records do.
INSPECT_SETTINGS = ("--display", "none", "--no-log-realtime", "--no-score-display", "--ctl-server", "false")
SHELL_LOOP = """
agent=$1 check=$2 sandbox=$3
shift 3
export TWOARM_USAGE_FILE=usage.json
for list; do
    while read -r fixture; do
        cp -R "$fixture" "$list.work" && cd "$list.work" || exit
        $sandbox sh -c "$agent" </dev/null
        $sandbox sh -c "$check" </dev/null && echo passed
        cd .. && rm -r "$list.work"
    done <"$list" &
done
wait
"""


class Case(NamedTuple):
    """The tasks share out `fixtures` different fixtures of `files` files each."""

    jobs: int
    files: int
    fixtures: int = 1

    @classmethod
    def parse(cls, text):
        case = cls(*map(int, text.split(",")[:3])) if "," in text else cls(int(text), 20)
        if case.jobs < 12 or case.jobs % (2 * case.repetitions) or min(case) < 1:
            raise argparse.ArgumentTypeError("give an even number of jobs from 12, and from 36 a multiple of 6")
        return case

    @property
    def repetitions(self):
        return 3 if self.jobs >= 36 else 1

    def __str__(self):
        fixtures = "one fixture" if self.fixtures == 1 else f"{self.fixtures:,} fixtures"
        return f"{self.jobs:,} jobs, {fixtures} of {self.files:,} files"


def isolated(argv, top, gauged=False):
    """HOME and TMPDIR are fresh, so nothing is left of an earlier round, and nothing of it is still being written."""
    for name in ("home", "tmp"):
        shutil.rmtree(top / name, ignore_errors=True)
        (top / name).mkdir()
    os.sync()
    environment = {"PATH": os.environ["PATH"], "HOME": top / "home", "TMPDIR": top / "tmp"}
    return measure(netns.isolated(argv, environment), gauged=gauged, env={}, cwd=top)


def run_twoarm(top, jobs, sandbox, gauged):
    synthetic.forget_run(study := top / sandbox)
    usage, _ = isolated([TWOARM, "-C", study, "run", synthetic.SUITE, "--jobs", AT_ONCE], top, gauged)
    synthetic.require_all_passed(study, jobs, sandbox)
    return usage


def run_inspect(top, jobs, program, gauged):
    shutil.rmtree(top / "logs", ignore_errors=True)
    task = ["inspect_task.py", "-T", f"plan={top}/plan.json", "--model", "mockllm/model", "--max-samples", AT_ONCE]
    usage, _ = isolated([program, "eval", *task, *INSPECT_SETTINGS], top, gauged)
    log = json.loads(isolated([program, "log", "dump", "--header-only", *(top / "logs").glob("*.eval")], top)[1])
    require(log["status"] == "success", f"Inspect AI ended with {log.get('error')}")
    results = log["results"]
    passed = results["completed_samples"] * results["scores"][0]["metrics"]["accuracy"]["value"]
    require(passed == jobs, f"{passed:g} of Inspect AI's {jobs} samples passed")
    return usage


def bubblewrap_of(top):
    """twoarm's sandbox, with the current folder as the only one of the job's."""
    sandbox = Bubblewrap(SandboxConfig("bubblewrap", (), ()), str(top / "tmp"))
    return " ".join([*sandbox.opening, "--bind", ".", "/tmp/work", *sandbox.closing, "--chdir", "/tmp/work"])


def run_shell(top, jobs, sandboxed, gauged):
    lists = sorted(top.glob("list?"))
    commands = synthetic.AGENT, synthetic.CHECK, bubblewrap_of(top) if sandboxed else ""
    usage, output = isolated(["sh", "-c", SHELL_LOOP, "loop", *commands, *lists], top, gauged)
    require(output == "passed\n" * jobs, f"{output.count('passed')} of the shell loop's {jobs} jobs passed")
    return usage


def contenders(case, top, peers):
    """Writes the same jobs in each contender's form."""
    fixtures = [top / f"fixture{number}" for number in range(case.fixtures)]
    for fixture in fixtures:
        synthetic.write_fixture(fixture, case.files)
    of_tasks = [fixtures[number % case.fixtures] for number in range(case.jobs // (2 * case.repetitions))]
    of_jobs = [str(fixture) for fixture in of_tasks] * 2 * case.repetitions
    for sandbox in SANDBOXES.values():
        synthetic.write_study(top / sandbox, of_tasks, case.repetitions, sandbox=sandbox)
        synthetic.register(top / sandbox)
    shutil.copy(Path(__file__).with_name("inspect_task.py"), top)
    synthetic.write(top, {"plan.json": {"agent": synthetic.AGENT, "check": synthetic.CHECK, "fixtures": of_jobs}})
    synthetic.write(top, {f"list{slot}": "\n".join(of_jobs[slot::AT_ONCE]) + "\n" for slot in range(AT_ONCE)})
    return {
        **{name: partial(run_twoarm, top, case.jobs, sandbox) for name, sandbox in SANDBOXES.items()},
        PEER: partial(run_inspect, top, case.jobs, peers.absolute() / "bin" / "inspect"),
        FLOOR: partial(run_shell, top, case.jobs, False),
        f"{FLOOR}, sandbox on": partial(run_shell, top, case.jobs, True),
    }


def compare(case, rounds, peers):
    with tempfile.TemporaryDirectory() as top:
        runs = contenders(case, Path(top), peers)
        names, usages = list(runs), {name: [] for name in runs}
        for number in range(rounds):
            tell(f"{case}: round {number + 1} of {rounds}")
            # Each round starts with another contender.
            for name in names[number % len(names) :] + names[: number % len(names)]:
                usages[name].append(runs[name](gauged=False))
        tell(f"{case}: memory")
        peaks = {name: run(gauged=True).megabytes for name, run in runs.items()}
    medians = {name: median(each) for name, each in usages.items()}
    rows = [
        [
            name,
            f"{usage.seconds:.2f}",
            f"{min(usages[name]).seconds:.2f} to {max(usages[name]).seconds:.2f}",
            f"{usage.cpu_seconds:.2f}",
            f"{peaks[name]:.0f}",
            f"{medians[PEER].seconds / usage.seconds:.2f}",
            f"{usage.seconds / medians[FLOOR].seconds:.2f}",
        ]
        for name, usage in medians.items()
    ]
    header = ["", "seconds", "range", "CPU seconds", "peak MB", f"speed, {PEER} = 1", f"time, {FLOOR} = 1"]
    print_table(f"{case}; {AT_ONCE} at a time; medians of {rounds}.", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=".venv-peers", help="the environment that has peers.txt")
    parser.add_argument("--rounds", type=int, default=5)
    usual = [Case(240, 20), Case(2400, 20), Case(240, 20, 40), Case(12, 10_000)]
    parser.add_argument("--cases", type=Case.parse, nargs="+", default=usual, metavar="JOBS[,FILES[,FIXTURES]]")
    options = parser.parse_args()
    require(not netns.unavailable(), netns.unavailable())
    require((options.peers / "bin" / "inspect").exists(), "Inspect AI is not installed: make .venv-peers/ready")
    for case in options.cases:
        compare(case, options.rounds, options.peers)


if __name__ == "__main__":
    main()
