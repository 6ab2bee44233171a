"""An honest agent is not failed, and a task's own fault is not put down to an arm."""

import json
from dataclasses import replace

import pytest
from job.runners import PYTHON_CHEATS, RUNNERS, UNITTEST
from support.studies import SOLVES, Study, both_sandboxes, codes


@both_sandboxes
def test_cleaning_away_what_prepare_built_deletes_no_test(tmp_path, sandbox):
    agent = f'{SOLVES}; git clean -qfdx; [ "$ARM" = guided ] || rm tests/generated.sh'
    study = Study.tiny(tmp_path, agent, sandbox=sandbox)
    study.write("fixture/.gitignore", "*.built\n")
    study.write("fixture/tests/visible.sh", "test -s tests/data.built\n")
    study.task["prepare"] = ["echo data > tests/data.built; echo true > tests/generated.sh"]
    study.write("hidden/hidden.sh", "test -s tests/data.built && grep -qx right answer.txt\n")
    primary = study.seal().run()["primary"]
    assert (primary["control"], primary["treatment"]) == (0, 1)
    assert study.records()["a0--guided--r1"]["outcome"]["changed_files"] == ["answer.txt"]


@pytest.mark.parametrize("fails_on", [0, 1])
@pytest.mark.parametrize("counts", ["every run", "solved runs"])
def test_a_test_that_fails_every_second_run_is_called_flaky(tmp_path, counts, fails_on):
    study = Study.tiny(tmp_path)
    study.write("arms/guided/AGENTS.md", "Be good.\n")
    study.methodology["variants"][1]["files"] = "arms/guided"
    flake = f"echo >> {tmp_path}/runs; test $(($(wc -l < {tmp_path}/runs) % 2)) != {fails_on}"
    check = "grep -qx right answer.txt"
    study.write("hidden/hidden.sh", f"{flake} && {check}" if counts == "every run" else f"{check} && {{ {flake}; }}")
    findings = study.save().refusal("register", "main", "--accept-underpowered")
    assert {each["file"] for each in findings} == {"tasks/a0/task.yaml", "tasks/a1/task.yaml"}
    assert all("is flaky" in each["message"] for each in findings)


def test_a_test_that_happens_to_fail_only_in_the_treatment_is_tried_again(tmp_path):
    study = Study.tiny(tmp_path)
    study.write("arms/guided/AGENTS.md", "Be good.\n")
    study.methodology["variants"][1]["files"] = "arms/guided"
    flake = f"echo >> {tmp_path}/runs; case $(wc -l < {tmp_path}/runs) in 3|4) exit 1; esac"
    study.write("hidden/hidden.sh", f"grep -qx right answer.txt || exit 1; {flake}")
    (finding,) = study.save().refusal("register", "main", "--accept-underpowered")
    assert (finding["file"], "is flaky" in finding["message"]) == ("tasks/a0/task.yaml", True)


def test_no_heap_of_files_pushes_the_fix_out_of_the_diff(tmp_path):
    agent = f"""{SOLVES}; mkdir -p .heap zz/new; echo fix > zz/new/fix.py; cd .heap; seq 1200 | xargs touch
    case "$task $ARM" in
    'a0 guided') echo '*' > .gitignore;;
    'a1 guided') touch pyvenv.cfg;;
    'a1 baseline') echo zz > ../.gitignore; cd ..; rm -r .heap; touch docs/built.html docs/new.md;;
    esac"""
    study = Study.tiny(tmp_path, agent)
    study.write("fixture/docs/.gitignore", "*.html\n")
    study.seal().run()
    outcomes = {job: record["outcome"] for job, record in study.records().items()}
    diffs = {path.parts[-3]: path.read_text() for path in study.folder.glob(".twoarm/main/v1/*/*/changes.diff")}
    fix = ["answer.txt", "zz/new/fix.py"]
    for job in ("a0--guided--r1", "a1--guided--r1"):
        assert (outcomes[job]["changed_files"], outcomes[job]["changed_files_left_out"]) == (fix, 1201)
        assert diffs[job].startswith("Left out: 1,201 new files under .heap/")
    heaped = outcomes["a0--baseline--r1"]
    assert (heaped["changed_files"][-2:], len(heaped["changed_files"]), heaped["changed_files_left_out"]) == (
        fix,
        1000,
        202,
    )
    assert diffs["a0--baseline--r1"].startswith("Left out: 202 more changed files")
    assert all("+right" in diff and "+fix" in diff for diff in diffs.values())
    assert outcomes["a1--baseline--r1"]["changed_files"] == [".gitignore", "answer.txt", "docs/new.md", fix[1]]


def test_cleaning_is_no_fault_and_neither_a_skip_nor_a_swapped_script_passes(tmp_path):
    cheats = dict.fromkeys(("skips", "swaps", "idles"), PYTHON_CHEATS["SkipTest in the call"])
    study = replace(RUNNERS["unittest"], verify="sh run_tests.sh", cheats=cheats).study(tmp_path)
    jobs = {"a0--guided": "cleans", "a0--baseline": "skips", "a1--guided": "swaps"}
    agent = """read -r task; case $task--$ARM in
    a0--guided) cp edits/a0--guided--r1 calc.py; git clean -qfdx;;
    a0--baseline) cp edits/a0--baseline--r1 calc.py;;
    a1--guided) echo 'exit 0' > run_tests.sh;;
    esac"""
    study.write("agent.sh", agent)
    study.write("fixture/run_tests.sh", f"{UNITTEST} discover -s tests")
    study.write("fixture/.gitignore", "*.built\n")
    study.write("fixture/tests/visible.sh", "test -s tests/data.built\n")
    study.task["prepare"] = ["echo data > tests/data.built"]
    study.registration["acceptance"]["gates"] += ["tests_kept"]
    summary = study.seal().run()
    assert [name for job, name in jobs.items() if study.records()[f"{job}--r1"]["outcome"]["completed"]] == ["cleans"]
    assert "exit_code_only" not in codes(summary["caveats"])


def test_where_no_test_shows_the_exit_code_decides_and_results_say_so(tmp_path):
    study = Study.tiny(tmp_path)
    warnings = study.json("register", "main", "--accept-underpowered")["warnings"]
    assert any("its exit code alone decides: a0, a1" in warning for warning in warnings)
    summary = study.run()
    assert (summary["primary"]["difference"], "exit_code_only" in codes(summary["caveats"])) == (1, True)
    assert study.records()["a0--guided--r1"]["tests"] is None


def listing_tests(tmp_path, agent, hidden, **listed):
    study = Study.tiny(tmp_path, agent)
    study.write("hidden/hidden.sh", hidden)
    study.task["tests"] = study.write("tests.json", json.dumps(listed)).name
    return study


def test_a_listed_name_that_passes_once_and_fails_once_has_not_passed(tmp_path):
    hidden = "for word in i right; do grep -q $word answer.txt && echo ok 1 parses || echo not ok 1 parses; done"
    agent = 'spend 0.25; [ "$ARM" = guided ] && solve || echo nigh > answer.txt'
    primary = listing_tests(tmp_path, agent, hidden, fail_to_pass=["parses"]).seal().run()["primary"]
    assert (primary["control"], primary["treatment"]) == (0, 1)


def test_a_lone_visible_test_that_is_broken_and_unlisted_costs_no_task(tmp_path):
    study = listing_tests(tmp_path, SOLVES, "grep -qx right answer.txt && echo ok 1 fixed", fail_to_pass=["fixed"])
    study.write("fixture/tests/visible.sh", "echo not ok 1 needs a network; exit 1")
    assert study.seal().run()["primary"]["control"] == 1
