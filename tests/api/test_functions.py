import inspect
import re
import subprocess
import sys

import pytest
from support.studies import Study

import twoarm


def test_each_function_returns_what_its_command_prints(tmp_path, monkeypatch):
    study = Study(tmp_path)
    monkeypatch.setenv("PROBE", str(study.probe))
    assert twoarm.load(study.folder) == study.json("check")
    assert twoarm.plan(str(study.folder), "main") == study.run("--dry-run")
    sealed = twoarm.register(study.folder, "main", accept_underpowered=True)
    summary = twoarm.run(study.folder, "main", jobs=2)
    assert sealed["registration_digest"] == summary["registration_digest"] == twoarm.digest(study.registration)
    assert summary["primary"]["verdict"] == "favourable"
    assert summary == twoarm.summarise(study.folder, "main") == study.json("summary", "main")
    assert twoarm.summarise(study.folder) == [summary | {"protocol": None, "protocol_state": None}]


def test_a_refusal_carries_its_findings(tmp_path):
    with pytest.raises(twoarm.Refused, match="Did you mean 'main'") as refused:
        twoarm.plan(Study(tmp_path).folder, "mian")
    assert [finding.code for finding in refused.value.findings] == ["unknown_suite"]


def test_the_promised_names_and_arguments_stand():
    functions = {name: getattr(twoarm, name) for name in twoarm.__all__ if inspect.isfunction(getattr(twoarm, name))}
    assert {name: " ".join(inspect.signature(each).parameters) for name, each in functions.items()} == {
        "digest": "value",
        "load": "study",
        "plan": "study suite",
        "register": "study suite accept_underpowered jobs",
        "run": "study suite jobs ceiling_usd max_wait_s cluster pause_at_ceiling finish",
        "summarise": "study suite suite_version",
    }


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "twoarm", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "scipy", "pydantic", "yaml", "rich", "jinja2", "ray", "psutil"}


def test_help_leads_with_try_and_groups_the_other_commands():
    done = subprocess.run([sys.executable, "-m", "twoarm", "--help"], capture_output=True, text=True, check=True)
    groups = re.findall(r"^(\S.*):\n  ([a-z]+) ", done.stdout, re.MULTILINE)
    assert groups[:2] == [("Start here", "try"), ("A trial step by step", "init")]
    assert "Commands" not in dict(groups)
