"""A real Ray cluster on one machine: a head, two workers, and a folder that only the driver can see."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import psutil
from support import netns

PATIENCE_S = 180
PATH = os.pathsep.join([str(Path(shutil.which("git")).parent), os.defpath])
WORKERS_KEY = "dummy-key-of-the-workers"
WORKERS = {"north": {"ANTHROPIC_API_KEY": "dummy", "NORTH_ONLY": "1"}, "south": {}}


def unavailable():
    return netns.unavailable() or ("" if find_spec("ray") else "needs Ray: pip install '.[ray]'")


def command_of(process):
    """Empty once it has ended."""
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


@dataclass(frozen=True)
class Worker:
    id: str
    pid: int
    scratch: Path

    def is_called(self, node_name):
        return node_name.endswith(self.id[:8])


class Machines:
    """`private` is the driver's disk: on the cluster, an empty folder stands in its place."""

    def __init__(self, root):
        self.root, self.private, self.workers = root, root / "private", {}
        self.spent = False
        for name in ("private", "home"):
            (root / name).mkdir()
        # With this file in HOME, Ray does not ask the clouds' metadata addresses where it is.
        (root / "home" / "ray_bootstrap_config.yaml").write_text("{}\n")
        self.environment = {
            "PATH": PATH,
            "HOME": root / "home",
            "RAY_TMPDIR": root,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_gcs_rpc_server_reconnect_timeout_s": "5",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": "dummy-token",
        }
        # Other tests load the machine: Ray's workers must neither yield to them nor be killed for their memory.
        settings = {"RAY_worker_niceness": "0", "RAY_memory_monitor_refresh_ms": "0"}
        settings |= {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}
        program = [shutil.which("unshare"), "--mount", sys.executable, Path(__file__).with_name("ray_host.py")]
        with (root / "host.log").open("w") as log:
            self._host = subprocess.Popen(
                netns.isolated([*program, self.private], self.environment | settings),
                env={},
                cwd=root,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        self.address = self._answer()

    def _answer(self):
        line = self._host.stdout.readline()
        assert line, (self.root / "host.log").read_text()
        return json.loads(line)

    def _ask(self, **request):
        print(json.dumps(request), file=self._host.stdin, flush=True)
        return self._answer()

    def restore(self):
        """Two living workers, on which no test has installed anything."""
        for name, variables in WORKERS.items():
            shutil.rmtree(own := self.root / name / "installed", ignore_errors=True)
            own.mkdir(parents=True)
            if name not in self.workers:
                scratch = Path(tempfile.mkdtemp(dir=own.parent))
                places = {"TMPDIR": str(scratch), "PATH": f"{own}{os.pathsep}{PATH}", "PYTHONPATH": str(own)}
                environment = places | {"WORKER": name, "AGENT_KEY": WORKERS_KEY} | variables
                self.workers[name] = Worker(*self._ask(add=environment), scratch)

    def install(self, name, file, text):
        """Where a worker looks first for programs and for Python modules."""
        (path := self.root / name / "installed" / file).parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def kill(self, *names):
        """As a power cut would: every process of these nodes at once."""
        doomed = [process for name in names for process in self.processes(name)]
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for process in doomed:
                with suppress(psutil.NoSuchProcess):
                    act(process)
        for name in names:
            self._ask(await_death=self.workers.pop(name).id)

    def kill_head(self):
        """The cluster is then of no more use."""
        workers = {process.pid for name in self.workers for process in self.processes(name)}
        for process in psutil.Process(self._host.pid).children():
            if process.pid not in workers:
                process.kill()
        self.spent = True

    def beside_the_head(self, argv):
        """The argv that runs `argv` in the cluster's network namespace, on the driver's disk. It ends in an exec."""
        as_owner = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        return [shutil.which("nsenter"), f"--target={self._host.pid}", "--net", *as_owner, *argv]

    def processes(self, name):
        return [node := psutil.Process(self.workers[name].pid), *node.children(recursive=True)]

    def actor(self, name):
        return next(process for process in self.processes(name) if command_of(process).startswith("ray::Node"))

    def leftovers(self):
        """What runs have left on the workers' disks."""
        return [path for worker in self.workers.values() for path in worker.scratch.iterdir()]

    def bytes_sent(self):
        lines = Path(f"/proc/{self._host.pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.split()[0] == "lo:")

    def close(self):
        self._host.communicate(timeout=PATIENCE_S)
