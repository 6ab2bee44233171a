"""A proof that held is not made again, until something that it rests on changes."""

import json
import os

import pytest
from support.studies import Study

# Each run of the tests is noted, with the arm's file if there is one.
VERIFY = 'echo "$(cat AGENTS.md 2>/dev/null)" >> {log}; sh tests/hidden.sh && echo "ok 1 solved"; echo 1..1'


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path, strata=(8,))
    study.methodology["variants"][1] = {"id": "guided", "files": "guided"}
    study.registration["acceptance"]["gates"] = ["acceptance_tests"]
    study.write("guided/AGENTS.md", "guided")
    study.save()
    for name in study.task_ids:
        task = study.task | {"id": name, "sessions": [{"text": name}], "tests": "tests.json"}
        task["verify"] = f": {name}; " + VERIFY.format(log=study.probe / "tested")
        study.write(f"tasks/{name}/task.yaml", json.dumps(task))
    study.write("tests.json", json.dumps({"fail_to_pass": ["solved"]}))
    return study


def runs_of_tests(study, *command, exits=0):
    (log := study.probe / "tested").write_text("")
    study.command(*command, exits=exits)
    return log.read_text().splitlines()


def register(study):
    return runs_of_tests(study, "register", "main", "--accept-underpowered")


def test_sealing_again_proves_only_what_changed(study):
    assert len(register(study)) == 8 * 3 + 4 * 2
    assert register(study) == []
    study.write("guided/AGENTS.md", "another draft")
    assert set(register(study)) == {"another draft"}
    study.write("hidden/hidden.sh", "grep -q right answer.txt\n")
    assert len(register(study)) == 8 * 3 + 4 * 2


def test_tasks_that_were_proved_alone_are_only_sampled_in_the_arms(study):
    assert len(runs_of_tests(study, "references")) == 8 * 4
    assert runs_of_tests(study, "references") == []
    assert len(register(study)) == 4 * 3 + 4 * 2
    assert json.loads((study.runs / "seal.json").read_text())["preflight"]["proved_tasks"] == 8


def test_a_program_that_is_installed_or_removed_makes_every_proof_stale(study, tmp_path):
    (tools := tmp_path / "bin").mkdir()
    study.environment["PATH"] = f"{tools}:{os.environ['PATH']}"
    runs_of_tests(study, "references", "a0")
    (tools / "pytest").touch()
    assert len(runs_of_tests(study, "references", "a0")) == 4


def test_a_failed_proof_is_never_kept(study):
    study.write("hidden/hidden.sh", "false\n")
    assert runs_of_tests(study, "references", "a0", exits=1) == runs_of_tests(study, "references", "a0", exits=1) != []
