"""What running `prepare` once for each task and arm saves.

The same sealed trial runs under bubblewrap, and with no sandbox, where paths differ and every job is prepared anew.
"""

import argparse
import json
import tempfile
from pathlib import Path

import synthetic
from measuring import print_table, tell, twoarm

AT_ONCE = 2
WAYS = {"for every job": "none", "once for each task and arm": "bubblewrap"}


def write_study(top, sandbox, tasks, repetitions, seconds):
    """Each task has a fixture of its own, since tasks that start alike would share one `prepare`."""
    fixtures = [top / f"fixture{number}" for number in range(tasks)]
    for fixture in fixtures:
        synthetic.write_fixture(fixture, 20)
    synthetic.write_study(study := top / sandbox, fixtures, repetitions, sandbox=sandbox)
    for file in study.glob("tasks/*/task.yaml"):
        task = json.loads(file.read_text()) | {"prepare": [f"sleep {seconds}"]}
        # With no reference there is no proof to wait for, which is not what is measured.
        file.write_text(json.dumps({key: value for key, value in task.items() if key != "reference"}))
    return study


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--repetitions", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    jobs, times = 2 * options.tasks * options.repetitions, {}
    with tempfile.TemporaryDirectory() as top:
        for way, sandbox in WAYS.items():
            tell(f"prepare {way}")
            study = write_study(Path(top), sandbox, options.tasks, options.repetitions, options.seconds)
            synthetic.register(study)
            times[way] = twoarm(study, "run", synthetic.SUITE, "--jobs", str(AT_ONCE))[0].seconds
            synthetic.require_all_passed(study, jobs, sandbox)
    rows = [[way, f"{seconds:.0f}", f"{seconds / times['for every job']:.0%}"] for way, seconds in times.items()]
    title = f"{jobs} jobs, {AT_ONCE} at a time, with a `prepare` of {options.seconds:g} s."
    print_table(title, ["`prepare` runs", "seconds", "share"], rows)


if __name__ == "__main__":
    main()
