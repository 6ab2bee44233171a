"""What a job starts from: one `prepare` for each task and arm, the same paths, and the user's tools."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox.studies import Enclosed
from support import netns
from support.studies import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.skipif(bool(netns.unavailable()), reason=netns.unavailable())]

RANDOM = "cat /proc/sys/kernel/random/uuid"


def test_prepare_runs_once_for_each_arm_and_jobs_start_from_untouched_copies(tmp_path):
    agent = """cat made ~/made; ./absolute; stat -c '%Y %a' made; echo "$PWD $HOME"
    echo spoiled | tee -a made >> ~/made; spend 0.25; solve"""
    study = Enclosed(tmp_path, agent, repetitions=3)
    study.task["prepare"] = [
        f"{RANDOM} | tee made > ~/made; touch -d @1000 made; chmod 600 made; sleep 0.3",
        """echo "cat $PWD/answer.txt" > absolute; chmod +x absolute""",
    ]
    study.methodology["variants"][1]["setup"] = ["true"]

    study.piloted("--jobs", "6")

    seen = {
        arm: {path.read_text() for path in study.folder.glob(f".twoarm/**/*{arm}*/*/session-1.log")}
        for arm in ("baseline", "guided")
    }
    (first,), (second,) = seen.values()
    assert first != second
    made, in_home, *rest = first.splitlines()
    assert (made, rest) == (in_home, ["wrong", "1000 600", "/tmp/job/work /tmp/job/home"])
    records = study.records().values()
    assert [record["outcome"]["completed"] for record in records] == [True] * 6
    assert len({(record["variant"], record["prepare_ms"]) for record in records}) == 2
    assert min(record["prepare_ms"] for record in records) >= 300


def test_with_no_sandbox_every_job_is_prepared_in_its_own_folder(tmp_path):
    study = Enclosed(tmp_path, '[ "$(cat where)" = "$PWD" ] && solve; spend 0.25', sandbox="none", repetitions=2)
    study.task["prepare"] = ["pwd > where"]
    study.piloted()
    assert [record["outcome"]["completed"] for record in study.records().values()] == [True] * 4


def test_tools_find_what_is_exposed_or_installed_for_the_user_in_the_fresh_home(tmp_path):
    python = os.path.realpath(sys.executable)
    study = Enclosed(tmp_path, "toolchain && installed && touch ~/.rustup/lock && solve; spend 0.25; ls -A ~")
    asked = [python, "-m", "site", "--user-site"]
    packages = Path(subprocess.run(asked, env={"HOME": study.home}, capture_output=True, text=True).stdout.strip())
    files = {
        study.home / ".rustup/toolchains/stable/rustc": "",
        study.home / ".ssh/key": "",
        study.home / "bin/toolchain": '#!/bin/sh\ntest -f "$HOME/.rustup/toolchains/stable/rustc"\n',
        study.home / ".local/bin/installed": f"#!{python}\nimport for_the_user\n",
        packages / "for_the_user.py": "",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    study.environment["PATH"] += f":{study.home}/.local/bin:{os.path.dirname(python)}"
    study.suite["expose"] = ["~/.rustup"]
    study.task["verify"] = f"toolchain && installed && {study.task['verify']}"

    study.piloted()

    assert [record["outcome"]["completed"] for record in study.records().values()] == [True] * 2
    assert study.logs()["guided"].split() == [".local", ".rustup"]
    assert not (study.home / ".rustup/lock").exists()
