"""The package, installed outside the checkout. Its dependencies are borrowed from the tests' own environment."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support.studies import commit_all

TOP = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(tmp_path, source):
    project, environment = tmp_path / "project", tmp_path / "environment"
    shutil.copytree(TOP / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(TOP / name, project)
    commit_all(project)
    wanted = f"git+{project.as_uri()}" if source == "git" else project
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, wanted], check=True, capture_output=True)
    shutil.rmtree(project)
    venv.create(environment, symlinks=True)
    install = [*PIP, "--python", environment / "bin/python", "install", *OFFLINE, *tmp_path.glob("*.whl")]
    subprocess.run(install, check=True, capture_output=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    done = subprocess.run([environment / "bin/twoarm", "demo", "--json"], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["pairs"] == {"planned": 60, "complete": 60}
    assert "nominal" in done.stderr
    assert (packages / "twoarm/py.typed").exists()
