"""Real repositories with made-up histories, and the installed command to run on them."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import yaml
from click.testing import CliRunner

from twoarm.cli.main import main

PROGRAMS = Path(sys.executable).parent
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
}
# Tests in shell, which start far quicker than any test runner.
SHELL_TESTS = 'for test in {tests}; do sh "$test" || exit 1; done'


class Repository:
    def __init__(self, folder, files):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.root = self.commit("Start the project", files)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]
        done = subprocess.run(["git", *identity, *arguments], cwd=self.folder, env=ENVIRONMENT, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def commit(self, message, files):
        """A file given as None is deleted."""
        write(self.folder, files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "--allow-empty-message", "-m", message)
        return self.git("rev-parse", "HEAD")

    def feature(self, name, message=None, files=None):
        """A file, and a shell test that it holds the right word."""
        own = {f"lib/{name}.txt": f"{name} works\n", f"tests/{name}.sh": f"grep -q works lib/{name}.txt\n"}
        return self.commit(message or f"Make the {name} page say whether it works", own | (files or {}))


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def twoarm(folder, *arguments, exit_code=0):
    """In this process, since starting another would take longer than most commands do."""
    with contextlib.chdir(folder):
        done = CliRunner().invoke(main, list(map(str, arguments)), env=ENVIRONMENT, catch_exceptions=False)
    assert done.exit_code == exit_code, done.output
    return done


def document(folder, *arguments, exit_code=0):
    return json.loads(twoarm(folder, *arguments, "--json", exit_code=exit_code).stdout)


def refusal(folder, *arguments):
    """The first finding."""
    return document(folder, *arguments, exit_code=2)["findings"][0]


def without_sandbox(study):
    for suite in study.glob("suites/*"):
        suite.write_text(suite.read_text().replace("sandbox: auto", "sandbox: none"))


def declared(path):
    return yaml.safe_load(path.read_bytes())


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add_task(study, name, lines=1, verify="sh tests/check.sh", **files):
    """A task written by hand, whose reference adds so many lines to a new file."""
    patch = f"--- /dev/null\n+++ b/answer\n@@ -0,0 +1,{lines} @@\n" + "+42\n" * lines
    task = {
        "schema": "economics-task/v1",
        "id": name,
        "fixture": "./fixture",
        "sessions": [{"text": "Write the answer."}],
        "verify": verify,
        "acceptance": "./hidden",
        "reference": "./fix.patch",
    }
    parts = {"fixture/README": "Hello\n", "hidden/check.sh": "grep 42 answer\n", "fix.patch": files.pop("patch", patch)}
    task = {key: value for key, value in (task | files).items() if value is not None}
    write(study / "tasks" / name, {"task.yaml": yaml.safe_dump(task), **parts})
