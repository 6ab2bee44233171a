"""Each failure comes after paid work, which must be charged whatever the ending."""

import pytest
from agents.model_server import PORT
from agents.trials import CLAUDE, CODEX, KEY, PROMPT, SOLVE

CHILD = "Look into it for me."
TOO_LONG = {
    CLAUDE: {"status": 400, "error": {"type": "invalid_request_error", "message": "prompt is too long: 210000 tokens"}},
    CODEX: {"failed": {"code": "context_length_exceeded", "message": "Your input exceeds the context window."}},
}
DELEGATE = {
    CLAUDE: {"tool": "Agent", "input": {"description": "Look", "prompt": CHILD, "model": "haiku"}},
    CODEX: {"tool": "spawn_agent", "namespace": "multi_agent_v1", "input": {"message": CHILD, "model": "gpt-5.6-luna"}},
}
# Codex's own five retries take six seconds.
ONE_RETRY = {CLAUDE: [], CODEX: ["-c", "model_providers.gateway.stream_max_retries=1"]}


@pytest.fixture
def trial(trial, program):
    trial.declare(program, plain={"args": ONE_RETRY[program]}, guided={"prompt_prefix": "Take care."})
    return trial


def once_logged(pattern, command):
    # Claude Code's shell has a `grep` function of its own.
    logged = f"env grep -rqsE '{pattern}' ~/.claude/projects ~/.codex/sessions"
    return {"shell": f"until {logged}; do sleep 0.1; done; {command}"}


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


@pytest.mark.parametrize(("status", "why"), [(401, "refused the credentials"), (503, "server error")])
def test_a_providers_failure_voids_the_attempt(trial, status, why):
    trial.script = [{"steps": [SOLVE, {"status": status, "error": {"type": "error", "message": f"Not for {KEY}"}}]}]
    trial.run_first_attempt()
    assert why in the_void(trial)["message"]
    assert b"Not for [masked]" in trial.stored(".twoarm")
    assert KEY.encode() not in trial.stored(".twoarm") + trial.stored("runs") + trial.notes.encode()


def test_a_failure_that_a_retry_mends_is_no_failure(trial):
    trial.script = [{"steps": [SOLVE, {"status": 503, "then": {"say": ""}}]}]
    trial.run_first_attempt()
    assert the_session(trial)["ended"] == "success"


def test_a_rate_limit_pauses_and_then_halts(trial):
    trial.script = [{"steps": [SOLVE, {"status": 429}]}]
    summary = trial.twoarm("run", "main", "--max-wait", "0", exits=3)
    assert "rate limit" in the_void(trial)["message"]
    assert summary["halt"]["code"] == "rate_limited"


def test_a_refused_connection_costs_nothing_and_halts_after_three_attempts(trial, program):
    trial.environment |= program.environment(PORT + 1)
    summary = trial.twoarm("run", "main", exits=3)
    assert "could not be reached" in summary["halt"]["message"]
    assert [void["charged_microusd"] for void in trial.journal("void")] == [0, 0, 0]
    assert trial.records() == []


def test_a_request_that_is_too_long_is_the_agents_own_failure(trial, program):
    trial.script = [{"steps": [SOLVE, TOO_LONG[program]]}]
    trial.run_first_attempt()
    session = the_session(trial)
    assert (session["ended"], session["gates"]) == ("error", {"acceptance_tests": True, "sessions_completed": False})


def test_the_cap_stops_a_session(trial, program):
    dear = {"shell": "sleep 1", "tokens": [100_000, 0, 0, 5000]}
    trial.script = [{"steps": [SOLVE, *[dear] * 20]}]
    trial.run_first_attempt()
    session = the_session(trial)
    assert session["ended"] == "cap"
    assert len(trial.requests()) == {CLAUDE: 4, CODEX: 3}[program]  # $0.375 and $0.65 a request, to pass $1


def test_a_timeout_keeps_the_cost(trial, program):
    trial.declare(program, guided={"prompt_prefix": "Take care."}, session_timeout_s=10)
    trial.script = [{"steps": [SOLVE, {"hang": True}]}]
    trial.run_first_attempt()
    assert the_session(trial)["ended"] == "timeout"


def test_the_cost_of_a_killed_program_is_read_from_its_logs(trial):
    trial.script = [{"steps": [SOLVE, once_logged('"(msg|resp)_2"', "kill -KILL $PPID")]}]
    trial.run_first_attempt()
    assert (the_session(trial)["ended"], len(trial.requests())) == ("error", 2)


def test_compaction_is_charged(trial, program):
    args = {CLAUDE: ["--autocompact", "100000"], CODEX: ["-c", "model_auto_compact_token_limit=100000"]}
    trial.declare(program, plain={"args": args[program]})
    summary = {"say": "<summary>All but done.</summary>"}
    full = {"shell": "true", "tokens": [120_000, 0, 0, 100], "then": summary}
    trial.script = [{"when": ["All but done."], "steps": []}, {"steps": [SOLVE, SOLVE, full, summary]}]
    trial.run_first_attempt()
    assert the_session(trial)["ended"] == "success"
    assert "All but done." in trial.requests()[-1]["text"]


def test_delegated_work_is_charged_at_its_own_models_price(trial, program):
    wait = {"shell": "until grep -qx 42 answer; do sleep 0.1; done; sleep 2"}
    trial.script = [{"when": [PROMPT], "steps": [DELEGATE[program], wait]}, {"when": [CHILD], "steps": [SOLVE]}]
    trial.run_first_attempt()
    session = the_session(trial)
    assert (session["ended"], len(session["models"])) == ("success", 2)
    assert set(session["models"]) == {request["model"] for request in trial.requests()}


def test_an_outage_in_delegated_work_voids_the_attempt(trial, program):
    wait = once_logged('"(apiErrorStatus|http_status_code)":429', "sleep 0.5")
    child = {"when": [CHILD], "steps": [SOLVE, {"status": 429}]}
    trial.script = [{"when": [PROMPT], "steps": [DELEGATE[program], wait]}, child]
    trial.run_first_attempt()
    assert "rate limit" in the_void(trial)["message"]
