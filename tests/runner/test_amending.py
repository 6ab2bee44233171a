"""Raising the ceiling, withdrawing a task, and seeing the ceiling come."""

import json
import shutil

import pytest
import yaml
from report.entered import enter, planned
from support.decisions import deciding
from support.studies import Study, codes, commit_all

from twoarm.study.location import locate
from twoarm.trial.events import Pause
from twoarm.trial.sealed import open_trial


def test_a_paused_trial_stays_blinded_until_its_ceiling_is_raised_or_accepted(tmp_path):
    study = planned(tmp_path, ceiling=1).seal()
    for _ in range(2):
        paused = study.run("--pause-at-ceiling", exits=3)
        assert (paused["halt"]["code"], paused["status"], paused["primary"]) == ("ceiling_reached", "running", None)
    assert [entry["event"] for entry in study.journal()][:2] == ["pause_at_ceiling", "launch"]
    assert codes(study.refusal("export", "main", "--out", study.probe / "rows.csv")) == ["blinded"]
    seal = (study.runs / "seal.json").read_bytes()

    assert codes(study.refusal("amend", "main", "--ceiling", 1, "--why", "same")) == ["invalid_ceiling"]
    assert study.json("amend", "main", "--ceiling", 2, "--why", "jobs cost more")["spend"]["ceiling_usd"] == 2
    assert study.run("--pause-at-ceiling", exits=3)["spend"]["charged_usd"] == 2
    assert study.run(exits=3)["halt"]["code"] == "ceiling_reached"
    summary = study.run("--finish")

    assert (summary["status"], len(study.launches())) == ("stopped_at_ceiling", 8)
    (amended,) = summary["deviations"]
    assert (amended["code"], amended["message"].endswith("jobs cost more")) == ("amended", True)
    assert codes(study.refusal("amend", "main", "--ceiling", 9, "--why", "now I know")) == ["unblinded"]
    assert (study.runs / "seal.json").read_bytes() == seal
    study.command("verify", "main")


def test_withdrawing_removes_only_blocks_that_have_not_begun_and_leaves_the_looks(tmp_path):
    def result(job):
        return True, 0.2 + int(job.task[1]) * 0.1 * (job.variant == "guided")

    study = deciding(planned(tmp_path, repetitions=2), looks=2).seal()
    begun, unbegun = study.order()[0]["task"], study.order()[4]["task"]
    enter(study, result, jobs=1)
    for task in (begun, unbegun):
        study.command("amend", "main", "--withdraw", task, "--why", "its tests need a network")
    assert codes(study.refusal("amend", "main", "--withdraw", begun, "--why", "again")) == ["cannot_withdraw"]
    summary = enter(study, result).summary()

    missing = [
        (pair["task"], pair["repetition"], pair["reason"]) for each in summary["missing"].values() for pair in each
    ]
    assert sorted(missing) == sorted([(begun, 2, "withdrawn"), (unbegun, 1, "withdrawn"), (unbegun, 2, "withdrawn")])
    assert (summary["status"], summary["primary"]["tasks"], codes(summary["deviations"])) == (
        "complete",
        5,
        ["amended"],
    )
    events = [entry["event"] for entry in study.journal() if entry["event"] in ("record", "look")]
    assert events.index("look") == 10
    study.command("verify", "main")


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ([], "invalid_amendment"),
        (["--ceiling", 200, "--withdraw", "a0"], "invalid_amendment"),
        (["--withdraw", "a9"], "unknown_task"),
        (["--ceiling", "nan"], "invalid_ceiling"),
    ],
)
def test_a_bad_amendment_writes_nothing(tmp_path, flags, code):
    study = planned(tmp_path).seal()
    assert codes(study.refusal("amend", "main", "--why", "because", *flags)) == [code]
    assert not (study.runs / "journal.jsonl").exists()


def test_the_ceiling_can_be_raised_over_an_attempt_that_a_crash_left(tmp_path):
    study = planned(tmp_path, ceiling=1, cap=2).seal()
    ledger = open_trial(locate(study.folder), "main", 1).ledger
    ledger.enter(Pause(True))
    ledger.launch(ledger.progress.next_job())
    said = study.command("amend", "main", "--ceiling", 50, "--why", "more").stdout
    assert "run main --pause-at-ceiling\n" in said
    assert study.run()["status"] == "complete"


def test_an_amendment_before_any_launch_leaves_the_plan_open(tmp_path):
    study = planned(tmp_path).seal()
    study.command("amend", "main", "--ceiling", 200, "--why", "more")
    study.registration["run_order"]["seed"] = 8
    assert "are void" in " ".join(study.save().json("register", "main", "--accept-underpowered")["warnings"])
    assert (study.summary()["spend"]["ceiling_usd"], study.summary()["deviations"]) == (100, [])


def test_a_run_warns_early_that_the_ceiling_will_cut_it(tmp_path):
    said = planned(tmp_path, repetitions=2, ceiling=3).seal().command("run", "main").stderr
    assert said.count("Warning: at this rate") == 1
    assert "all 24 jobs would cost $6.00, and the ceiling of $3.00 will cut about 12" in said
    assert "press Ctrl-C now, since at the ceiling the trial ends for good" in said


def test_progress_has_the_projection_the_jobs_in_flight_and_the_time_of_those_that_will_run(tmp_path, monkeypatch):
    told = []
    monkeypatch.setattr("twoarm.cli.output.Display.progress", lambda _, *shown: told.append(shown))
    study = planned(tmp_path, repetitions=2, ceiling=3).unregistered()
    study.run("--ceiling", 3)
    *_, detail, left, flying = next(each for each in told if each[1] == 8 and each[5])
    assert (detail, left, list(flying)) == ("$2.00 of $3.00, projected $6.00", 4, [study.order()[8]["id"]])


def crashed_near_the_ceiling(tmp_path):
    study = planned(tmp_path, ceiling=1, cap=2).seal()
    ledger = open_trial(locate(study.folder), "main", 1).ledger
    ledger.launch(ledger.progress.next_job())
    return study


def test_a_resume_that_asks_to_pause_does_so_though_the_crash_reaches_the_ceiling(tmp_path):
    study = crashed_near_the_ceiling(tmp_path)
    paused = study.run("--pause-at-ceiling", exits=3)
    assert (paused["halt"]["code"], paused["status"], paused["spend"]["charged_usd"]) == (
        "ceiling_reached",
        "running",
        2,
    )
    study.command("amend", "main", "--ceiling", 50, "--why", "more")
    assert study.run()["status"] == "complete"
    study.command("verify", "main")


def test_a_refused_skip_does_not_end_the_trial(tmp_path):
    study = crashed_near_the_ceiling(tmp_path)
    assert codes(study.refusal("skip", "main", study.order()[-1]["id"], "--why", "slow")) == ["cannot_skip"]
    assert study.summary()["status"] == "running"


def test_a_skip_of_the_job_whose_crash_reaches_the_ceiling_leaves_the_trial_paused(tmp_path):
    study = crashed_near_the_ceiling(tmp_path)
    said = study.command("skip", "main", study.order()[0]["id"], "--why", "hangs").stdout
    assert "paused at its ceiling" in said
    assert "To raise it: twoarm amend main --ceiling" in said
    (finding,) = study.refusal("export", "main", "--out", tmp_path / "jobs.csv")
    assert "To raise it: twoarm amend main --ceiling" in finding["message"]
    study.command("amend", "main", "--ceiling", 50, "--why", "more")
    assert study.run()["status"] == "complete"
    study.command("verify", "main")


def test_a_trial_with_looks_ends_when_every_task_is_withdrawn(tmp_path):
    study = planned(tmp_path, strata=(3,), alpha=0.5, repetitions=2)
    study.registration["analysis"]["test"] = "score"
    study.registration["stopping"]["interim_analysis"] = {"looks": 2}
    study.seal()
    for task in study.task_ids:
        study.command("amend", "main", "--withdraw", task, "--why", "It is broken.")
    assert (study.run()["status"], study.launches()) == ("complete", [])
    study.command("verify", "main")


@pytest.mark.parametrize("fault", ["prepare", "commit"])
def test_a_withdrawn_task_need_not_work_any_more(tmp_path, fault):
    study, repository = Study(tmp_path), tmp_path / "repository"
    shutil.copytree(study.folder / "fixture", repository)
    own = {
        "fixture": {"git": str(repository), "rev": commit_all(repository)},
        "prepare": [f"test -d {study.probe}/tool"],
    }
    (study.probe / "tool").mkdir()
    file = study.folder / "tasks/a0/task.yaml"
    file.write_text(json.dumps(yaml.safe_load(file.read_text()) | own))
    study.command("register", "main", "--accept-underpowered")
    shutil.rmtree(study.probe / "tool" if fault == "prepare" else repository / ".git")
    assert codes(study.refusal("run", "main")) == ["preflight_failed" if fault == "prepare" else "missing_commit"]

    study.command("amend", "main", "--withdraw", "a0", "--why", "It is broken.")

    assert (study.run()["status"], len(study.launches())) == ("complete", 10)
