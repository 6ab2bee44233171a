"""What a job in a container costs beyond its agent: twoarm beside the bare `docker` commands, and beside Harbor.

All run the same Harbor tasks, two at a time, on an image that is already there: start a container, run a one-line
agent, copy the tests in, run them, read the reward, remove the container. It needs root, and tests/engine/install.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import synthetic
from measuring import TWOARM, measure, median, print_table, require, tell

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import engine as engines
from support import netns

AT_ONCE, REPETITIONS = 2, 3
IMAGE, FLOOR = "twoarm-benchmark", "bare `docker` commands"
SOLVE = "echo 42 > answer"
BARE = f"""
top=$1
one() {{
    name=$(docker run --detach --rm {IMAGE} sleep 600) || exit
    docker exec "$name" sh -c '{SOLVE}'
    docker cp "$top/set/task00000/tests" "$name:/tests"
    docker exec "$name" sh -c 'mkdir -p /logs/verifier; sh /tests/test.sh; cat /logs/verifier/reward.txt'
    docker rm --force "$name" >/dev/null
}}
for worker in $(seq {AT_ONCE}); do
    for job in $(seq $(($2 / {AT_ONCE}))); do one; done &
done
wait
"""
TASK = {
    "instruction.md": "Correct the answer.\n",
    "task.toml": f"[environment]\ndocker_image = '{IMAGE}'\n",
    "environment/Dockerfile": f"FROM {engines.BASE}\nWORKDIR /app\nRUN echo 41 > answer\n",
    "tests/test.sh": f"#!/bin/sh\nif {synthetic.CHECK}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n",
    "solution/solve.sh": f"#!/bin/sh\n{SOLVE}\n",
}


class Race:
    def __init__(self, top, engine, tasks):
        self.top, self.study, self.jobs = top, top / "study", 2 * tasks * REPETITIONS
        path = f"{engines.INSTALLED}/usr/bin:{Path(shutil.which('git')).parent}:{os.defpath}"
        self._variables = {
            "PATH": path,
            "HOME": top,
            "TMPDIR": top,
            "DOCKER_HOST": engine.host,
            "HARBOR_TELEMETRY": "0",
        }
        for number in range(tasks):
            synthetic.write(top / f"set/task{number:05}", TASK)
        engine.docker("build", "--tag", IMAGE, top / "set/task00000/environment")
        synthetic.write_study(self.study, [top] * tasks, REPETITIONS, sandbox="docker")
        shutil.rmtree(self.study / "tasks")
        self._run(TWOARM, "-C", self.study, "import", "harbor", top / "set")
        self._run(TWOARM, "-C", self.study, "register", synthetic.SUITE, "--accept-underpowered", "--jobs", AT_ONCE)

    def _run(self, *argv):
        return measure(netns.isolated(argv, self._variables), gauged=False, env={}, cwd=self.top)

    def twoarm(self):
        synthetic.forget_run(self.study)
        usage, _ = self._run(TWOARM, "-C", self.study, "run", synthetic.SUITE, "--jobs", AT_ONCE)
        synthetic.require_all_passed(self.study, self.jobs, "docker")
        return usage

    def bare(self):
        usage, output = self._run("sh", "-c", BARE, "bare", self.top, self.jobs)
        require(output == "1\n" * self.jobs, f"the bare commands gave the rewards {output.split()}")
        return usage

    def harbor(self, program, compose):
        """Its `oracle` agent runs the solution. The test engine has no networks, so none is asked for.

        Its idle container ignores SIGTERM, so it is spared the ten seconds that compose would wait for each.
        """
        shutil.rmtree(self.top / "jobs", ignore_errors=True)
        main = {"network_mode": "none", "stop_grace_period": "0s"}
        synthetic.write(self.top, {"offline.yaml": {"services": {"main": main}}})
        (plugins := self.top / ".docker/cli-plugins").mkdir(parents=True, exist_ok=True)
        shutil.copy(compose, plugins / "docker-compose")
        options = ["--agent", "oracle", "--n-attempts", 2 * REPETITIONS, "--n-concurrent", AT_ONCE, "--quiet", "--yes"]
        options += ["--no-delete", "--extra-docker-compose", "offline.yaml", "--jobs-dir", "jobs"]
        usage, _ = self._run(program.absolute(), "run", "--path", "set", *options)
        results = [json.loads(file.read_text()) for file in self.top.glob("jobs/*/*/result.json")]
        passed = sum((each["verifier_result"] or {}).get("rewards") == {"reward": 1} for each in results)
        require(passed == self.jobs, f"{passed} of Harbor's trials passed: {results and results[0]['exception_info']}")
        return usage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--harbor", type=Path, nargs=2, metavar=("HARBOR", "COMPOSE"), help="the two programs")
    options = parser.parse_args()
    require(not engines.unavailable(), engines.unavailable())
    with engines.started() as engine, tempfile.TemporaryDirectory() as top:
        race = Race(Path(top), engine, options.tasks)
        runs = {"twoarm": race.twoarm, FLOOR: race.bare}
        runs |= {"Harbor": lambda: race.harbor(*options.harbor)} if options.harbor else {}
        usages = {name: [] for name in runs}
        for number in range(options.rounds):
            for name, run in runs.items():
                usages[name].append(usage := run())
                tell(f"round {number + 1} of {options.rounds}, {name}: {usage.seconds:.1f} s")
    seconds = {name: median(each).seconds for name, each in usages.items()}
    rows = [[name, f"{each:.1f}", f"{each / seconds[FLOOR]:.2f}"] for name, each in seconds.items()]
    print_table(
        f"{race.jobs} jobs, {AT_ONCE} at a time; medians of {options.rounds}.", ["", "seconds", "time, bare = 1"], rows
    )


if __name__ == "__main__":
    main()
