"""A small registered study on the driver's disk, run by the real command beside the cluster's head."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cluster.machines import PATIENCE_S, command_of
from support.studies import TWOARM, Study, wait_until

CAP_MICROUSD = 1_000_000


class ClusterStudy(Study):
    """Its agents note their launches in `probe`, which every machine sees, and wait while they are held."""

    def __init__(self, cluster):
        super().__init__(tempfile.mkdtemp(dir=cluster.private))
        self.cluster, self.probe, self._drivers = cluster, Path(tempfile.mkdtemp(dir=cluster.root)), []
        self.environment = {name: str(value) for name, value in cluster.environment.items()} | {
            "TMPDIR": str(self.scratch),
            "WORKER": "driver",
            "AGENT_KEY": "the driver's",
        }
        self.write("agent.py", Path(__file__).with_name("agent.py").read_text())
        self.suite["command"] = [sys.executable, "-IS", "../agent.py", str(self.folder), str(self.probe)]
        self.suite |= {"pass_env": ["WORKER", "AGENT_KEY"], "expose": [str(self.probe)]}

    def start(self, *arguments, program=(TWOARM,)):
        argv = self.cluster.beside_the_head([*program, "-C", self.folder, *arguments])
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self._drivers.append(subprocess.Popen(argv, env=self.environment, cwd=self.probe, text=True, **streams))
        return self._drivers[-1]

    def start_run(self, *, on_cluster=True, **options):
        place = ["--cluster", self.cluster.address] * on_cluster
        return self.start("run", "main", "--json", "--jobs", "4", *place, **options)

    def start_held(self, *, on_cluster=True):
        """Returns once the driver has heard from four agents what they have spent so far."""

        def heard():
            notes = self.folder.glob(".twoarm/main/v1/*/*/spent")
            return sum(note.read_text().split()[:1] == ["125000"] for note in notes) == 4

        (self.probe / "hold").touch()
        driver = self.start_run(on_cluster=on_cluster)
        wait_until(lambda: heard() or driver.poll() is not None, PATIENCE_S)
        assert heard(), driver.communicate()
        return driver

    def release(self):
        (self.probe / "hold").unlink(missing_ok=True)

    def close(self):
        self.release()
        for driver in self._drivers:
            driver.kill()
            driver.wait()

    def agents(self, worker):
        return [process for process in self.cluster.processes(worker) if str(self.probe) in command_of(process)]

    def entries(self, event):
        return [entry for entry in self.journal() if entry["event"] == event]

    def check_every_launch_is_on_record(self):
        launched = Counter(entry["job"] for entry in self.entries("launch"))
        assert Counter(job for job, _ in self.launches()) == launched
        assert Counter(entry["job"] for entry in self.entries("record") + self.entries("void")) == launched
        assert self.json("verify", "main")["findings"] == []


def document(driver, exits=0):
    """All of its standard output, which must be one JSON document."""
    output, error = driver.communicate(timeout=PATIENCE_S)
    assert driver.returncode == exits, output + error
    assert "Traceback" not in error
    return json.loads(output)
