"""Failures in whole trials. Each comes after paid work, which must be charged whatever the ending."""

import pytest
from agents.model_server import PORT
from agents.trials import CLAUDE, CODEX, KEY, RATES, SOLVE

only_claude = pytest.mark.parametrize("program", [CLAUDE], ids=str)


@pytest.fixture
def trial(trial, program):
    trial.declare(program, identical_arms=True)
    return trial


def the_void(trial):
    (void,) = trial.journal("void")
    assert [void["charged_microusd"]] == [void["reported_microusd"]] == trial.served()
    assert trial.records() == []
    return void


def the_session(trial):
    (record,), (entry,) = trial.records(), trial.journal("record")
    (session,) = record["sessions"]
    assert [entry["charged_microusd"]] == [session["reported_cost_microusd"]] == trial.served()
    assert trial.journal("void") == []
    gates = {check["id"]: check["passed"] for check in record["outcome"]["checks"]}
    return session | {"gates": gates, "models": record["models_reported"]}


@only_claude
def test_a_providers_failure_voids_the_attempt_and_its_words_are_masked(trial):
    trial.script = [{"steps": [SOLVE, {"status": 401, "error": {"type": "error", "message": f"Not for {KEY}"}}]}]
    trial.run_first_attempt()
    assert "refused the credentials" in the_void(trial)["message"]
    assert b"Not for [masked]" in trial.stored(".twoarm")
    assert KEY.encode() not in trial.stored(".twoarm") + trial.stored("runs") + trial.notes.encode()


@only_claude
def test_a_spent_quota_pauses_and_then_halts(trial):
    spent = {"type": "invalid_request_error", "message": "You're out of extra usage."}
    trial.script = [{"steps": [SOLVE, {"status": 400, "error": spent}]}]
    summary = trial.twoarm("run", "main", "--max-wait", "0", exits=3)
    assert "quota" in the_void(trial)["message"]
    assert summary["halt"]["code"] == "rate_limited"


@only_claude
def test_a_refused_connection_costs_nothing_and_halts_after_three_attempts(trial, program):
    trial.environment |= program.environment(PORT + 1) | {"CLAUDE_CODE_MAX_RETRIES": "0"}
    summary = trial.twoarm("run", "main", exits=3)
    assert "could not be reached" in summary["halt"]["message"]
    assert [void["charged_microusd"] for void in trial.journal("void")] == [0, 0, 0]
    assert trial.records() == []


def test_the_cap_stops_a_session(trial, program):
    # Past the cap, and short of twice the cap.
    dear = {"shell": "true", "tokens": [0, 0, 0, 1_200_000 // int(RATES[program.model.rpartition("/")[2]][3])]}
    trial.script = [{"steps": [SOLVE, dear, {"hang": True}]}]
    trial.run_first_attempt()
    session = the_session(trial)
    assert (session["ended"], session["metered_by"], len(trial.requests())) == ("cap", "gateway", 2)


@pytest.mark.parametrize("program", [CLAUDE, CODEX], ids=str)
def test_a_timeout_keeps_the_cost(trial, program):
    trial.declare(program, identical_arms=True, session_timeout_s=10)
    trial.script = [{"steps": [SOLVE, {"shell": "sleep 99"}, {"shell": "sleep 99"}]}]
    trial.run_first_attempt()
    assert the_session(trial)["ended"] == "timeout"
