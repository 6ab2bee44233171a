"""A failure counts only if its task still works."""

import json

import pytest
from support.studies import Study, codes

# The second launch breaks the machine: on every task, or on the one that BREAKS names.
BREAKING = """
spend 0.25
[ "$(wc -l < "$PROBE/launches")" -ge 2 ] && once break && {breaking}
[ "$ARM" = guided ] && solve
exit 0
"""


def breaking(tmp_path, how, **settings):
    study = Study(tmp_path, BREAKING.format(breaking=how), **settings)
    study.tool = study.probe / "runner"
    study.tool.write_text('#!/bin/sh\nfor test in tests/*.sh; do sh "$test" || exit 1; done\n')
    study.tool.chmod(0o755)
    study.task["verify"] = str(study.tool)
    return study.save()


@pytest.mark.parametrize(
    "how",
    [
        'mv "$PROBE/runner" "$PROBE/kept"',
        'cp "$PROBE/runner" "$PROBE/kept" && echo "echo no module; exit 1" > "$PROBE/runner"',
    ],
    ids=["runner vanishes", "dependency changes"],
)
def test_a_machine_that_breaks_halts_the_run_and_scores_nothing_wrongly(tmp_path, how):
    study = breaking(tmp_path, how).seal()
    halted = study.run(exits=3)
    assert (halted["halt"]["code"], halted["void_causes"], len(study.launches())) == (
        "task_broken",
        {"task_broken": 1},
        2,
    )
    assert ("not found" if how.startswith("mv") else "no module") in halted["halt"]["message"]
    assert codes(study.refusal("run", "main")) == ["preflight_failed"]
    assert len(study.launches()) == 2

    (study.probe / "kept").replace(study.tool)
    done = study.run()
    assert (done["primary"]["control"], done["primary"]["treatment"], done["spend"]["void_usd"]) == (0, 1, 0.25)
    assert sum(done["void_attempts"].values()) == 1
    study.command("verify", "main")


def test_while_blinded_the_void_names_its_task_and_neither_its_job_nor_its_arm(tmp_path):
    study = breaking(tmp_path, 'rm "$PROBE/runner"').seal()
    done, (task, _) = study.command("run", "main", exits=3), study.launches()[-1]
    assert f"amend main --withdraw {task}" in done.stdout
    assert "--r1" not in done.stdout
    assert not [line for line in done.stderr.splitlines() if "void" in line]
    summary = study.summary()
    assert summary["void_attempts"] == {"baseline": 0, "guided": 0}
    assert {tuple(pair["lacks"]) for pairs in summary["missing"].values() for pair in pairs} == {("baseline", "guided")}
    assert task in next(each["message"] for each in summary["caveats"] if each["code"] == "task_broken")
    text = study.command("summary", "main").stdout
    assert ("for 0 of" in text, "1 job " in text) == (True, False)
    assert {job["status"] for job in study.json("show", "main", task)["jobs"]} == {"not_run"}
    for arm in ("baseline", "guided"):
        assert codes(study.refusal("show", "main", f"{task}--{arm}--r1")) == ["blinded"]


def test_withdrawing_takes_the_block_that_waits(tmp_path):
    study = breaking(tmp_path, 'touch "$PROBE/broken-$task"')
    for name in study.task_ids:
        study.task["verify"] = f"[ ! -e {study.probe}/broken-{name} ] && {study.tool}"
        text = json.dumps({"id": name, "sessions": [{"text": f"{name}\n"}]} | study.task)
        study.write(f"tasks/{name}/task.yaml", text)
    study.command("register", "main", "--accept-underpowered")
    study.run(exits=3)
    task, _ = study.launches()[-1]
    study.command("amend", "main", "--withdraw", task, "--why", "Its tests broke")
    done = study.run()
    missing = [(pair["task"], pair["reason"]) for pairs in done["missing"].values() for pair in pairs]
    assert (done["status"], done["pairs"]["complete"], missing) == ("complete", 5, [(task, "withdrawn")])
    study.command("verify", "main")


@pytest.mark.parametrize(("how", "exits"), [('rm "$PROBE/runner"', 3), ('chmod -x "$PROBE/runner"', 3), ("true", 0)])
def test_with_no_reference_a_command_that_cannot_start_is_void(tmp_path, how, exits):
    study = breaking(tmp_path, how, strata=(2,))
    del study.task["reference"]
    assert study.unregistered().run(exits=exits)["void_causes"] == ({"task_broken": 1} if exits else {})


def test_a_command_that_the_agent_itself_broke_is_its_failure(tmp_path):
    study = Study.tiny(tmp_path, "spend 0.25; rm helper")
    study.write("fixture/helper", "#!/bin/sh\nexit 1\n").chmod(0o755)
    study.task["verify"] = "./helper"
    del study.task["reference"]
    done = study.unregistered().run()
    assert (done["void_causes"], done["accepted"]["guided"]) == ({}, {"jobs": 2, "accepted": 0})


def test_a_reference_that_fails_only_once_leaves_the_failure_standing(tmp_path):
    study = Study.tiny(tmp_path, 'spend 0.25; touch "$PROBE/flake"')
    flake = f"grep -qx right answer.txt && rm {study.probe}/flake 2>/dev/null && exit 1"
    study.write("hidden/hidden.sh", f"{flake}\ngrep -qx right answer.txt\n")
    done = study.seal().run()
    assert (done["void_causes"], done["primary"]["treatment"]) == ({}, 0)


def test_tests_that_come_to_pass_with_no_fix_halt_the_run_and_score_nothing(tmp_path):
    study = Study.tiny(tmp_path, 'spend 0.25; touch "$PROBE/lenient"')
    study.task["verify"] = f"test -e {study.probe}/lenient || {{ {study.task['verify']}; }}"
    summary = study.seal().run(exits=3)
    assert (summary["halt"]["code"], study.records()) == ("task_broken", {})
    assert "passed twice before anything was changed" in summary["halt"]["message"]
