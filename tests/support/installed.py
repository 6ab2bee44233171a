"""The package, installed outside the checkout. Its dependencies are borrowed from the tests' own environment."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from support.studies import commit_all

TOP = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def built_wheel(folder, *, from_git):
    project = folder / "project"
    shutil.copytree(TOP / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(TOP / name, project)
    commit_all(project)
    wanted = f"git+{project.as_uri()}" if from_git else project
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, wanted], check=True, capture_output=True)
    shutil.rmtree(project)
    return next(folder.glob("*.whl"))


def run_installed_demo(folder):
    """Leaves the wheel, `twoarm-demo`, and what the command printed as `stdout` and `stderr`."""
    environment = folder / "environment"
    venv.create(environment, symlinks=True)
    install = [*PIP, "--python", environment / "bin/python", "install", *OFFLINE, built_wheel(folder, from_git=True)]
    subprocess.run(install, check=True, capture_output=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    done = subprocess.run([environment / "bin/twoarm", "demo"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (folder / "stderr").write_text(done.stderr)
    (folder / "stdout").write_text(done.stdout)
