"""Each node runs its own sessions' gateways, with its own key."""

import json
import sys

from agents.trials import HERE
from cluster.studies import document
from gateway.test_trials import AGENT
from support.studies import TWOARM


def test_sessions_are_metered_on_their_nodes(study, tmp_path):
    study.write("agent.py", AGENT.replace('"text": prompt', '"messages": []'))
    study.suite |= {"gateway": "anthropic", "model": "claude-sonnet-4-5", "pass_env": []}
    study.suite["command"] = [sys.executable, "-IS", "../agent.py", "{prompt}", "{model}"]
    for variant in study.methodology["variants"]:
        variant["env"]["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:8400"
    study.environment["ANTHROPIC_API_KEY"] = "the driver's"
    (tmp_path / "script.json").write_text(json.dumps([{"steps": [{"say": "Done.", "tokens": [1000, 0, 0, 100]}]}]))
    served = (sys.executable, "-S", HERE / "model_server.py", tmp_path / "script.json", tmp_path / "log", TWOARM)
    summary = document(study.seal().start_run(program=served))
    assert {record["sessions"][0]["metered_by"] for record in study.records().values()} == {"gateway"}
    assert summary["spend"]["charged_usd"] == 12 * (1000 * 3 + 100 * 15) / 1e6
    keys = [json.loads(line)["headers"].get("x-api-key") for line in (tmp_path / "log").read_text().splitlines()]
    assert (len(keys), set(keys)) == (12, {"dummy", None})
