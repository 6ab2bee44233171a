import re

import pytest
from agents.trials import CLAUDE, CODEX, KEY, PROMPT, SOLVE

ADVICE = "The answer is always forty-two."


def session_costs(records):
    return [session["reported_cost_microusd"] for record in records for session in record["sessions"]]


@pytest.mark.parametrize("program", [CLAUDE], ids=str)
def test_a_registered_trial_finds_the_treatment_and_costs_what_was_served(trial, program):
    arms = {arm: {"uptake": "echo 42"} for arm in ("plain", "guided")}
    files = {program.instructions: ADVICE}
    trial.declare(program, files=files, **arms, registered=True, harness_version=program.version)
    trial.script = [{"when": [ADVICE, PROMPT], "steps": [SOLVE]}]
    trial.twoarm("register", "main", "--accept-underpowered")
    assert trial.requests() == []
    summary = trial.twoarm("run", "main")

    primary, records = summary["primary"], trial.records()
    assert (summary["status"], summary["deviations"], summary["void_attempts"]) == (
        "complete", [], {"plain": 0, "guided": 0},
    )  # fmt: skip
    assert (primary["verdict"], primary["control"], primary["treatment"]) == ("favourable", 0, 1)
    assert primary["p_value"] == 2 / 2**6
    assert len(records) == 12
    assert session_costs(records) == trial.served()
    assert summary["spend"]["charged_usd"] == summary["spend"]["reported_usd"] == sum(trial.served()) / 1e6
    assert {(record["harness"]["version"], *record["models_reported"]) for record in records} == {
        (program.version, program.model)
    }
    assert summary["uptake"] == {"guided": {"jobs": 6, "used": 6}, "plain": {"jobs": 6, "used": 0}}
    assert [caveat["code"] for caveat in summary["caveats"]] == ["underpowered", "exit_code_only"]
    assert trial.twoarm("verify", "main")["findings"] == []


def test_another_model_or_version_in_mid_trial_is_a_deviation(trial):
    def run_one_pair(**answer):
        trial.script = [
            {"steps": [{"say": "No.", **answer, "then": {"say": "No.", **answer, "then": {"status": 429}}}]}
        ]
        return trial.twoarm("run", "main", "--max-wait", "0", exits=3)["deviations"]

    trial.declare(CLAUDE, guided={"harness": CODEX.harness, "model": CODEX.model}, registered=True)
    trial.twoarm("register", "main", "--accept-underpowered")
    assert run_one_pair() == []
    # Only one release is installed, so the upgrade is that release under another number.
    (trial.bin / "claude").rename(trial.bin / "old-claude")
    (trial.bin / "claude").write_text(f"#!/bin/sh\nold-claude \"$@\" | sed -u 's/{CLAUDE.version}/9.0.0/'\n")
    (trial.bin / "claude").chmod(0o755)
    other = "newer-model answered 1 job, so its figures are not those of the model that it names"
    assert run_one_pair(model="newer-model", headers={"openai-model": "newer-model"}) == [
        {"code": code, "message": f"The {message}."}
        for code, message in [
            ("wrong_model", f"arm plain asked for {CLAUDE.model}, but {other}"),
            ("wrong_model", f"arm guided asked for {CODEX.model}, but {other}"),
            ("harness_changed", f"agent of plain ran as {CLAUDE.version} (1 job), 9.0.0 (1 job)"),
            ("model_changed", f"agent of plain was answered by {CLAUDE.model} (1 job), newer-model (1 job)"),
            ("model_changed", f"agent of guided was answered by {CODEX.model} (1 job), newer-model (1 job)"),
        ]
    ]


def test_the_arms_may_use_different_programs(trial):
    trial.declare(CLAUDE, guided={"harness": CODEX.harness, "model": CODEX.model})
    trial.script = [{"steps": [SOLVE, {"shell": "env"}]}]
    trial.twoarm("run", "main")
    records = trial.records()
    assert [
        (each["harness"]["version"], each["models_reported"], each["outcome"]["completed"]) for each in records
    ] == [
        (CLAUDE.version, [CLAUDE.model], True),
        (CODEX.version, [CODEX.model], True),
    ]
    assert session_costs(records) == trial.served()
    shown = {request["model"]: request["text"] for request in trial.requests()}
    assert CODEX.url_variable in shown[CODEX.model] and CLAUDE.key_variable not in shown[CODEX.model]
    assert CLAUDE.url_variable in shown[CLAUDE.model] and CODEX.key_variable not in shown[CLAUDE.model]


@pytest.mark.parametrize("program", [CLAUDE, CODEX], ids=str)
def test_each_session_of_a_job_has_its_own_cost_and_its_own_key(trial, program):
    trial.declare(program, identical_arms=True, sessions=2)
    trial.script = [{"steps": [{"shell": f"echo key=${program.key_variable}. | tee leak"}]}]
    trial.run_first_attempt()
    assert len(trial.served()) == 2
    assert session_costs(trial.records()) == trial.served()
    assert len({key for each in trial.requests() for key in re.findall(r"key=(twoarm-\w+)", each["text"])}) == 2
    assert b"+key=" in trial.stored(".twoarm")
    assert KEY.encode() not in trial.stored(".twoarm") + trial.stored("runs")
