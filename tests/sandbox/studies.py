"""A study of one task, run by the real command in a network namespace, with an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from support import netns
from support.engine import BASE, INSTALLED
from support.studies import TWOARM, Study


class Enclosed(Study):
    """With an `engine`, its jobs run in containers. Its PATH has busybox's `wget` and `nc`, as the image has."""

    def __init__(self, top, agent, engine=None, *, tasks=1, **suite):
        place = {"sandbox": "docker", "image": BASE} if engine else {"sandbox": "bubblewrap"}
        super().__init__(top, agent, strata=(tasks,), alpha=0.5, **place | suite)
        self.home, self.requests_log = Path(top, "home"), Path(top, "requests")
        (self.home / "bin").mkdir(parents=True)
        for name in ("wget", "nc") if INSTALLED.exists() else ():
            (self.home / "bin" / name).symlink_to(INSTALLED / "bin/busybox")
        folders = [
            *([engine.programs] if engine else []),
            self.home / "bin",
            Path(shutil.which("git")).parent,
            os.defpath,
        ]
        self.environment |= {"HOME": self.home, "PATH": os.pathsep.join(map(str, folders))}

    def _served(self, arguments):
        servers = [sys.executable, "-S", Path(__file__).with_name("servers.py"), self.requests_log]
        return [*servers, TWOARM, "-C", self.folder, *arguments]

    @contextmanager
    def start(self, *arguments):
        """The servers' process, whose one child is the command."""
        argv = netns.isolated(self._served(arguments), self.environment)
        with subprocess.Popen(
            argv, env={}, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        ) as servers:
            try:
                yield servers
            finally:
                with suppress(psutil.Error):
                    for runner in psutil.Process(servers.pid).children():
                        runner.kill()

    def command(self, *arguments, exits=0, **_):
        done = netns.run(self._served(arguments), self.environment, timeout=600)
        assert "Traceback" not in done.stderr, done.stderr[-800:]
        assert done.returncode == exits, done.stdout[-1500:] + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.command(*arguments, "--json", **options).stdout)

    def piloted(self, *flags, **options):
        self.unregistered()
        return self.run(*flags, **options)

    def stored(self, pattern):
        return sorted((self.folder / "runs/main").rglob(pattern))

    def records(self):
        return {path.stem: json.loads(path.read_text()) for path in self.stored("*--*.json")}

    def journal(self):
        return [json.loads(line) for path in self.stored("journal*") for line in path.read_text().split("\n")[:-1]]

    def events(self, event):
        return [entry for entry in self.journal() if entry["event"] == event]

    def logs(self, name="session-1.log"):
        """By arm, that of its last job."""
        found = sorted((self.folder / ".twoarm").rglob(name))
        return {path.parents[1].name.split("--")[1]: path.read_text() for path in found}

    def requests(self):
        return set(self.requests_log.read_text().splitlines()) if self.requests_log.exists() else set()
