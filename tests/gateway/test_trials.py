"""Whole trials whose agent is one `command` line and `gateway`."""

import json
import signal
import sys

import psutil
import pytest
from gateway.provider import COST, KEY, MODEL, failure, message, message_chunks, stream
from support.studies import TWOARM, Study, both_sandboxes, codes, needs_sandbox, wait_until

# It asks until it is refused, or as often as $ASKS says. It also claims to have spent something else.
AGENT = """
import glob, json, os, sys, time, urllib.request
prompt, model = sys.argv[1:]
print(json.dumps({"prompt": prompt, "stdin": sys.stdin.read(), "environment": dict(os.environ)}), flush=True)
open(os.environ["TWOARM_USAGE_FILE"], "w").write('{"cost_usd": 50}')
time.sleep(0.15)
for _ in range(int(os.environ.get("ASKS", 1))):
    body = json.dumps({"model": model, "system": f"You are in {os.environ.get('ARM')}", "text": prompt}).encode()
    url, key = os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"]
    try:
        urllib.request.urlopen(urllib.request.Request(f"{url}/v1/messages", body, {"x-api-key": key})).read()
    except urllib.error.HTTPError as error:
        print(error.read().decode())
        sys.exit(0)
open("answer.txt", "w").write("right\\n")
print(7)
"""


@pytest.fixture
def study(tmp_path, provider):
    command = [sys.executable, "-IS", "../agent.py", "{prompt}", "{model}"]
    made = Study(tmp_path, strata=(1,), alpha=0.5, command=command, gateway="anthropic", model=MODEL)
    made.write("agent.py", AGENT)
    made.environment |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": provider.url}
    return made


def asks(study, times):
    for variant in study.methodology["variants"]:
        variant["env"]["ASKS"] = str(times)


def sealed(study):
    study.strata["a"].append("a1")
    study.registration["strata"][0]["tasks"].append("a1")
    return study.seal()


def stored(study):
    return "".join(path.read_text(errors="replace") for path in study.folder.rglob("*") if path.is_file())


def pilot_records(study):
    return [json.loads(path.read_text()) for path in sorted((study.folder / "runs").rglob("*--*.json"))]


@both_sandboxes
def test_a_pilot_is_metered_whatever_the_agent_claims_and_the_key_is_nowhere(study, provider, sandbox):
    prompt = "Mend `it`; $(touch ran) 'now' {model}\n"
    study.suite |= {"sandbox": sandbox, "pass_env": ["ANTHROPIC_API_KEY"]}
    study.task["sessions"] = [{"text": prompt}]
    done = study.unregistered().command("run", "main", "--json")
    for record in pilot_records(study):
        (session,) = record["sessions"]
        assert (session["metered_by"], session["reported_cost_microusd"], session["ended"]) == (
            "gateway",
            COST,
            "success",
        )
        assert (session["turns"], session["answered_by"], record["counts"]["test_runs"]) == (1, [MODEL], 1)
    printed = json.loads(next(study.folder.rglob("session-1.log")).read_text().partition("\n")[0])
    assert (printed["prompt"], printed["stdin"]) == (prompt, "")
    assert "[masked]" not in str(printed) and KEY not in stored(study) + done.stdout + done.stderr
    assert [request.headers["x-api-key"] for request in provider.requests] == [KEY] * 2
    assert ("+ You are in guided" in done.stderr) == (sandbox != "none")


@needs_sandbox
def test_the_provider_is_out_of_reach_but_through_the_gateway(study, provider):
    study.write("agent.py", AGENT.replace('os.environ["ANTHROPIC_BASE_URL"]', repr(provider.url)).replace("50", "null"))
    study.suite |= {"sandbox": "bubblewrap"}
    halt = study.unregistered().run(exits=3)["halt"]
    assert "no answer through the gateway" in halt["message"] and provider.requests == []


def test_an_agent_that_never_uses_its_gateway_cannot_set_its_own_cost(study):
    study.suite["command"] = ["sh", "../agent.sh"]
    summary = study.unregistered().run(exits=3)
    assert "no answer through the gateway" in summary["halt"]["message"] and summary["spend"]["reported_usd"] == 0


def test_a_session_ends_at_its_cap(study, provider):
    study.suite["max_budget_usd_per_session"] = 2.5 * COST / 1e6
    asks(study, 99)
    study.unregistered().run()
    ends = [(each["sessions"][0]["ended"], each["charged_microusd"]) for each in pilot_records(study)]
    assert (ends, len(provider.requests)) == ([("cap", 3 * COST)] * 2, 6)


def test_an_outage_is_void_though_the_agent_exits_0_and_its_spend_is_kept(study, provider):
    provider.answers = [message(), failure(503, f"Not for {KEY}"), message()]
    asks(study, 2)
    summary = sealed(study).run()
    (void,) = (entry for entry in study.journal() if entry["event"] == "void")
    assert (void["cause"], void["charged_microusd"], "server error" in void["message"]) == ("agent_void", COST, True)
    assert summary["spend"]["charged_usd"] == 9 * COST / 1e6 and KEY not in stored(study)
    assert summary["spend"]["self_reported_usd"] == 0


def test_a_cut_answer_is_charged_the_cap(study, provider):
    provider.answers = [stream(message_chunks()[:1]), message()]
    asks(study, 2)
    study.unregistered().run()
    costs = {(each["sessions"][0]["reported_cost_microusd"], each["charged_microusd"]) for each in pilot_records(study)}
    assert costs == {(None, 1_000_000), (2 * COST, 2 * COST)}


def test_an_unpriced_model_halts_until_an_amendment_gives_its_price(study, provider):
    provider.answers, study.suite["model"] = [message(model="house")], "house"
    summary = sealed(study).run(exits=3)
    assert (summary["halt"]["code"], summary["spend"]["charged_usd"], provider.requests) == ("unpriced_model", 0, [])
    assert "house" in summary["halt"]["message"] and "--price" in summary["halt"]["message"]
    for wrong in ("house", "house=1,2", "house=1,-1,2", "house=nan,0,0", "=1,1,1", f"{MODEL}=1,1,1"):
        assert codes(study.refusal("amend", "main", "--price", wrong, "--why", "It had none.")) == ["invalid_price"]
    study.command("amend", "main", "--price", "house=1,0.5,2", "--why", "It had none.")
    summary = study.run()
    assert (summary["spend"]["charged_usd"], codes(summary["deviations"])) == (4 * 2500 / 1e6, ["amended"])
    assert study.json("verify", "main")["findings"] == []


def test_a_judge_is_metered_too(study):
    study.write("rubric.md", "Score it.\n")
    study.methodology["outcomes"] = [{"id": "review", "judge": {"rubric": "./rubric.md"}, "better": "higher"}]
    spend = study.unregistered().run()["spend"]
    assert (spend["judges_usd"], spend["self_reported_usd"]) == (2 * COST / 1e6, 0)


def test_a_variant_may_have_the_gateway_to_itself(study):
    study.methodology["variants"][1] |= {key: study.suite.pop(key) for key in ("gateway", "command")}
    study.methodology["variants"][1]["command"][2], study.suite["command"] = "./agent.py", ["sh", "../agent.sh"]
    assert study.unregistered().run()["spend"]["self_reported_usd"] == 0.25
    metered = [(each["sessions"][0]["metered_by"], each["charged_microusd"]) for each in pilot_records(study)]
    assert metered == [("agent", 250_000), ("gateway", COST)]


def test_what_cannot_work_is_refused_before_a_launch(study):
    study.unregistered().environment |= {"ANTHROPIC_API_KEY": "", "ANTHROPIC_BASE_URL": ""}
    assert codes(study.refusal("run", "main")) == ["missing_credentials"]
    del study.suite["model"]
    suite = study.save().folder / "suites/main.yaml"
    suite.write_text(suite.read_text().replace("'{prompt}'", "{prompt}"))
    assert codes(study.refusal("check")) == ["missing_key"]


@both_sandboxes
def test_after_the_runner_is_killed_the_answer_under_way_is_charged_once(study, provider, sandbox):
    """It costs more than the cap, so only the gateway's own figure can be the charge."""
    first, *rest = message_chunks(tokens=(0, 0, 0, 100_000))
    provider.answers, study.suite["sandbox"] = [stream([first, provider.released.wait, *rest]), message()], sandbox
    with sealed(study).start("run", "main") as runner:
        wait_until(lambda: provider.requests)
        started = psutil.Process(runner.pid).children(recursive=True)
        lines = [" ".join(process.as_dict(["cmdline"])["cmdline"] or ()) for process in started]
        agents = [process for process, line in zip(started, lines, strict=True) if "agent.py" in line]
        runner.send_signal(signal.SIGKILL)
        wait_until(lambda: not any(agent.is_running() for agent in agents))
        provider.released.set()
    assert agents and KEY not in "".join(lines)
    summary = study.run()
    (void,) = (entry for entry in study.journal() if entry["event"] == "void")
    assert (void["cause"], void["reported_microusd"], void["charged_microusd"]) == ("runner_died", 1_500_000, 1_500_000)
    assert (summary["spend"]["charged_usd"], len(provider.requests)) == ((1_500_000 + 4 * COST) / 1e6, 5)
    assert (summary["spend"]["self_reported_usd"], study.processes()) == (0, [])


def test_if_the_gateway_dies_its_session_is_void_and_charged_its_cap(study, provider):
    provider.answers = [message(), provider.stall, message()]
    asks(study, 2)
    with sealed(study).start("run", "main") as runner:
        wait_until(lambda: len(provider.requests) == 2)
        started = psutil.Process(runner.pid).children(recursive=True)
        (gateway,) = (each for each in started if any(c.status == "LISTEN" for c in each.net_connections("tcp")))
        gateway.kill()
        assert runner.wait(60) == 3
    voids = [entry for entry in study.journal() if entry["event"] == "void"]
    charges = [(void["cause"], void["reported_microusd"], void["charged_microusd"]) for void in voids]
    assert charges == [("gateway_lost", COST, 1_000_000), *[("not_started", 0, 0)] * 2]
    assert study.run()["spend"]["charged_usd"] == (1_000_000 + 8 * COST) / 1e6


def test_a_suite_without_the_gateway_never_imports_it(tmp_path):
    study = Study(tmp_path, strata=(1,), alpha=0.5).unregistered()
    study.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = study.command("run", "main", program=(TWOARM,)).stderr
    assert "twoarm.job.supervisor" in imported and "multiprocessing.connection" in imported
    assert [name for name in ("twoarm.gateway", "uvicorn", "httpx2") if name in imported] == []
