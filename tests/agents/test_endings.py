"""How each program's failures are read. Each comes after paid work, which must be charged whatever the ending."""

import shutil

import pytest
from agents.model_server import PORT
from agents.trials import CHILD, CLAUDE, CODEX, DELEGATE, FEW_RETRIES, GEMINI, HELPERS, OPENCODE, SOLVE, once_logged

from twoarm.harnesses.protocol import Ending

first_two = pytest.mark.parametrize("program", [CLAUDE, CODEX], ids=str)


def bad_request(message, kind="invalid_request_error"):
    return {"status": 400, "error": {"type": kind, "message": message}}


NO_USAGE = bad_request("You're out of extra usage. Add more and keep going.")
TOO_LONG = {
    CLAUDE: bad_request("prompt is too long: 210000 tokens"),
    CODEX: {"failed": {"code": "context_length_exceeded", "message": "Your input exceeds the context window."}},
    GEMINI: bad_request("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
}
FILES = {".gemini/settings.json": {"general": {"maxAttempts": 1}}, **HELPERS}


def ending(solo, program, *steps, **more):
    report = solo.run(program, SOLVE, *steps, args=FEW_RETRIES[program], files=FILES, **more)
    assert report.usage.cost_microusd == solo.cost() > 0
    return report.ending, report.detail


def check(found, expected, words):
    assert found[0] == expected and words in found[1], found


@first_two
@pytest.mark.parametrize(
    ("step", "expected", "words"),
    [
        ({"status": 401}, Ending.VOID, "credentials"),
        ({"status": 429}, Ending.RATE_LIMITED, "rate limit"),
        ({"status": 503}, Ending.VOID, "server error"),
        (NO_USAGE, Ending.RATE_LIMITED, "quota"),
        (bad_request("Team 7 may not go on.", "budget_exceeded"), Ending.RATE_LIMITED, "quota"),
        (bad_request("Something that nobody has seen."), Ending.VOID, "not known to be the agent's"),
        ({"status": 503, "then": {"say": ""}}, Ending.FINISHED, ""),
    ],
    ids=["401", "429", "503", "no usage", "budget", "unknown", "mended"],
)
def test_a_providers_failure_is_never_the_agents(solo, program, step, expected, words):
    check(ending(solo, program, step), expected, words)


@pytest.mark.parametrize("program", [GEMINI, OPENCODE], ids=str)
def test_the_status_of_a_failure_is_read(solo, program):
    check(ending(solo, program, {"status": 401}), Ending.VOID, "credentials")


def test_opencode_has_finished_if_compaction_mended_a_request_that_was_too_long(solo):
    summarised = [
        {"when": ['"tools"', "All but done."], "steps": []},
        {"when": ['"tools"'], "steps": [SOLVE, TOO_LONG[CLAUDE]]},
    ]
    report = solo.run(OPENCODE, rules=[*summarised, {"steps": [{"say": "All but done."}]}])
    assert (report.ending, report.usage.cost_microusd, report.last_message) == (Ending.FINISHED, solo.cost(), "Done.")


@pytest.mark.parametrize("program", [CLAUDE, CODEX, GEMINI], ids=str)
def test_a_request_that_is_too_long_is_the_agents_own_failure(solo, program):
    check(ending(solo, program, TOO_LONG[program]), Ending.FAILED, "too long")


@pytest.mark.parametrize("step", [{"say": "", "stop": "refusal"}, bad_request("image exceeds 5 MB maximum")])
def test_what_the_provider_refuses_of_the_agents_is_its_own_failure(solo, step):
    check(ending(solo, CLAUDE, step), Ending.FAILED, "refused what the agent sent")


def test_a_provider_that_a_proxy_refuses_is_a_void_that_costs_nothing(solo, program):
    env = {"HTTPS_PROXY": f"http://127.0.0.1:{PORT}", program.url_variable: "https://model.invalid"}
    report = solo.run(program, env=env, args=FEW_RETRIES[program], files=FILES)
    assert (report.ending, report.usage.cost_microusd) == (Ending.VOID, 0)
    assert "proxy refused" in report.detail or "could not be reached" in report.detail


@first_two
def test_the_cost_of_a_killed_program_is_read_from_its_logs(solo, program):
    check(ending(solo, program, once_logged('"(msg|resp)_2"', "kill -KILL $PPID")), Ending.FAILED, "without finishing")


@first_two
def test_compaction_is_charged(solo, program):
    args = {CLAUDE: ["--autocompact", "100000"], CODEX: ["-c", "model_auto_compact_token_limit=100000"]}
    summary = {"say": "<summary>All but done.</summary>"}
    full = {"shell": "true", "tokens": [120_000, 0, 0, 100], "then": summary}
    rules = [{"when": ["All but done."], "steps": []}]
    report = solo.run(program, SOLVE, SOLVE, full, summary, rules=rules, args=args[program])
    assert (report.ending, report.usage.cost_microusd) == (Ending.FINISHED, solo.cost())
    assert "All but done." in solo.requests()[-1]["text"]


def test_a_quota_that_runs_out_in_delegated_work_voids_the_attempt(solo, program):
    wait = once_logged("out of extra usage", "sleep 0.3") if program in (CLAUDE, CODEX) else SOLVE
    check(ending(solo, program, DELEGATE[program], wait, child=[SOLVE, NO_USAGE]), Ending.RATE_LIMITED, "quota")


@pytest.mark.parametrize(("step", "expected"), [({"status": 503}, Ending.VOID), (TOO_LONG[CLAUDE], Ending.FINISHED)])
def test_claude_code_prints_nothing_of_a_failure_in_work_that_it_waits_for(solo, step, expected):
    waited_for = {"tool": "Agent", "input": {"description": "Look", "prompt": CHILD, "run_in_background": False}}
    assert ending(solo, CLAUDE, waited_for, child=[step])[0] == expected


def test_codex_runs_in_a_workspace_with_no_repository(solo):
    shutil.rmtree(solo.workspace / ".git")
    assert ending(solo, CODEX) == (Ending.FINISHED, "")
