"""Agents that misreport their cost or break their cap, and trials that rest at their ceiling."""

import pytest
from support.studies import Study, codes, wait_until


def test_a_session_is_charged_the_most_that_it_ever_reported(tmp_path):
    study = Study.tiny(tmp_path, "", cap=2)
    noted = f'[ -n "$(grep -rl 1900000 {study.folder}/.twoarm/main/v1/$task--$ARM--r1)" ]'
    study.write(
        "agent.sh",
        (study.folder / "agent.sh").read_text() + f"spend 1.9; until {noted}; do sleep 0.05; done; spend 0.01",
    )
    spend = study.seal().run("--jobs", 4)["spend"]
    assert (spend["charged_usd"], spend["reported_usd"]) == (7.6, 7.6)
    assert {each["sessions"][0]["reported_cost_microusd"] for each in study.records().values()} == {1_900_000}


def test_a_session_over_twice_its_cap_halts_once_and_jobs_then_reserve_the_dearest(tmp_path):
    study = Study(tmp_path, "spend 50", cap=2, ceiling=140).seal()
    assert (study.run(exits=3)["halt"]["code"], len(study.launches())) == ("cap_not_held", 1)
    assert [entry["code"] for entry in study.journal() if entry["event"] == "halt"] == ["cap_not_held"]
    done = study.run("--jobs", 8)
    assert (done["status"], done["spend"]["charged_usd"]) == ("stopped_at_ceiling", 150)
    assert "cap_not_held" in codes(done["caveats"])
    study.command("verify", "main")


def test_a_session_of_just_twice_its_cap_does_not_halt(tmp_path):
    assert Study.tiny(tmp_path, "spend 4", cap=2).seal().run()["status"] == "complete"


def test_a_broken_cap_that_passes_the_ceiling_leaves_the_trial_paused(tmp_path):
    study = Study(tmp_path, "spend 50", cap=2, ceiling=20).seal()
    halted = study.run(exits=3)
    assert (halted["halt"]["code"], halted["status"]) == ("cap_not_held", "running")
    assert "--finish" in halted["halt"]["message"]


def test_a_pilot_is_told_of_a_broken_cap_at_its_ceiling(tmp_path):
    study = Study(tmp_path, "spend 50", cap=2).unregistered()
    assert study.run("--ceiling", 20, exits=3)["halt"]["code"] == "cap_not_held"


def test_a_suite_with_neither_cap_nor_ceiling_is_refused(tmp_path):
    study = Study.tiny(tmp_path)
    del study.suite["max_budget_usd_per_session"]
    assert (codes(study.unregistered().refusal("run", "main")), study.launches()) == (["no_limit"], [])
    assert study.run("--ceiling", 5)["status"] == "complete"


@pytest.fixture
def paused(tmp_path):
    study = Study(tmp_path, ceiling=1).seal()
    assert codes(study.refusal("run", "main", "--finish")) == ["not_paused"]
    assert study.run("--pause-at-ceiling", exits=3)["halt"]["code"] == "ceiling_reached"
    return study


def test_only_finish_ends_a_paused_trial(paused):
    again = paused.run(exits=3)
    assert (again["status"], again["primary"], again["halt"]["code"]) == ("running", None, "ceiling_reached")
    ended = paused.run("--finish")
    assert (ended["status"], ended["pairs"]["complete"], len(paused.launches())) == ("stopped_at_ceiling", 2, 4)
    assert paused.run("--finish")["journal_head"] == ended["journal_head"]
    paused.command("verify", "main")


def test_a_crash_that_reaches_the_ceiling_leaves_a_pausing_trial_paused(tmp_path):
    study = Study(tmp_path, "spend 0.25; sleep 60", ceiling=1).seal()
    with study.start("run", "main", "--pause-at-ceiling") as running:
        wait_until(study.launches)
        running.kill()
    assert study.run(exits=3)["status"] == "running"
