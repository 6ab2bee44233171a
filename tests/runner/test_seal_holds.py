import shutil

import pytest
from msgspec import structs
from report.entered import record_of
from support.studies import HELPS, PRELUDE, Study, codes, commit_all, git, wait_until

import twoarm
from twoarm.harnesses.registry import HARNESSES
from twoarm.study.location import locate
from twoarm.trial.records import ProgramRecord
from twoarm.trial.sealed import open_trial

EDITS = {
    "agent.sh": lambda study: study.write("agent.sh", "solve"),
    "hidden/hidden.sh": lambda study: study.write("hidden/hidden.sh", "true"),
    "fixture/HINT": lambda study: study.write("fixture/HINT", ""),
    "fixture/tests/visible.sh": lambda study: (study.folder / "fixture/tests/visible.sh").unlink(),
    "fixture/answer.txt": lambda study: (study.folder / "fixture/answer.txt").chmod(0o755),
    "notes/context.md": lambda study: study.write("notes/context.md", "new"),
    "methodology.yaml": lambda study: study.methodology["variants"][1].update(prompt_prefix="Think."),
    "suites/main.yaml": lambda study: study.registration["stopping"].update(budget_ceiling_usd=999),
}


def test_every_edited_input_is_named_and_nothing_runs(tmp_path):
    study = Study.tiny(tmp_path, freshness_inputs=["notes"]).seal()
    for edit in EDITS.values():
        edit(study)
    study.task["verify_timeout_s"] = 5
    findings = study.save().refusal("run", "main")
    assert codes(findings) == ["seal_mismatch"]
    assert {finding["file"] for finding in findings} == {*EDITS, "tasks/a0/task.yaml", "tasks/a1/task.yaml"}
    assert study.launches() == []


def test_what_no_result_depends_on_never_stales_a_seal(tmp_path):
    study = Study.tiny(tmp_path).seal()
    study.methodology["variants"].append({"id": "unused", "prompt_prefix": "Hello."})
    study.methodology["success"].append({"id": "lint", "command": "false"})
    study.methodology["title"] = "A new title"
    study.suite = dict(reversed(study.suite.items()))
    suite = study.save().folder / "suites/main.yaml"
    suite.write_text(f"# A comment\n{suite.read_text()}")
    for name in ("suites/other.yaml", "tasks/new/task.yaml", "fixture/.DS_Store", "fixture/__pycache__/a.pyc"):
        study.write(name, "broken: [")
    study.folder = study.folder.rename(tmp_path / "moved")
    summary = study.run("--jobs", 2)
    assert (summary["status"], summary["deviations"]) == ("complete", [])


def test_an_edit_during_a_run_changes_nothing(tmp_path):
    study = Study.tiny(tmp_path, f'until [ -e "$PROBE/go" ]; do sleep 0.05; done; {HELPS}').seal()
    with study.start("run", "main") as runner:
        wait_until(study.launches)
        study.write("agent.sh", f"{PRELUDE}solve")
        study.write("hidden/hidden.sh", "true")
        (study.probe / "go").touch()
        runner.communicate()
    summary = study.summary()
    assert (summary["primary"]["control"], summary["primary"]["treatment"]) == (0, 1)
    assert [each["message"].split(":")[0] for each in summary["deviations"]] == ["agent.sh", "hidden/hidden.sh"]


def test_no_later_edit_changes_a_result(tmp_path):
    study = Study(tmp_path).seal()
    before = study.run()
    study.registration["analysis"]["alpha"] = 0.001
    study.suite |= {"control": "guided", "treatment": "baseline"}
    after = study.save().summary()
    assert codes(after["deviations"]) == ["load_finding"]
    assert after == before | {"deviations": after["deviations"]}
    (tmp_path / "alone").mkdir()
    shutil.copytree(study.folder / "runs", tmp_path / "alone/runs")
    assert twoarm.summarise(tmp_path / "alone", "main")["primary"] == before["primary"]


def test_after_the_first_launch_a_change_needs_a_new_version(tmp_path):
    study = Study(tmp_path).seal()
    study.registration["run_order"]["seed"] = 8
    first = study.seal().run()
    sealed = (study.runs / "seal.json").read_bytes()
    assert (study.seal().runs / "seal.json").read_bytes() == sealed

    study.write("agent.sh", f"{PRELUDE}spend 0.1")
    assert codes(study.refusal("register", "main", "--accept-underpowered")) == ["already_started"]
    study.suite["version"] = 2
    assert study.save().summary()["status"] == "not_sealed"
    second = study.seal().run()

    assert second["primary"]["verdict"] == "inconclusive"
    digest = first["registration_digest"]
    assert second["earlier_versions"] == [
        {"version": 1, "status": "complete", "registration_digest": digest, "verdict": "favourable"}
    ]
    assert study.json("summary", "main", "--suite-version", 1)["primary"] == first["primary"]


def test_taking_the_registration_out_does_not_unseal(tmp_path):
    study = Study.tiny(tmp_path).seal().unregistered()
    assert codes(study.refusal("run", "main")) == ["seal_mismatch"]


@pytest.mark.parametrize(("key", "code"), [("version", "harness_changed"), ("model", "model_changed")])
def test_an_agent_that_changes_mid_trial_is_a_deviation(tmp_path, key, code):
    usage = f'{{"cost_usd": 0.1, "input_tokens": 1, "output_tokens": 1, "{key}": "%s"}}'
    study = Study.tiny(tmp_path, f"""printf '{usage}' "$task" > "$TWOARM_USAGE_FILE" """)
    assert codes(study.seal().run()["deviations"]) == [code]


def test_a_superseded_version_cannot_be_resumed(tmp_path):
    study = Study.tiny(tmp_path, "spend 0.1; exit 75").seal()
    for version in (1, 2):
        study.suite["version"] = version
        study.seal().run(exits=3)
    study.suite["version"] = 1
    assert codes(study.save().refusal("run", "main")) == ["version_too_low"]
    assert len(study.launches()) == 6


def test_an_earlier_look_with_no_registration_is_disclosed(tmp_path):
    study = Study.tiny(tmp_path).unregistered()
    study.run()
    study.suite["registration"] = study.registration
    assert "ran_unregistered" in codes(study.seal().summary()["caveats"])


def test_jobs_that_git_stashed_are_not_paid_for_again(tmp_path):
    study = Study.tiny(tmp_path).seal()
    commit_all(study.folder)
    finished = study.run()
    git(study.folder, "stash", "--include-untracked")
    assert codes(study.refusal("run", "main")) == ["journal_rolled_back"]
    git(study.folder, "stash", "pop")
    assert study.run() == finished
    assert len(study.launches()) == 4


def test_a_stash_during_a_run_halts_it_and_loses_nothing(tmp_path):
    waits = 'once first || { once second && until [ -e "$PROBE/go" ]; do sleep 0.05; done; }; spend 0.1; solve'
    study = Study.tiny(tmp_path, waits).seal()
    commit_all(study.folder)
    with study.start("run", "main") as runner:
        wait_until(lambda: len(study.launches()) == 2)
        git(study.folder, "stash", "--include-untracked")
        (study.probe / "go").touch()
        assert "such as git, changed the journal" in runner.communicate()[1]
    assert len(study.launches()) == 2
    git(study.folder, "stash", "pop")
    summary = study.run()
    assert (summary["status"], summary["spend"]["charged_usd"], len(study.launches())) == ("complete", 0.4, 4)


def test_a_fix_to_a_harness_after_the_seal_is_a_deviation(tmp_path, monkeypatch):
    study = Study.tiny(tmp_path).seal()
    monkeypatch.setattr(type(HARNESSES["command"]), "revisions", ("its timers are denied",))
    ledger = open_trial(locate(study.folder), "main", 1).ledger
    ledger.launch(job := ledger.progress.next_job())
    ledger.record(structs.replace(record_of(job, True, 1, 1), harness=ProgramRecord("command", None, revision=1)))
    message = f"1 job of {job.variant} ran after a fix to twoarm's command harness: its timers are denied."
    assert study.summary()["deviations"] == [{"code": "harness_fixed", "message": message}]
