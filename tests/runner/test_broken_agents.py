"""Agents that could waste a trial's money without anyone noticing."""

from report.entered import planned
from support.studies import Study, codes


def test_an_arm_whose_first_three_jobs_fail_at_once_halts_the_run_once(tmp_path):
    agent = 'spend 0.25; [ $ARM = baseline ] && solve && exit; echo "no such flag: --think" >&2; exit 2'
    study = planned(tmp_path, agent=agent).seal()
    halted = study.run(exits=3)
    assert (halted["halt"]["code"], halted["primary"]) == ("agent_fails", None)
    assert "no such flag: --think" in halted["halt"]["message"]
    assert [arm for _, arm in study.launches()].count("guided") == 3
    assert study.run()["status"] == "complete"


def test_an_agent_that_fails_in_both_arms_halts_only_once(tmp_path):
    study = planned(tmp_path, agent="exit 2").seal()
    assert study.run(exits=3)["spend"]["charged_usd"] == 5
    assert study.run()["status"] == "complete"


def test_an_agent_that_changes_files_before_it_fails_is_only_scored(tmp_path):
    assert planned(tmp_path, agent="spend 0.25; solve; exit 2").seal().run()["status"] == "complete"


def test_a_void_of_unknown_cost_with_no_cap_is_not_taken_for_free(tmp_path):
    study = Study.tiny(tmp_path, "once void && exit 75; spend 0.25", cap=None).unregistered()
    summary = study.run("--ceiling", 5, exits=3)
    assert summary["spend"]["unbounded_attempts"] == 1
    assert (summary["halt"]["code"], len(study.launches())) == ("unknown_cost", 1)
    assert "the true sum may be higher" in " ".join(study.command("summary", "main").stdout.split())


def test_a_pilots_summary_keeps_the_warning_about_a_bad_usage_file(tmp_path):
    study = Study.tiny(tmp_path, 'echo "cost: 1" > "$TWOARM_USAGE_FILE"').unregistered()
    study.run()
    assert "agent_warning" in codes(study.summary()["caveats"])
