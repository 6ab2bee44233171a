"""An agent that does the same in both arms fares the same, whatever an arm's files do to the tests."""

import json

import pytest
import yaml
from support.studies import FILES, SOLVES, Study

FIX = "grep -qx right answer.txt && echo ok 1 - fixed || { echo not ok 1 - fixed; bad=1; }"
EACH_DOC = 'for f in *.md; do n=$((n + 1)); echo "ok 2 - {}"; done'
EDITS_THE_GUIDE = f"{FILES['fix.patch']}--- a/AGENTS.md\n+++ b/AGENTS.md\n@@ -1 +1 @@\n-Text.\n+More.\n"


def with_one_odd_task(tmp_path, *tests, agent=SOLVES, arm=None, **keys):
    """Of six tasks, a1 is not among those whose starts are run in the treatment."""
    study = Study(tmp_path, agent, strata=(6,))
    study.write("fixture/README.md", "Text.\n")
    study.write("arm/AGENTS.md" if arm else "fixture/AGENTS.md", "Text.\n")
    study.methodology["variants"][1] |= arm or {"remove": ["AGENTS.md"]}
    study.write("odd/hidden.sh", "\n".join([*tests, "exit $bad"]))
    study.write("guide.patch", EDITS_THE_GUIDE)
    study.write("tests.json", json.dumps({"fail_to_pass": ["fixed"], "pass_to_pass": ["reads AGENTS.md"]}))
    study.keys = {"acceptance": "odd"} | keys
    return declared(study.save())


def declared(study):
    file = study.folder / "tasks/a1/task.yaml"
    file.write_text(json.dumps(yaml.safe_load(file.read_text()) | study.keys))
    return study


def sealed_and_run(study):
    warnings = " ".join(study.json("register", "main", "--accept-underpowered")["warnings"])
    study.run("--jobs", 2)
    return warnings, [study.records()[f"a1--{arm}--r1"]["outcome"]["completed"] for arm in ("baseline", "guided")]


@pytest.mark.parametrize(
    ("name", "settings", "lost"),
    [
        ("test_doc[${f%.md}]", {}, "test_doc[AGENTS]"),
        ("test_doc[p$n]", {}, "test_doc[p2]"),
        ("test_doc[$n-$f]", {"arm": {"files": "./arm"}}, "test_doc[1-README.md]"),
        ("reads $f", {"reference": "guide.patch"}, "reads AGENTS.md"),
    ],
)
def test_a_test_that_the_treatment_lacks_counts_in_no_arm(tmp_path, name, settings, lost):
    warnings, accepted = sealed_and_run(with_one_odd_task(tmp_path, FIX, EACH_DOC.format(name), **settings))
    assert f"skips or lacks with the files of guided: {lost}." in warnings
    assert ("The reference does not apply" in warnings) == ("reference" in settings)
    assert accepted == [True, True]


def test_a_test_that_only_the_control_runs_does_not_fail_it_by_the_exit_code(tmp_path):
    easy = "grep -q ^r answer.txt && echo ok 2 - begun || { echo not ok 2 - begun; bad=1; }"
    study = with_one_odd_task(tmp_path, easy, f"if [ -f AGENTS.md ]; then {FIX}; fi", agent="echo r > answer.txt")
    assert sealed_and_run(study)[1] == [True, True]


NEEDS_THE_GUIDE = "[ -f AGENTS.md ] && echo ok 2 - guide || { echo not ok 2 - guide; bad=1; }"
UNFAIR = {
    "it fails": ([FIX, NEEDS_THE_GUIDE], {}),
    "it fails, and the reference does not apply": ([FIX, NEEDS_THE_GUIDE], {"reference": "guide.patch"}),
    "it alone tells a solution": (["echo ok 2 - loads", f"if [ -f AGENTS.md ]; then {FIX}; fi"], {}),
    "it has no steady name": ([FIX, EACH_DOC.format("doc $n at $(date +%N)")], {}),
    "it is listed": ([FIX, EACH_DOC.format("reads $f")], {"tests": "tests.json"}),
}


@pytest.mark.parametrize("why", UNFAIR)
def test_a_test_that_cannot_be_left_out_stops_the_seal(tmp_path, why):
    tests, keys = UNFAIR[why]
    (finding,) = with_one_odd_task(tmp_path, *tests, **keys).refusal("register", "main", "--accept-underpowered")
    assert "The task a1 is sound in the arm baseline, but in guided" in finding["message"]


def test_a_pilot_leaves_out_the_same_tests(tmp_path):
    study = declared(with_one_odd_task(tmp_path, FIX, EACH_DOC.format("reads $f")).unregistered())
    accepted = study.run("--jobs", 2)["accepted"]
    assert accepted["baseline"] == accepted["guided"] == {"jobs": 6, "accepted": 6}


def test_a_pilot_warns_of_an_unfair_task_and_accepts_no_idle_agent(tmp_path):
    tests, _ = UNFAIR["it alone tells a solution"]
    done = declared(with_one_odd_task(tmp_path, *tests, agent="spend 0").unregistered()).command(
        "run", "main", "--json", exits=3
    )
    assert "Warning: The task a1 is sound in the arm baseline, but in guided" in done.stderr
    summary = json.loads(done.stdout)
    assert (summary["accepted"]["guided"]["accepted"], summary["halt"]["code"]) == (0, "task_broken")
