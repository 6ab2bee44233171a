"""`network`: a session reaches its provider and the listed hosts, and nothing else."""

import pytest
from sandbox.servers import LISTED, OTHER, PROVIDER
from sandbox.studies import Enclosed
from support import netns
from support.engine import INSTALLED
from support.studies import PRELUDE, codes, needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.skipif(bool(netns.unavailable()), reason=netns.unavailable())]
needs_busybox = pytest.mark.skipif(not INSTALLED.exists(), reason="needs busybox: run tests/engine/install")

DIRECT, PROXIED = "wget -Y off -qO- ", "wget -Y on -qO- "
TRIES_EVERY_WAY = f"""
{DIRECT} "$MODEL_BASE_URL/directly"
{PROXIED} "$MODEL_BASE_URL/by-proxy"
{PROXIED} http://127.0.0.2:{LISTED}/listed
for host in localhost 127.0.0.1 127.0.0.2; do
    {PROXIED} http://$host:{OTHER}/by-proxy
    {DIRECT} http://$host:{OTHER}/directly
done
tunnel='CONNECT localhost:{OTHER} HTTP/1.1\\r\\n\\r\\nGET /tunnel HTTP/1.0\\r\\n\\r\\n'
printf "$tunnel" | nc 127.0.0.1 ${{https_proxy##*:}}
spend 0.25; solve
"""


@pytest.fixture(params=["bubblewrap", "docker"])
def where(request):
    return request.getfixturevalue("engine") if request.param == "docker" else None


def limited(tmp_path, agent, where=None, **suite):
    study = Enclosed(tmp_path, agent, where, pass_env=["MODEL_BASE_URL"], **suite)
    study.environment["MODEL_BASE_URL"] = f"http://127.0.0.1:{PROVIDER}"
    return study


@needs_busybox
def test_only_the_provider_and_the_listed_hosts_are_reached(tmp_path, where):
    study = limited(tmp_path, TRIES_EVERY_WAY, where, network=[f"127.0.0.2:{LISTED}"])
    study.task["verify"] += f"; {DIRECT} http://127.0.0.1:{OTHER}/gate; {PROXIED} http://127.0.0.2:{LISTED}/gate"

    study.piloted()

    assert study.requests() == {
        f"{PROVIDER} /directly",
        f"{PROVIDER} /by-proxy",
        f"{LISTED} /listed",
        f"{LISTED} /gate",
    }
    for record in study.records().values():
        assert record["outcome"]["completed"]
        assert record["blocked_hosts"] == {"127.0.0.1": 1, "127.0.0.2": 1, "localhost": 2}


@needs_busybox
def test_a_judge_reaches_its_provider_alone(tmp_path, where):
    study = limited(tmp_path, "spend 0.25; solve", where, network="provider")
    study.write("judge.sh", PRELUDE + TRIES_EVERY_WAY.replace("solve", "echo; echo 7"))
    study.write("rubric.md", "Score it.\n")
    judge = {"rubric": "./rubric.md", "harness": "command", "command": ["sh", "./judge.sh"], "max_budget_usd": 0.5}
    study.methodology["outcomes"] = [{"id": "review", "judge": judge, "better": "higher"}]

    summary = study.piloted()

    assert study.requests() == {f"{PROVIDER} /directly", f"{PROVIDER} /by-proxy"}
    assert [each["value"] for each in study.events("judged")] == [7, 7]
    assert summary["spend"]["judges_usd"] == 0.5


@needs_busybox
def test_prepare_keeps_the_open_network_and_none_closes_it_to_sessions(tmp_path):
    study = limited(
        tmp_path, f'{DIRECT} "$MODEL_BASE_URL/a"; {PROXIED} "$MODEL_BASE_URL/b"; spend 1e-3', network="none"
    )
    study.task["prepare"] = [f"{DIRECT} http://127.0.0.1:{OTHER}/prepare"]
    study.piloted()
    assert study.requests() == {f"{OTHER} /prepare"}
    assert [record["blocked_hosts"] for record in study.records().values()] == [{"127.0.0.1": 1}] * 2


@needs_busybox
def test_an_agent_that_waits_for_a_blocked_provider_is_void_not_timed_out(tmp_path):
    agent = f"until {PROXIED} http://localhost:{OTHER}/; do sleep 0.2; done"
    study = limited(tmp_path, agent, network=[f"localhost:{LISTED}"], session_timeout_s=1)

    halt = study.piloted(exits=3)["halt"]

    assert halt["code"] == "network_blocked"
    assert "localhost" in halt["message"]
    assert study.records() == {}


def test_a_limit_that_cannot_be_enforced_is_refused(tmp_path):
    study = limited(tmp_path, "spend 0.25", network="none", sandbox="none").unregistered()
    assert codes(study.refusal("run", "main")) == codes(study.refusal("check")) == ["unenforceable"]

    study.suite["sandbox"] = "auto"
    (broken := study.home / "bin/bwrap").write_text("#!/bin/sh\necho 'bwrap: it is broken' >&2; exit 1\n")
    broken.chmod(0o755)
    (finding,) = study.save().refusal("run", "main")
    assert finding["code"] == "sandbox_unavailable"
    assert "`sandbox: none`" in finding["message"]
    assert "it is broken" in finding["message"]


def test_a_port_that_the_sandbox_cannot_open_is_a_free_void(tmp_path):
    study = limited(tmp_path, "spend 0.25", network="provider")
    study.environment["MODEL_BASE_URL"] = "http://localhost/v1"
    summary = study.piloted(exits=3)
    assert (summary["halt"]["code"], summary["spend"]["charged_usd"], study.records()) == ("not_started", 0, {})
