"""The gateway before a server that was not written for it: llama.cpp's. `make llama` installs it and runs this."""

import re
import sys
from pathlib import Path

import pytest
from sandbox.studies import Enclosed
from support.studies import TWOARM

HERE = Path(__file__).parent
INSTALLED = HERE.parents[2] / ".venv-llama"


class Local(Enclosed):
    def __init__(self, top, api, **suite):
        command = [sys.executable, "-IS", "../agent.py", "{prompt}"]
        prices = {"smol": {"input": 3, "cached_input": 1, "output": 15}}
        super().__init__(top, "", command=command, gateway="openai", model="smol", prices=prices, **suite)
        self.write("agent.py", (HERE / "agent.py").read_text())
        self.task["sessions"] = [{"text": "What is the capital of France?"}]
        for variant, stream in zip(self.methodology["variants"], ("no", "yes"), strict=True):
            variant["env"] = {"API": api, "STREAM": stream}
        self.environment |= {"OPENAI_BASE_URL": "http://127.0.0.1:8080/v1", "OPENAI_API_KEY": "dummy-llama-key"}

    def _served(self, arguments):
        server = [INSTALLED / "bin/llama-server", INSTALLED / "model.gguf", self.requests_log]
        return [sys.executable, HERE / "serve.py", *server, TWOARM, "-C", self.folder, *arguments]

    def check_against_the_servers_log(self):
        """Its timings count the tokens that it computed, and are no part of what the gateway reads."""
        counts = re.findall(r"(prompt )?eval time =.*?/ +(\d+) tokens", self.requests_log.read_text())
        served = [[int(count) for kind, count in counts if kind == wanted] for wanted in ("prompt ", "")]
        records = [self.records()[entry["job"]] for entry in self.events("record")]
        used = [record["sessions"][0]["models"][0] for record in records]
        assert [[each[kind] for each in used] for kind in ("input_tokens", "output_tokens")] == served
        # The prompt is the same each time, so what was not computed came from its cache.
        assert {each["input_tokens"] + each["cache_read_input_tokens"] for each in used} == {served[0][0]}
        assert [record["charged_microusd"] for record in records] == [
            3 * each["input_tokens"] + each["cache_read_input_tokens"] + 15 * each["output_tokens"] for each in used
        ]
        assert all(record["outcome"]["completed"] for record in records) and self.events("void") == []
        return len(records)


@pytest.mark.parametrize("api", ["messages", "responses", "chat/completions"])
def test_the_gateways_tokens_are_the_servers_streamed_and_not(tmp_path, api):
    (study := Local(tmp_path, api)).piloted()
    assert study.check_against_the_servers_log() == 2


def test_a_registered_trial(tmp_path):
    study = Local(tmp_path, "chat/completions", tasks=3).save()
    study.command("register", "main", "--accept-underpowered")
    summary = study.run()
    assert (summary["status"], summary["deviations"], study.check_against_the_servers_log()) == ("complete", [], 6)
    assert study.json("verify", "main")["findings"] == []


def test_a_prompt_past_its_context_is_the_agents_own_failure(tmp_path):
    study = Local(tmp_path, "chat/completions")
    study.task["sessions"] = [{"text": "word " * 9000}]
    study.piloted()
    assert {record["sessions"][0]["detail"] for record in study.records().values()} == {
        "the request was too long for the model"
    }
