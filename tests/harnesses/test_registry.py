"""Harnesses that other packages add."""

import json

import pytest
from support.studies import TWOARM, Study, codes

MODULE = """
from twoarm.harnesses.protocol import Ending, Harness, Report, Usage

class Talk:
    argv, environment, stdin = ["sh", "-c", "echo right > answer.txt"], {}, b""
    def hear(self, line): pass
    def usage(self): return Usage(123)
    def report(self, exit_code): return Report(Ending.FINISHED, self.usage())

class House(Harness):
    def program(self, agent): return ["sh"]
    def begin(self, agent, session): return Talk()
"""
POINTS = "[twoarm.harnesses]\nhouse = house_agent:House\nbroken = absent:House\ncodex = house_agent:House\n"


@pytest.fixture
def study(tmp_path):
    (info := tmp_path / "site/house_agent-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: house-agent\nVersion: 1\n")
    (info / "entry_points.txt").write_text(POINTS)
    (info.parent / "house_agent.py").write_text(MODULE)
    study = Study.tiny(tmp_path, model="unpriced")
    study.environment["PYTHONPATH"] = str(info.parent)
    del study.suite["command"]
    return study.unregistered()


def run_as(study, harness, exits):
    study.suite["harness"] = harness
    return study.save().json("run", "main", program=(TWOARM,), exits=exits)


def test_an_added_harness_runs_beside_a_broken_one(study):
    run_as(study, "house", 0)
    records = [json.loads(path.read_text()) for path in (study.folder / "runs").rglob("*--*.json")]
    assert [(each["outcome"]["completed"], each["sessions"][0]["reported_cost_microusd"]) for each in records] == [
        (True, 123)
    ] * 4


def test_a_broken_harness_is_refused_by_name(study):
    (finding,) = run_as(study, "broken", 2)["findings"]
    assert "broken could not be loaded from absent:House" in finding["message"]


def test_a_built_in_name_cannot_be_taken(study):
    study.suite["command"] = ["./absent"]
    study.write("suites/absent", "")
    assert "unpriced_model" in codes(run_as(study, "codex", 2)["findings"])
