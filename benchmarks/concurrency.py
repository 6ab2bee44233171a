"""How busy twoarm keeps many slots, on agents that only sleep.

A slot is busy only while its agent sleeps, so the time for workspaces, gates and records counts against twoarm.
"""

import argparse
import itertools
import json
import statistics
import tempfile
from datetime import datetime
from pathlib import Path

import synthetic
from measuring import median, print_table, require, tell, twoarm

SANDBOXES = {"sandbox off": "none", "sandbox on": "bubblewrap"}


def run(study, sandbox, slots, jobs):
    """Its usage, and the seconds from the first launch to the last record."""
    synthetic.forget_run(study)
    usage, _ = twoarm(study, "run", synthetic.SUITE, "--jobs", str(slots))
    synthetic.require_all_passed(study, jobs, sandbox)
    entries = [json.loads(line) for line in (synthetic.ledger_of(study) / "journal.jsonl").read_text().splitlines()]
    most = max(itertools.accumulate(1 if entry["event"] == "launch" else -1 for entry in entries))
    require(most == slots, f"{most} jobs ran at once, not {slots}")
    first, last = (datetime.fromisoformat(entries[place]["at"]) for place in (0, -1))
    return usage, (last - first).total_seconds()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--repetitions", type=int, default=3, help="each slot runs twice as many jobs")
    parser.add_argument("--sleep", type=float, default=5, metavar="SECONDS")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    jobs, busy_s = 2 * options.repetitions * options.slots, 2 * options.repetitions * options.sleep
    results = {name: [] for name in SANDBOXES}
    with tempfile.TemporaryDirectory() as folder:
        top, agent = Path(folder), f"sleep {options.sleep} && {synthetic.AGENT}"
        synthetic.write_fixture(top / "fixture", 20)
        for sandbox in SANDBOXES.values():
            fixtures = [top / "fixture"] * options.slots
            synthetic.write_study(top / sandbox, fixtures, options.repetitions, agent=agent, sandbox=sandbox)
            synthetic.register(top / sandbox)
        for number in range(options.rounds):
            tell(f"round {number + 1} of {options.rounds}")
            for name, sandbox in SANDBOXES.items():
                results[name].append(run(top / sandbox, sandbox, options.slots, jobs))
    rows = []
    for name, each in results.items():
        usages, spans = zip(*each, strict=True)
        usage, span = median(usages), statistics.median(spans)
        shares = f"{busy_s / span:.1%}", f"{busy_s / usage.seconds:.1%}"
        rows.append([name, *shares, f"{usage.seconds:.1f}", f"{usage.cpu_seconds:.1f}", f"{usage.megabytes:.0f}"])
    header = ["", "busy, first launch to last record", "busy, whole command", "seconds", "CPU seconds", "peak MB"]
    title = f"{jobs:,} jobs that sleep {options.sleep:g} s, {options.slots} at once; medians of {options.rounds}."
    print_table(title, header, rows)


if __name__ == "__main__":
    main()
