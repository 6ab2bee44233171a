"""Small studies with shell agents, driven through the installed command.

A task is solved by writing `right` into answer.txt. An agent's script has $task, $ARM, `spend USD` and `solve`.
Outside the sandbox it also has $PROBE, a folder of the test's, where every launch is noted.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import psutil
import pytest
import yaml
from click.testing import CliRunner
from support.fake_executor import fake_executor

import twoarm
from twoarm.cli.main import main

TWOARM = str(Path(sys.executable).with_name("twoarm"))
HELPS = 'spend 0.25; [ "$ARM" = guided ] && solve; exit 0'
SOLVES = "spend 0.25; solve"
PRELUDE = """\
read -r task
spend() {
    printf '{"cost_usd": %s, "input_tokens": 900, "output_tokens": 100}' "$1" > "$TWOARM_USAGE_FILE.new"
    mv "$TWOARM_USAGE_FILE.new" "$TWOARM_USAGE_FILE"
}
solve() { echo right > answer.txt; }
once() { mkdir "$PROBE/once-$1" 2>/dev/null; }
[ -w "$PROBE" ] && echo "$task $ARM $TWOARM_SEED" >> "$PROBE/launches"
"""
FILES = {
    "fixture/answer.txt": "wrong\n",
    "fixture/tests/visible.sh": "test -s answer.txt\n",
    "hidden/hidden.sh": "grep -qx right answer.txt\n",
    "fix.patch": "--- a/answer.txt\n+++ b/answer.txt\n@@ -1 +1 @@\n-wrong\n+right\n",
}
GATES = ["visible_tests", "acceptance_tests", "tests_kept", "sessions_completed"]


def _sandbox_works():
    argv = [shutil.which("bwrap"), "--ro-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "true"]
    return bool(argv[0]) and subprocess.run(argv, capture_output=True).returncode == 0


needs_sandbox = pytest.mark.skipif(not _sandbox_works(), reason="bubblewrap is not installed, or does not work here")
both_sandboxes = pytest.mark.parametrize("sandbox", ["none", pytest.param("bubblewrap", marks=needs_sandbox)])


class Study:
    """Edit `methodology`, `suite`, `registration` or `task` (shared by all tasks), then `save` or `seal`."""

    fake = False

    def __init__(self, top, agent=HELPS, *, strata=(3, 3), repetitions=1, ceiling=100, cap=1, alpha=0.05, **suite):
        self.folder, self.probe, self.scratch = (Path(top, name) for name in ("study", "probe", "scratch"))
        for folder in (self.probe, self.scratch):
            folder.mkdir(parents=True)
        self.environment = {"PROBE": str(self.probe), "TMPDIR": str(self.scratch)}
        self.strata = {name: [f"{name}{n}" for n in range(size)] for name, size in zip("abcdef", strata, strict=False)}
        self.methodology = {
            "schema": "economics-methodology/v1",
            "version": 1,
            "variants": [{"id": arm, "env": {"ARM": arm}} for arm in ("baseline", "guided")],
            "success": [{"id": gate} for gate in GATES],
        }
        self.task = {
            "schema": "economics-task/v1",
            "fixture": "fixture",
            "verify": 'for test in tests/*.sh; do sh "$test" || exit 1; done',
            "acceptance": "hidden",
            "reference": "fix.patch",
        }
        self.registration = {
            "strata": [{"id": name, "tasks": [*tasks]} for name, tasks in self.strata.items()],
            "outcomes": [{"id": "acceptance", "role": "primary"}, {"id": "spend", "role": "secondary"}],
            "acceptance": {"gates": GATES[:3]},
            "analysis": {"test": "sign_flip", "alpha": alpha},
            "mde": {"effect": 0.3},
            "run_order": {"seed": 7},
            "stopping": {"repetitions": repetitions, "budget_ceiling_usd": ceiling, "interim_analysis": "none"},
        }
        self.suite = {
            "schema": "economics-suite/v1",
            "id": "main",
            "version": 1,
            "kind": "live",
            "harness": "command",
            "command": ["sh", "../agent.sh"],
            "control": "baseline",
            "treatment": "guided",
            "max_budget_usd_per_session": cap,
            "sandbox": "none",
            "pass_env": ["PROBE"],
            "registration": self.registration,
            **suite,
        }
        for name, text in (FILES | {"agent.sh": PRELUDE + agent + "\n"}).items():
            self.write(name, text)
        self.save()

    @classmethod
    def tiny(cls, top, agent=HELPS, **settings):
        """Two tasks and four jobs, for tests that need no verdict."""
        return cls(top, agent, strata=(2,), alpha=0.5, **settings)

    @property
    def task_ids(self):
        return [task for tasks in self.strata.values() for task in tasks]

    @property
    def runs(self):
        return self.folder / "runs/main" / f"v{self.suite['version']}"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def save(self):
        self.write("methodology.yaml", yaml.safe_dump(self.methodology, sort_keys=False))
        self.write("suites/main.yaml", yaml.safe_dump(self.suite, sort_keys=False))
        for name in self.task_ids:
            task = {"id": name, "sessions": [{"text": f"{name}\n"}]} | self.task
            self.write(f"tasks/{name}/task.yaml", yaml.safe_dump(task, sort_keys=False))
        return self

    def unregistered(self):
        self.suite |= {"tasks": self.task_ids, "repetitions": self.registration["stopping"]["repetitions"]}
        del self.suite["registration"]
        return self.save()

    def _executor(self):
        return fake_executor(self.probe) if self.fake else nullcontext()

    def seal(self):
        with self._executor():
            twoarm.register(self.save().folder, "main", accept_underpowered=True)
        return self

    @contextmanager
    def start(self, *arguments, program=(TWOARM,), **options):
        argv = [*program, "-C", self.folder, *map(str, arguments)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(argv, env=os.environ | self.environment, text=True, **streams | options) as process:
            try:
                yield process
            finally:
                process.kill()

    def command(self, *arguments, exits=0, **options):
        """In this process, unless `options` are given for another: `program=(TWOARM,)` is enough."""
        if options or threading.current_thread() is not threading.main_thread():
            with self.start(*arguments, **options) as process:
                streams = process.communicate(timeout=300)
            done = subprocess.CompletedProcess(process.args, process.returncode, *streams)
        else:
            with self._executor():
                done = in_process("-C", self.folder, *arguments, env=self.environment)
        assert "Traceback" not in done.stderr, done.stderr
        assert exits in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.command(*arguments, "--json", **options).stdout)

    def run(self, *flags, **options):
        return self.json("run", "main", *flags, **options)

    def refusal(self, *arguments):
        return self.json(*arguments, exits=2)["findings"]

    def summary(self, **options):
        return twoarm.summarise(self.folder, "main", **options)

    def order(self):
        return twoarm.plan(self.folder, "main")["jobs"]

    def launches(self):
        """The task and arm of every start of an agent, as the agents themselves noted them."""
        log = self.probe / "launches"
        return [tuple(line.split()[:2]) for line in log.read_text().splitlines()] if log.exists() else []

    def journal(self):
        return [json.loads(line) for line in (self.runs / "journal.jsonl").read_text().splitlines()]

    def records(self):
        return {path.stem: json.loads(path.read_text()) for path in sorted(self.runs.glob("*--*.json"))}

    def gates(self):
        """The distinct results of the gates over all jobs."""
        checks = (record["outcome"]["checks"] for record in self.records().values())
        distinct = {tuple((check["id"], check["passed"]) for check in each) for each in checks}
        return [dict(each) for each in sorted(distinct)]

    def processes(self):
        """Those that still live of all that this study's runs started."""
        found = []
        for process in psutil.process_iter(["name"]):
            try:
                # A sandbox has a TMPDIR of its own, and a gate gets no PROBE.
                named = process.environ()
                if named.get("TMPDIR", "").startswith(str(self.scratch)) or named.get("PROBE") == str(self.probe):
                    found.append(process)
            except psutil.Error:
                continue
        return found


def in_process(*arguments, env=None):
    """The command, without the cost of starting Python and importing it again."""
    argv = [str(each) for each in arguments]
    with mock.patch.object(tempfile, "tempdir", None):
        result = CliRunner().invoke(main, argv, env=env, catch_exceptions=False, prog_name="twoarm")
    return subprocess.CompletedProcess(argv, result.exit_code, result.stdout, result.stderr)


def codes(findings):
    return sorted({finding["code"] for finding in findings})


def findings_of(folder):
    try:
        twoarm.load(folder)
    except twoarm.Refused as refused:
        return [finding.as_json() for finding in refused.findings]
    return []


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "what the test waited for did not happen"
        time.sleep(0.02)


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "init.defaultBranch=main"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    argv = ["git", "-C", folder, *settings, *arguments]
    return subprocess.run(argv, check=True, capture_output=True, text=True, env=environment).stdout.strip()


def commit_all(folder, message="Commit"):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", message)
    return git(folder, "rev-parse", "HEAD")
