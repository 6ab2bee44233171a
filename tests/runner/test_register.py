import json

import pytest
from support.studies import Study, codes, commit_all, git

import twoarm


def refusal(study, **options):
    with pytest.raises(twoarm.Refused) as refused:
        twoarm.register(study.save().folder, "main", **{"accept_underpowered": True} | options)
    assert not (study.runs / "seal.json").exists()
    return refused.value.findings


def warnings_of(study):
    """All but the one that every such study gets, since its `verify` is a plain script."""
    warnings = twoarm.register(study.folder, "main", accept_underpowered=True)["warnings"]
    warnings.remove(next(each for each in warnings if "its exit code alone decides" in each))
    return warnings


def test_the_seal_holds_the_plan_and_the_cost_is_printed(tmp_path):
    study = Study(tmp_path, ceiling=5)
    assert codes(study.refusal("run", "main")) == ["not_sealed"]
    printed = study.command("register", "main", "--accept-underpowered").stdout
    assert "$12.00 if every job spends its cap; the ceiling is $5.00, and may cut it short" in printed
    seal = json.loads((study.runs / "seal.json").read_text())
    assert (seal["registration"], seal["registration_digest"]) == (
        study.registration,
        twoarm.digest(study.registration),
    )
    assert seal["in_force"]["mde"]["power"] == 0.8
    assert seal["order"] == [job["id"] for job in study.order()]
    assert study.launches() == []
    assert study.summary()["status"] == "not_started"


def test_an_underpowered_design_is_refused_or_disclosed(tmp_path):
    study = Study(tmp_path)
    (finding,) = refusal(study, accept_underpowered=False)
    assert finding.code == "underpowered"
    assert "30 points needs about" in finding.message
    assert "underpowered" in codes(study.seal().run()["caveats"])


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("hidden/hidden.sh", "true", "the hidden tests pass before anything is changed"),
        ("hidden/hidden.sh", "no-such-tool", "with the reference, the hidden tests failed"),
        ("fix.patch", "--- a/other\n+++ b/other\n@@ -1 +1 @@\n-a\n+b\n", "the reference does not apply"),
    ],
)
def test_an_unsound_task_is_refused(tmp_path, file, content, reason):
    study = Study.tiny(tmp_path)
    study.write(file, content)
    findings = refusal(study)
    assert [(each.code, each.file) for each in findings] == [
        ("preflight_failed", f"tasks/a{n}/task.yaml") for n in "01"
    ]
    assert reason in findings[0].message


def test_a_registered_gate_must_pass_with_the_reference(tmp_path):
    study = Study.tiny(tmp_path)
    study.methodology["success"].append({"id": "lint", "command": "echo no linter here; false"})
    study.registration["acceptance"]["gates"].append("lint")
    assert "no linter here" in refusal(study)[0].message


@pytest.mark.parametrize(
    "difference",
    [{}, {"title": "Guided"}, {"remove": ["ABSENT.md"]}, {"files": "fixture"}, {"setup": ["true"]}],
    ids=["none", "a title", "removes nothing", "the same files", "a setup that does nothing"],
)
def test_arms_that_turn_out_alike_are_refused_unless_meant(tmp_path, difference):
    study = Study.tiny(tmp_path)
    study.methodology["variants"] = [{"id": "baseline"}, {"id": "guided", **difference}]
    assert [finding.code for finding in refusal(study)] == ["identical_arms"]
    study.suite["identical_arms"] = True
    assert "identical_arms" in codes(study.seal().summary()["caveats"])


def test_register_needs_no_agent_and_run_checks_for_it(tmp_path):
    study = Study.tiny(tmp_path, command=["no-such-agent"], pass_env=["NO_SUCH_TOKEN"]).seal()
    assert codes(study.refusal("run", "main")) == ["missing_env", "missing_program"]
    assert study.summary()["status"] == "not_started"


def test_run_proves_a_task_again_since_the_machine_may_have_changed(tmp_path):
    study = Study.tiny(tmp_path)
    (study.probe / "toolchain").touch()
    study.task["verify"] = f"test -e {study.probe}/toolchain && {study.task['verify']}"
    study.seal()
    (study.probe / "toolchain").unlink()
    assert codes(study.refusal("run", "main")) == ["preflight_failed"]
    assert study.launches() == []


def test_sealed_files_that_git_ignores_are_warned_of(tmp_path):
    study = Study.tiny(tmp_path)
    study.write(".gitignore", "*.patch\n")
    commit_all(study.folder)
    (warning,) = warnings_of(study)
    assert warning == "git ignores 1 file, so a clone would be incomplete: fix.patch."


def test_a_clone_that_converts_line_ends_still_matches_and_resumes(tmp_path):
    study = Study.tiny(tmp_path, 'spend 0.25; [ -e "$PROBE/up" ] || [ "$(wc -l < "$PROBE/launches")" = 1 ] || exit 75')
    study.seal().run(exits=3)
    commit_all(study.folder)
    git(tmp_path, "clone", "--quiet", "--config", "core.autocrlf=true", "study", "clone")
    study.folder = tmp_path / "clone"
    assert b"\r\n" in (study.runs / "journal.jsonl").read_bytes()
    assert not (study.folder / ".twoarm").exists()
    study.command("verify", "main")
    (study.probe / "up").touch()
    summary = study.run()
    assert (summary["status"], summary["deviations"]) == ("complete", [])
    study.command("verify", "main")


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [("AGENTS.md", "Leave no TODO.", "the gate tidy failed"), ("answer.txt", "right\n", "pass before anything")],
)
def test_a_treatment_whose_own_files_decide_the_result_is_refused(tmp_path, name, content, reason):
    study = Study.tiny(tmp_path)
    study.write(f"guided/{name}", content)
    study.methodology["variants"][1]["files"] = "guided"
    study.methodology["success"].append({"id": "tidy", "command": "! grep -r --exclude-dir=.git TODO ."})
    study.registration["acceptance"]["gates"].append("tidy")
    (finding,) = refusal(study)
    assert finding.code == "preflight_failed"
    assert reason in finding.message


def test_a_treatment_may_be_a_link_only_within_the_workspace(tmp_path):
    study = Study.tiny(tmp_path)
    study.methodology["variants"][1]["files"] = "guided"
    link = study.write("guided/AGENTS.md", "Think.").with_name("HINT")
    for target in ("../fix.patch", study.folder / "fix.patch"):
        link.symlink_to(target)
        assert [finding.code for finding in refusal(study)] == ["treatment_unread"]
        link.unlink()
    link.symlink_to("AGENTS.md")
    assert study.seal().summary()["status"] == "not_started"


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"command": ["sh", "agent.sh"]}, "will look for it in its workspace"),
        ({"command": ["sh", "STUDY/agent.sh"]}, "The seal does not cover"),
        ({"command": ["sh", "../agent.sh", "../hidden"]}, "holds hidden tests"),
        ({"expose": ["."]}, None),
        ({"expose": ["hidden"]}, "holds hidden tests"),
        ({"command": ["sh", "STUDY/agent.sh", "answer.txt"], "freshness_inputs": ["agent.sh"]}, None),
    ],
)
def test_a_path_that_may_not_do_what_is_meant_is_warned_of(tmp_path, settings, warning):
    study = Study.tiny(tmp_path)
    study.suite |= json.loads(json.dumps(settings).replace("STUDY", str(study.folder)))
    warnings = warnings_of(study.save())
    assert [warning in each for each in warnings] == [True] * bool(warning)


def test_a_journal_that_git_would_ignore_is_warned_of(tmp_path):
    study = Study.tiny(tmp_path)
    study.write(".gitignore", "*.jsonl\n")
    commit_all(study.folder)
    (warning,) = warnings_of(study)
    assert "runs/main/v1/journal.jsonl" in warning


@pytest.mark.parametrize(
    ("harness", "shared", "laid", "alike"),
    [
        ("claude-code", {"AGENTS.md": "Test."}, {"CLAUDE.md": "@AGENTS.md"}, True),
        ("claude-code", {"AGENTS.md": "Test."}, {"CLAUDE.md": "@AGENTS.md\nLint."}, False),
        ("claude-code", {"CLAUDE.md": "Test."}, {"AGENTS.md": "Test."}, True),
        ("codex", {"AGENTS.md": "Test."}, {"CLAUDE.md": "Test."}, True),
        ("codex", {}, {"guided/AGENTS.md": "Test."}, True),
        ("codex", {}, {"tests/AGENTS.md": "Test."}, False),
        ("claude-code", {"CLAUDE.md": "@docs/AGENTS.md"}, {"docs/AGENTS.md": "Test."}, False),
    ],
)
def test_files_that_differ_must_tell_the_agent_something_else(tmp_path, harness, shared, laid, alike):
    prices = {"house": {"input": 1, "cached_input": 1, "output": 1}}
    study = Study.tiny(tmp_path, harness=harness, model="house", prices=prices, harness_version="2.1.3 (Claude Code)")
    del study.suite["command"]
    study.methodology["variants"] = [{"id": "baseline"}, {"id": "guided", "files": "arm"}]
    for folder, files in (("fixture", shared), ("arm", laid)):
        for name, text in files.items():
            study.write(f"{folder}/{name}", text)
    if alike:
        (finding,) = refusal(study)
        assert (finding.code, "the same instructions" in finding.message) == ("identical_arms", True)
    else:
        assert json.loads((study.seal().runs / "seal.json").read_text())["control"]["harness_version"] == "2.1.3"


def test_a_pilot_is_warned_of_what_register_would_refuse(tmp_path):
    study = Study.tiny(tmp_path)
    study.methodology["variants"] = [{"id": "baseline"}, {"id": "guided"}]
    assert "compare a thing with itself" in study.unregistered().command("run", "main").stderr
    assert len(study.launches()) == 4


def with_pilot(tmp_path):
    """Every task is solved in both arms or in neither, so that the fit is far from the defaults."""
    study = Study(tmp_path, "spend 0.1; case $task in a*) solve;; esac", strata=(2, 4))
    pilot = {key: value for key, value in study.suite.items() if key != "registration"}
    study.write("suites/pilot.yaml", json.dumps(pilot | {"id": "pilot", "tasks": study.task_ids, "repetitions": 2}))
    study.command("run", "pilot", "--jobs", 2)
    return study


def test_the_sealed_power_is_that_of_the_studys_own_pilot(tmp_path):
    study = with_pilot(tmp_path)
    flags = "--tasks", 6, "--repetitions", 1, "--effect", 0.3, "--test", "sign_flip"
    fitted, assumed = (study.json("power", *source, *flags)["power"] for source in (("--from", "pilot"), ()))
    assert "the pilot 'pilot'" in study.refusal("register", "main")[0]["message"]
    sealed = study.json("register", "main", "--accept-underpowered")
    assert (sealed["power"], sealed["power_pilot"]) == (pytest.approx(fitted, abs=1e-4), "pilot")
    assert fitted != pytest.approx(assumed, abs=1e-4)

    study.registration["mde"]["control_rate"] = 0.5
    own = study.save().json("register", "main", "--accept-underpowered")
    assert (own["power"], own["power_assumptions"]) == (pytest.approx(assumed, abs=1e-4), "registration")

    del study.registration["mde"]["control_rate"]
    study.methodology["variants"][1]["prompt_prefix"] = "Another arm."
    aside = "The pilot 'pilot' was set aside for the default assumptions: its arms or settings have changed"
    assert aside in study.save().refusal("register", "main")[0]["message"]
    sealed = study.json("register", "main", "--accept-underpowered")
    assert (sealed["power_assumptions"], sealed["warnings"][0][: len(aside)]) == ("defaults", aside)
    assert aside in " ".join(study.command("power", "main").stdout.split())


def test_power_goes_by_the_pilot_of_a_suite_with_too_few_tasks(tmp_path):
    study = with_pilot(tmp_path)
    study.registration["analysis"]["alpha"] = 0.01
    assert codes(study.save().refusal("register", "main")) == ["cannot_reject"]
    assert study.json("power", "main")["pilot"]["tasks"] == 6


def test_power_asks_for_more_tasks_where_the_study_has_too_few(tmp_path):
    study = Study(tmp_path, strata=(5,)).save()
    assert "Next: add to the study's 5 tasks with `twoarm mine REPO`" in study.command("power", "main").stdout


@pytest.mark.parametrize("code", ["underpowered", "identical_arms", "unpriced_model"])
def test_what_is_cheap_to_refuse_is_refused_before_a_task_is_proved(tmp_path, code):
    study = Study.tiny(tmp_path)
    study.task["verify"] = f"touch {study.probe}/proved"
    if code == "identical_arms":
        study.methodology["variants"][1]["env"] = {"ARM": "baseline"}
    elif code == "unpriced_model":
        study.suite |= {"harness": "codex", "model": "no-such-model", "command": []}
    findings = study.save().refusal("register", "main", *["--accept-underpowered"] * (code != "underpowered"))
    assert (codes(findings), list(study.probe.iterdir())) == ([code], [])
