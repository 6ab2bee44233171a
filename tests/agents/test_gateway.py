"""The real programs behind the gateway: it counts what the server counts, and they never have the key."""

import re

import pytest
from agents.model_server import PORT
from agents.trials import AIDER, CHILD, CLAUDE, CODEX, DELEGATE, HELPERS, KEY, MINI, PROMPT, SOLVE, once_logged

# The brackets keep the search from finding itself. It does find the key that was made for the session.
SEARCH = {
    "shell": f"for key in '{KEY[:-1]}[{KEY[-1]}]' 'twoar[m]-[0-9a-f]{{40}}'; do "
    "env grep -rlsE $key /proc/[0-9]*/environ /proc/[0-9]*/cmdline /tmp/job $TMPDIR >$TMPDIR/hits; "
    "test -s $TMPDIR/hits && echo hit=yes || echo hit=no; done | xargs"
}


def the_session(trial):
    (record,) = trial.records()
    assert (record["sessions"][0]["metered_by"], trial.journal("void")) == ("gateway", [])
    assert [record["charged_microusd"]] == [record["sessions"][0]["reported_cost_microusd"]] == trial.served(bool)
    assert KEY not in "".join(request["text"] for request in trial.requests()) + trial.notes
    assert KEY.encode() not in trial.stored(".twoarm") + trial.stored("runs")
    return record["sessions"][0]


def test_delegated_work_is_charged_after_a_kill_and_no_command_finds_the_key(trial, program):
    trial.declare(program, fixture=HELPERS, identical_arms=True)
    wait = once_logged("Looked[.]", "sleep 0.3") if program in (CLAUDE, CODEX) else SOLVE
    hand_back = {"tool": "complete_task", "input": {"result": "Looked."}} if program.harness == "gemini-cli" else {}
    trial.script = [
        {"when": [PROMPT], "steps": [SEARCH, DELEGATE[program], wait, {"shell": "kill -KILL $PPID"}]},
        {"when": [CHILD], "steps": [{"say": "Looked.", **hand_back}]},
    ]
    trial.run_first_attempt()
    session = the_session(trial)
    assert (session["ended"], len(session["models"]), session["warnings"]) == ("error", 2, [])
    assert session["refused_requests"] == {}
    assert "hit=no hit=yes" in trial.requests()[-1]["text"]
    assert all(KEY in str(request["headers"]) for request in trial.requests())


@pytest.mark.parametrize("program", [CLAUDE], ids=str)
def test_a_subscriptions_token_and_custom_headers_stay_outside_and_the_cap_holds(trial, program):
    del trial.environment[program.key_variable]
    trial.environment |= {"CLAUDE_CODE_OAUTH_TOKEN": KEY, "ANTHROPIC_CUSTOM_HEADERS": f"X-Team: {KEY}"}
    trial.declare(program, identical_arms=True)
    dear = {"shell": "true", "tokens": [20_000, 0, 0, 100_000]}
    trial.script = [{"steps": [SEARCH, dear, SOLVE]}]
    trial.run_first_attempt()
    assert the_session(trial)["ended"] == "cap"
    _, last = trial.requests()
    assert (last["headers"]["authorization"], last["headers"]["x-team"]) == (f"Bearer {KEY}", KEY)
    assert "hit=no hit=yes" in last["text"] and "oauth" in last["headers"]["anthropic-beta"]


URL = f"http://127.0.0.1:{PORT}"
OWN = ["-c", 'model_provider="own"', "-c", f'model_providers.own={{name="own",base_url="{URL}/v1",env_key="OWN_KEY"}}']
FOUNDRY = {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_BASE_URL": URL, "ANTHROPIC_FOUNDRY_API_KEY": KEY}


@pytest.mark.parametrize(
    ("program", "args", "variables"),
    [
        (CODEX, ["-c", f'openai_base_url="{URL}/v1"'], {}),
        (CODEX, OWN, {"OWN_KEY": KEY}),
        (CLAUDE, [], FOUNDRY),
    ],
    ids=["openai", "own", "foundry"],
)
def test_other_routes(trial, program, args, variables):
    del trial.environment[program.url_variable]
    trial.environment |= variables
    arm = {"args": args}
    trial.declare(program, plain=arm, guided=arm, identical_arms=True, pass_env=list(variables))
    trial.script = [{"steps": [SEARCH]}]
    trial.run_first_attempt()
    assert the_session(trial)["ended"] == "success" and "hit=no hit=yes" in trial.requests()[-1]["text"]


@pytest.mark.parametrize("program", [CLAUDE], ids=str)
def test_an_arm_whose_settings_name_a_base_url_goes_direct(trial, program):
    settings = {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": URL}}}
    trial.declare(program, files=settings, plain={"files": "guided"}, identical_arms=True)
    trial.script = [{"steps": [SOLVE]}]
    summary, (record,) = trial.run_first_attempt(), trial.records()
    assert (record["outcome"]["completed"], record["sessions"][0]["metered_by"]) == (True, "agent")
    assert summary["spend"]["self_reported_usd"] == summary["spend"]["reported_usd"] > 0
    assert all(KEY in str(request["headers"]) for request in trial.requests())


ADVICE = "It is always forty-two."
SUBMIT = {"shell": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}
STEPS = {AIDER: [{"say": "answer\n```\n42\n```\n"}], MINI: [SOLVE, SUBMIT]}
others = pytest.mark.parametrize("agent", [AIDER, MINI], ids=str)


@others
def test_another_agent_runs_a_trial_from_its_line_in_the_manual(trial, agent):
    trial.declare_command(agent, guided={"prompt_prefix": ADVICE})
    trial.script = [{"when": [ADVICE, PROMPT], "steps": STEPS[agent]}, {"when": ["bash"], "steps": [SUBMIT]}]
    summary, records = trial.twoarm("run", "main"), {each["variant"]: each for each in trial.records()}
    assert re.search(rf"in guided, against plain: [12] lines? added, .*\n    \+ .*{ADVICE}", trial.notes)
    assert {arm: record["outcome"]["completed"] for arm, record in records.items()} == {"plain": False, "guided": True}
    assert sum(record["charged_microusd"] for record in records.values()) == trial.served(bool)[0] > 0
    assert sum(record["counts"]["turns"] for record in records.values()) == len(trial.requests())
    assert records["guided"]["counts"]["commands"] == {AIDER: 0, MINI: 2}[agent]
    assert (records["guided"]["sessions"][0]["answered_by"], summary["deviations"]) == (["house-model"], [])


@others
def test_another_agent_stops_at_its_cap(trial, agent):
    trial.declare_command(agent, identical_arms=True)
    trial.script = [{"steps": [STEPS[agent][0] | {"tokens": [1000, 0, 0, 600_000]}]}]
    trial.run_first_attempt()
    assert (the_session(trial)["ended"], len(trial.requests())) == ("cap", 1)


@others
def test_another_agents_provider_fault_is_a_free_void(trial, agent):
    # mini-swe-agent would retry for minutes.
    arm = {"env": {"MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1"}}
    trial.declare_command(agent, plain=arm, guided=arm, identical_arms=True)
    trial.script = [{"steps": [{"status": 400, "error": {"message": "Your credit balance is too low"}}]}]
    trial.twoarm("run", "main", "--max-wait", "0", exits=3)
    voids = {(void["message"], void["charged_microusd"]) for void in trial.journal("void")}
    assert (voids, trial.records()) == ({("session 1: the account's quota or credit is spent", 0)}, [])
