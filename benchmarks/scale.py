"""How the commands grow with a trial: time and peak memory at two numbers of tasks, with five repetitions.

Each task has its own prompt, hidden tests and reference, so `register` proves every one. The ledger is then filled
without running the jobs, but for the last few, which the resume runs.
"""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import synthetic
from measuring import measure, median, print_table, require, tell, twoarm
from synthetic import SUITE

REPETITIONS, LEFT_TO_RESUME = 5, 4


def before_the_run(study, tasks):
    usage, checked = twoarm(study, "check")
    require(checked["tasks"] == tasks, "`check` missed tasks")
    yield "check", usage
    usage, plan = twoarm(study, "run", SUITE, "--dry-run")
    require(len(plan["jobs"]) == 2 * REPETITIONS * tasks, "the dry run missed jobs")
    yield "run --dry-run", usage
    usage, sealed = synthetic.register(study)
    require(sealed["written"] and sealed["proved_tasks"] == tasks, "`register` did not prove every task")
    yield "register --jobs 2", usage


def after_the_run(study, tasks):
    """Leaves the ledger as it found it."""
    folder = synthetic.ledger_of(study)
    files, journal = set(folder.iterdir()), (folder / "journal.jsonl").read_bytes()
    for name, command in [(f"run, resuming for {LEFT_TO_RESUME} jobs", "run"), ("summary", "summary")]:
        usage, summary = twoarm(study, command, SUITE)
        require(summary["pairs"]["complete"] == REPETITIONS * tasks and summary["primary"], f"`{command}` missed pairs")
        yield name, usage
    usage, audit = twoarm(study, "verify", SUITE)
    require(audit["findings"] == [] and audit["entries"] == 4 * REPETITIONS * tasks, "`verify` is not clean")
    yield "verify", usage
    usage, _ = twoarm(study, "report", SUITE, "--out", report := study.with_suffix(".html"))
    require(summary["primary"]["verdict"] in report.read_text().lower(), "the report lacks the verdict")
    yield "report", usage
    resumed = set(folder.iterdir()) - files
    require(len(resumed) == LEFT_TO_RESUME, f"the resume ran {len(resumed)} jobs")
    for file in (report, *resumed):
        file.unlink()
    (folder / "journal.jsonl").write_bytes(journal)
    shutil.rmtree(study / ".twoarm")


def measure_all(top, sizes, rounds):
    usages = defaultdict(lambda: defaultdict(list))

    def take(commands):
        for number in range(rounds):
            for tasks in sizes:
                for name, usage in commands(top / str(tasks), tasks):
                    tell(f"round {number + 1} of {rounds}, {tasks:,} tasks, {name}: {usage.seconds:.2f} s")
                    usages[name][tasks].append(usage)

    synthetic.write_fixture(top / "fixture", 20)
    for tasks in sizes:
        synthetic.write_study(top / str(tasks), [top / "fixture"] * tasks, REPETITIONS)
    take(before_the_run)
    for tasks in sizes:
        measure([sys.executable, Path(__file__).with_name("filling.py"), top / str(tasks), str(LEFT_TO_RESUME)])
    take(after_the_run)
    return usages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs=2, default=[500, 5000], metavar=("FEW", "MANY"))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as top:
        usages = measure_all(Path(top), options.tasks, options.rounds)
    rows = []
    for name, by_size in usages.items():
        few, many = (median(by_size[tasks]) for tasks in options.tasks)
        figures = [f"{each.seconds:.2f}" for each in (few, many)] + [f"{many.seconds / few.seconds:.1f}"]
        figures += [f"{each.cpu_seconds:.2f}" for each in (few, many)]
        figures += [f"{each.megabytes:.0f}" for each in (few, many)] + [f"{many.megabytes / few.megabytes:.1f}"]
        rows.append([name, *figures])
    seconds, cpu, memory = ([f"{unit}, {tasks:,}" for tasks in options.tasks] for unit in ("seconds", "CPU", "MB"))
    title = "{:,} and {:,} tasks x {} repetitions; medians of {}.".format(*options.tasks, REPETITIONS, options.rounds)
    print_table(title, ["", *seconds, "ratio", *cpu, *memory, "ratio"], rows)


if __name__ == "__main__":
    main()
