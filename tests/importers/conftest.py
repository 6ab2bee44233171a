import gzip
import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from twoarm.cli.main import main


@pytest.fixture
def analyse(tmp_path, monkeypatch):
    """The command's JSON, run in a folder that has the sample logs. Its `notes` are what it said on standard error."""
    logs = Path(__file__).with_name("logs")
    shutil.copy(logs / "old.eval", tmp_path)
    for packed in logs.glob("*.gz"):
        (tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    monkeypatch.chdir(tmp_path)

    def run(paths, control, treatment, *flags, text=False):
        words = ["analyse", *paths.split(), "--control", control, "--treatment", treatment, *flags]
        done = CliRunner().invoke(main, words + ["--json"] * (not text), catch_exceptions=False)
        return " ".join(done.stdout.split()) if text else json.loads(done.stdout) | {"notes": done.stderr}

    return run
