"""The gateway, reached from a container."""

import json
import sys

import pytest
from agents.trials import HERE, KEY
from sandbox.studies import Enclosed
from support.studies import TWOARM

AGENT = """
wget -Y off -qO- --header "Authorization: Bearer $OPENAI_API_KEY" \\
    --post-data '{"model": "gpt-5.5", "messages": []}' "$OPENAI_BASE_URL/chat/completions" && solve
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'
"""


class Modelled(Enclosed):
    def _served(self, arguments):
        files = (self.folder.with_name(name) for name in ("script.json", "requests.jsonl"))
        return [sys.executable, "-S", HERE / "model_server.py", *files, TWOARM, "-C", self.folder, *arguments]


@pytest.mark.parametrize("network", ["provider", "open"])
def test_a_container_reaches_its_gateway_and_has_no_real_key(tmp_path, engine, network):
    study = Modelled(tmp_path, AGENT, engine, gateway="openai", network=network, pass_env=[])
    (tmp_path / "script.json").write_text("[]")
    study.environment |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "http://127.0.0.1:8400/v1"}
    summary = study.piloted()
    assert [record["outcome"]["completed"] for record in study.records().values()] == [True, True]
    requests = [json.loads(line) for line in (tmp_path / "requests.jsonl").read_text().splitlines()]
    assert [request["headers"]["authorization"] for request in requests] == [f"Bearer {KEY}"] * 2
    # $5 in, $0.50 read and $30 out, a million tokens.
    cost = sum(5 * fresh + read / 2 + 30 * output for fresh, _, read, output in (each["tokens"] for each in requests))
    assert summary["spend"]["charged_usd"] == cost / 1e6
    assert all("OPENAI_API_KEY=twoarm-" in log and "[masked]" not in log for log in study.logs().values())
