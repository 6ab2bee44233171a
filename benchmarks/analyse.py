"""Time and peak memory of `twoarm analyse`, from file to result, and of `twoarm power`. Exits 1 past a bound.

The bounds are on CPU time, which a busy machine changes least.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

TASKS, REPETITIONS, RUNS, MOST_MB = 20_000, 5, 5, 500


def write_trial(path, *, amounts):
    generator = random.Random(1)
    with path.open("w") as file:
        file.write("task,arm,repetition,stratum,accepted" + ",cost_usd,wall_seconds,total_tokens" * amounts + "\n")
        for task in range(TASKS):
            rate, size = generator.betavariate(0.6, 0.6), generator.lognormvariate(0, 1)
            for arm, gain in (("before", 0), ("after", 0.005)):
                for repetition in range(1, REPETITIONS + 1):
                    file.write(f"task-{task},{arm},{repetition},s{task % 4},{int(generator.random() < rate + gain)}")
                    if amounts:
                        cost, seconds, tokens = (size * generator.lognormvariate(0, 0.5) for _ in range(3))
                        file.write(f",{cost:.6f},{seconds * 200:.2f},{tokens * 400_000:.0f}")
                    file.write("\n")


def write_too_many_rows(path):
    with path.open("w") as file:
        file.write("task,arm,repetition,stratum,accepted,cost_usd,wall_seconds,total_tokens\n")
        for _ in range(5_000):
            file.write("task-12345,before,1,s1,1,0.123456,123.45,123456\n" * 1_000)
        file.write("task-12345,after,1,s1,1,0.123456,123.45,123456\n")


def write_zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("xl/sharedStrings.xml", "w") as part:
        for _ in range(1_000):
            part.write(b" " * 1_000_000)


def measure(arguments, folder):
    start = time.perf_counter()
    command = [sys.executable, "-m", "twoarm", *arguments.split(), "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        document = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes, document


def kind_of_answer(document):
    if "findings" in document:
        return document["findings"][0]["code"]
    return document["outcomes"][0]["method"] if "outcomes" in document else "plan"


def cases(folder):
    """Each is a name, the command's arguments, the kind of answer expected and the most seconds that it may take."""
    for name, file, write, expected, most_seconds in [
        ("20,000 tasks x 5, acceptance", "a.csv", partial(write_trial, amounts=False), "exact", 5),
        ("20,000 tasks x 5, four outcomes", "b.csv", partial(write_trial, amounts=True), "exact", 10),
        ("5,000,001 rows, refused", "c.csv", write_too_many_rows, "too_many_rows", 2),
        ("1 GB zip bomb, refused", "d.xlsx", write_zip_bomb, "too_large", 2),
    ]:
        write(Path(folder, file))
        yield name, f"analyse {file} --control before --treatment after", expected, most_seconds
    for question in [
        "--tasks 20",
        "--effect 0.1",
        "--tasks 100000 --repetitions 1000 --effect 0.001",
        "--budget 1000 --job-cost 1 --effect 0.08",
        "--budget 1000 --job-cost 1 --tasks 30 --outcome spend --sd 1",
    ]:
        yield f"power {question}", f"power {question}", "plan", 3
    slowest = "power --budget 100000 --job-cost 1 --tasks 150 --test score --effect 0.08"
    yield slowest, slowest, "plan", 5


def main():
    within = True
    print(f"{f'median of {RUNS}':68}{'seconds':>9}{'CPU':>7}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments, expected, most_seconds in cases(folder):
            *figures, documents = zip(*(measure(arguments, folder) for _ in range(RUNS)), strict=True)
            seconds, processor, megabytes = map(statistics.median, figures)
            found = kind_of_answer(documents[0])
            passed = found == expected and processor < most_seconds and megabytes < MOST_MB
            miss = "" if passed else f"  wanted {expected} within {most_seconds} s of CPU and {MOST_MB} MB; got {found}"
            print(f"{name:68}{seconds:9.2f}{processor:7.2f}{megabytes:9.0f}{miss}", flush=True)
            within &= passed
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
