import pytest
from agents.trials import CLAUDE, CODEX, KEY, PROMPT, SOLVE

ADVICE = "The answer is always forty-two."


def session_costs(records):
    return [session["reported_cost_microusd"] for record in records for session in record["sessions"]]


def test_a_registered_trial_finds_the_treatment_and_costs_what_was_served(trial, program):
    guided = {"uptake": "echo 42"}
    files = {program.instructions: ADVICE}
    trial.declare(program, files=files, guided=guided, registered=True, harness_version=program.version)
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
    assert summary["uptake"] == "?"
    assert trial.twoarm("verify", "main")["findings"] == []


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


def test_each_session_of_a_job_has_its_own_cost_and_the_key_is_masked(trial, program):
    trial.declare(program, guided={"prompt_prefix": ADVICE}, sessions=2)
    trial.script = [{"steps": [{"shell": f"echo key=${program.key_variable}. | tee leak"}]}]
    trial.run_first_attempt()
    assert len(trial.served()) == 2
    assert session_costs(trial.records()) == trial.served()
    assert f"key={KEY}." in trial.requests()[-1]["text"]
    assert b"+key=" in trial.stored(".twoarm")
    assert KEY.encode() not in trial.stored(".twoarm") + trial.stored("runs")


def test_a_model_with_no_list_price_is_charged_at_the_suites(trial, program):
    prices = {"house-model": {"input": 1, "cached_input": 0.5, "output": 2}}
    trial.declare(program, guided={"prompt_prefix": ADVICE}, model="house-model", prices=prices)
    trial.script = [{"steps": [SOLVE]}]
    trial.run_first_attempt()
    assert session_costs(trial.records()) == trial.served() != []


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"])
def test_claude_code_logs_in_with_a_token(trial, variable):
    trial.declare(CLAUDE, guided={"prompt_prefix": ADVICE})
    trial.environment[variable] = trial.environment.pop(CLAUDE.key_variable)
    trial.run_first_attempt()
    assert [request["headers"]["authorization"] for request in trial.requests()] == [f"Bearer {KEY}"]
