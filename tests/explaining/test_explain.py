import json

import pytest
from explaining.trials import ARMS, FAILING_TEST, three_arms
from support.studies import Study


def by_arm(*values):
    return dict(zip(ARMS, values, strict=True))


def prose(done):
    return " ".join(done.stdout.split())


def test_the_tasks_that_differ_most_come_first_with_what_failed(trial):
    tasks = trial.json("explain", "main")["tasks"]
    assert [(task["id"], task["accepted"]) for task in tasks] == [
        ("a0", by_arm(0, 2, 0)),
        ("a2", by_arm(2, 1, 2)),
        ("a1", by_arm(2, 2, 2)),
    ]
    assert tasks[0]["failed_tests"] == by_arm({FAILING_TEST: 2}, {}, {FAILING_TEST: 2})
    assert tasks[0]["jobs"] == [f"a0--{arm}--r{number}" for number in (1, 2) for arm in ARMS]
    text = prose(trial.command("explain", "main"))
    assert "The arms differ in acceptance on 2 of 3 tasks." in text
    assert f"a0 2 0 2 {FAILING_TEST} 2 0 2 gate acceptance_tests a2 0 1 0 {FAILING_TEST}" in text


def test_behaviour_is_compared_for_each_treatment_where_it_is_known(trial):
    found = {(each["arm"], each["outcome"]): each for each in trial.json("explain", "main")["behaviour"]}
    means = {key: (each["control"], each["treatment"]) for key, each in found.items()}
    expected = {"tool_calls": (2, 6), "commands": (1, 2), "files_read": (1, 2), "test_runs": (1, 2)}
    expected |= {"tokens": (1000, 1000), "spend": (0.25, 0.5)}
    assert {name: means["guided", name] for name in expected} == expected
    assert means["terse", "spend"] == (0.25, 0.25)
    assert not {("terse", "commands"), ("guided", "false_done")} & found.keys()


def test_uptake_is_given_job_by_job_and_its_split_is_not_randomised(trial):
    found = trial.json("explain", "main")
    split = {"used": {"jobs": 4, "accepted": 4}, "unused": {"jobs": 2, "accepted": 1}, "randomised": False}
    assert found["uptake"] == {"guided": split}
    assert [job["uptake"] for job in found["jobs"] if job["arm"] == "guided"] == [True] * 4 + [False] * 2
    text = prose(trial.command("explain", "main"))
    assert "2 jobs did not, with 1 accepted (50.0%). Without it: a2--guided--r1, a2--guided--r2." in text
    assert "This split is not randomised" in text


def test_it_gives_no_verdict(trial):
    document = json.dumps(trial.json("explain", "main"))
    assert not [word for word in ("verdict", "p_value", "favourable", "decision") if word in document]
    assert "exploratory, and gives no verdict" in prose(trial.command("explain", "main"))


def test_a_task_narrows_everything(trial):
    found = trial.json("explain", "main", "a2")
    assert [task["id"] for task in found["tasks"]] == ["a2"]
    assert {each["tasks"] for each in found["behaviour"]} == {1}
    assert found["uptake"]["guided"]["used"] == {"jobs": 0, "accepted": 0}
    assert "a2--guided--r2 not accepted no $0.50" in prose(trial.command("explain", "main", "a2"))


def test_it_needs_only_the_runs(trial, clone):
    assert clone.json("explain", "main") == trial.json("explain", "main")


def test_tasks_are_ranked_by_a_primary_outcome_that_is_not_acceptance(tmp_path):
    agent = "[ $task$ARM = a1guided ] && spend 0.75 || spend 0.25; [ $task$ARM = a0guided ] || solve"
    study = Study.tiny(tmp_path, agent)
    study.registration["outcomes"] = [{"id": "spend", "role": "primary"}, {"id": "acceptance", "role": "secondary"}]
    study.registration["mde"] = {"effect": 0.1, "sd": 0.1}
    study.seal().run()
    assert [task["id"] for task in study.json("explain", "main")["tasks"]] == ["a1", "a0"]
    assert "a1 $0.25 (1 of 1) $0.75 (1 of 1)" in prose(study.command("explain", "main"))


def test_a_judges_score_is_called_model_judged_wherever_it_shows(tmp_path):
    study = Study.tiny(tmp_path)
    study.write("rubric.md", "Score it.\n")
    command = ["sh", "-c", "grep -q ^+right && echo 'It is neat.\n9' || echo 2"]
    judge = {"rubric": "./rubric.md", "harness": "command", "command": command, "max_budget_usd": 0.5}
    study.methodology["outcomes"] = [{"id": "review", "judge": judge, "better": "higher"}]
    study.registration["outcomes"].append({"id": "review", "role": "secondary"})
    study.seal().run()
    assert "review (model-judged) 2 2 9 +7" in prose(study.command("explain", "main"))
    shown = prose(study.command("show", "main", "a0--guided--r1", "--raw"))
    assert all(part in shown for part in ("review (model-judged) 9", "judge-review-1/session-1.log: It is neat."))


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    study = three_arms(tmp_path_factory.mktemp("pilot")).unregistered()
    assert "No job has a record yet." in study.command("explain", "main").stdout
    study.run("--ceiling", 100)
    return study


def test_a_pilot_is_explained_as_a_trial_is(trial, pilot):
    ours, theirs = (each.json("explain", "main") for each in (pilot, trial))
    for key in ("id", "accepted", "jobs", "failed_tests"):
        assert [task[key] for task in ours["tasks"]] == [task[key] for task in theirs["tasks"]]
    assert ours["uptake"] == theirs["uptake"]
    assert pilot.json("view", "main", "--out", pilot.probe / "jobs.html")["with_transcripts"] == 18


def test_a_pilots_summary_has_a_table_by_task_and_plain_words(pilot):
    text = prose(pilot.command("summary", "main", "--full"))
    assert "a0 0 of 2 2 of 2 +100.0 points 1,000 → 1,000 $0.25 → $0.50" in text
    assert "a0 0 of 2 0 of 2 0.0 points 1,000 → 1,000 $0.25 → $0.25" in text
    assert "guided in the median valid pair: - tokens: no change (3 pairs) - cost: 100.0% more (3 pairs)" in text
    assert "terse in the median valid pair: - tokens: no change (4 pairs) - cost: no change (4 pairs)" in text


def test_a_pilots_interval_is_in_plain_words_too(tmp_path):
    agent = "solve; case $task$ARM in a0guided) spend 0.15;; a1guided) spend 0.3;; *) spend 0.2;; esac"
    study = Study.tiny(tmp_path, agent)
    study.methodology["statistics"] = {"min_pairs_for_interval": 2}
    study.unregistered().run("--ceiling", 100)
    median = "cost: 12.5% more (2 pairs; 95% interval: 25.0% less to 50.0% more)"
    assert median in prose(study.command("summary", "main", "--full"))
