"""What must be refused before any money moves."""

import shutil

import pytest
from agents.trials import CLAUDE, CODEX

GUIDED = {"prompt_prefix": "Take care."}
only_codex = pytest.mark.parametrize("program", [CODEX], ids=str)


def refusal(trial, *command):
    findings = trial.twoarm(*command, exits=2)["findings"]
    assert trial.requests() == trial.journal("launch") == []
    return "\n".join(finding["message"] for finding in findings)


def leave_only_tools_on_path(trial):
    (tools := trial.root / "tools").mkdir()
    for tool in ("git", "sh", "grep", "bwrap", "true"):
        (tools / tool).symlink_to(shutil.which(tool))
    trial.environment["PATH"] = tools


@pytest.mark.parametrize(
    ("program", "fixture", "path"), [(CLAUDE, {"CLAUDE.md": "Be brief."}, "AGENTS.md"), (CODEX, {}, "CLAUDE.md")]
)
def test_register_refuses_a_treatment_that_would_not_be_read(trial, program, fixture, path):
    trial.declare(program, fixture=fixture, files={path: "Run the tests."}, registered=True)
    assert f"would not read {path}" in refusal(trial, "register", "main", "--accept-underpowered")
    assert list(trial.study.rglob("seal.json")) == []


@only_codex
def test_a_model_with_no_price(trial, program):
    trial.declare(program, guided={"model": "house-model"})
    assert 'prices: {"house-model"' in refusal(trial, "run", "main")
    trial.declare(program, guided={"model": "house-model"}, registered=True)
    assert 'prices: {"house-model"' in refusal(trial, "register", "main", "--accept-underpowered")


@only_codex
def test_another_version(trial, program):
    trial.declare(program, guided=GUIDED, harness_version="0.0.1")
    said = refusal(trial, "run", "main")
    assert "0.0.1" in said and program.version in said


@only_codex
def test_missing_credentials(trial, program):
    trial.declare(program, guided=GUIDED)
    del trial.environment[program.key_variable]
    assert program.key_variable in refusal(trial, "run", "main")


@only_codex
def test_a_missing_program_stops_run_but_not_register(trial, program):
    trial.declare(program, guided=GUIDED, registered=True)
    leave_only_tools_on_path(trial)
    key = trial.environment.pop(program.key_variable)
    trial.twoarm("register", "main", "--accept-underpowered")
    trial.environment[program.key_variable] = key
    assert f"npm install -g {program.package}" in refusal(trial, "run", "main")
