"""Running again until the verdict pleases leaves a trace, and so does having looked first."""

import shutil

import pytest
import yaml
from report.entered import planned
from support.studies import codes, commit_all, git

import twoarm


@pytest.fixture(scope="module")
def _tried(tmp_path_factory):
    study = planned(tmp_path_factory.mktemp("tried"), strata=(2,), alpha=0.5).seal()
    assert study.run()["primary"]["verdict"] == "favourable"
    return study.folder


@pytest.fixture
def study(_tried, tmp_path):
    """A study whose suite `main` has run to a verdict."""
    study = planned(tmp_path, strata=(2,), alpha=0.5)
    shutil.copytree(_tried, study.folder, dirs_exist_ok=True)
    return study


def register(study, suite="main"):
    return study.json("register", suite, "--accept-underpowered")


def copy_suite(study, **changes):
    study.write("suites/again.yaml", yaml.safe_dump(study.suite | {"id": "again"} | changes))


def told(sealed):
    return [(each["suite"], each["found_in"], each["jobs"], each["conclusions"]) for each in sealed["earlier_tries"]]


@pytest.mark.parametrize("disguise", ["none", "renamed arm", "edited arm"])
def test_a_copy_of_the_suite_names_the_first_try_from_runs_alone(study, disguise):
    guided = study.methodology["variants"][1]
    study.methodology["variants"].append(guided | {"id": "helped", "title": "New"})
    guided["prompt_prefix"] = " " * (disguise == "edited arm")
    copy_suite(study.save(), treatment="helped" if disguise == "renamed arm" else "guided")
    sealed = register(study, "again")
    assert told(sealed) == [("main", "runs", 4, {"guided": ["favourable"]})]
    (warning,) = (each for each in sealed["warnings"] if "before" in each)
    assert "the suite main, version 1: 4 jobs, guided favourable" in warning

    for name in ("runs/main", ".twoarm", "suites", "tasks"):
        shutil.rmtree(study.folder / name)
    summary = twoarm.summarise(study.folder, "again")
    assert {"code": "earlier_try", "message": warning} in summary["caveats"]
    study.command("report", "again", "--out", study.probe / "report.html")
    assert warning in (study.probe / "report.html").read_text()


def test_another_treatment_is_no_earlier_try(study):
    study.methodology["variants"].append({"id": "other", "env": {"ARM": "other"}})
    copy_suite(study.save(), treatment="other")
    assert told(register(study, "again")) == []


@pytest.mark.parametrize(
    ("left", "found_in", "conclusions"),
    [
        (".twoarm", ".twoarm", {"guided": ["favourable"]}),
        ("transcripts", ".twoarm", {}),
        ("git", "git", {"guided": ["favourable"]}),
        ("reflog", "git", {"guided": ["favourable"]}),
    ],
)
def test_a_deleted_try_is_found_and_leaves_the_plan_digest_alone(study, left, found_in, conclusions):
    digest = study.summary()["plan_digest"]
    if found_in == "git":
        commit_all(study.folder.parent)
    shutil.rmtree(study.runs)
    if left != ".twoarm":
        shutil.rmtree(study.folder / ".twoarm" / (".tries" if left == "transcripts" else ""))
    if found_in == "git":
        git(study.folder, "commit", "--all", "--quiet", "--message", "Tidy", *["--amend"] * (left == "reflog"))
    sealed = register(study)
    assert (told(sealed), sealed["plan_digest"]) == ([("main", found_in, 4, conclusions)], digest)
    assert "earlier_try" in codes(study.summary()["caveats"])


def test_every_try_is_found_however_often_runs_is_deleted(study):
    for _ in range(2):
        shutil.rmtree(study.runs)
        sealed = register(study)
        study.run()
    assert len(told(sealed)) == 2


def test_a_copy_that_was_sealed_before_either_ran_names_the_one_that_ran_first(tmp_path):
    study = planned(tmp_path, strata=(2,), alpha=0.5).seal()
    copy_suite(study)
    assert told(register(study, "again")) == []
    assert told(study.run()) == []
    assert told(study.json("run", "again")) == [("main", "runs", 4, {"guided": ["favourable"]})]
    study.command("verify", "again")


def test_a_second_run_of_one_seal_names_the_first(study):
    for file in [*study.runs.glob("*--*.json"), study.runs / "journal.jsonl", *study.folder.rglob("last-launch")]:
        file.unlink()
    assert told(study.run()) == [("main", ".twoarm", 4, {"guided": ["favourable"]})]


def test_a_trial_that_resumes_in_a_clone_is_no_try_of_its_own(tmp_path):
    study = planned(tmp_path, strata=(2,), alpha=0.5, ceiling=0.5).seal()
    study.run("--pause-at-ceiling", exits=3)
    study.command("amend", "main", "--ceiling", 5, "--why", "go on")
    commit_all(study.folder)
    shutil.rmtree(study.folder / ".twoarm")
    assert told(study.run()) == []


def test_sealing_again_before_any_launch_is_no_try(tmp_path):
    study = planned(tmp_path, strata=(2,), alpha=0.5).save()
    for seed in range(3):
        study.registration["run_order"]["seed"] = seed
        assert told(register(study.save())) == []
        commit_all(study.folder)


def test_register_tells_of_jobs_that_ran_unblinded_under_any_version(tmp_path):
    study = planned(tmp_path, strata=(2,), alpha=0.5).unregistered()
    study.run()
    study.suite["version"] = 2
    study.save().run()
    study.suite["registration"] = study.registration
    message = "The suite also ran 8 jobs with no registration, whose outcomes were open to see."
    assert message in register(study.save())["warnings"]
    assert {"code": "ran_unregistered", "message": message} in study.summary()["caveats"]
    shutil.rmtree(study.folder / "runs/main/earlier")
    assert {"code": "ran_unregistered", "message": message} in study.summary()["caveats"]


def test_the_dry_run_says_when_it_is_not_the_sealed_order(study):
    assert study.run("--dry-run")["sealed_order"] is True
    study.registration["run_order"]["seed"] = 8
    assert study.save().run("--dry-run")["sealed_order"] is False
    assert "not the plan that was sealed" in study.command("run", "main", "--dry-run").stdout
