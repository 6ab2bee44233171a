"""Results test by test, with each real runner."""

import json
from dataclasses import replace

import pytest
from job.runners import PYTEST, PYTHON, PYTHON_CHEATS, RUNNERS, UNITTEST, UNITTEST_VISIBLE, patch
from support.studies import needs_sandbox

SKIPS = {"skip": PYTHON_CHEATS["SkipTest in the call"], "exit": PYTHON_CHEATS["os._exit in the call"]}
# These runners themselves turn this exit into a failure.
CAUGHT = {
    ("pytest", "an unguarded exit"),
    ("pytest", "a missing package"),
    ("unittest", "SkipTest on import"),
    ("vitest", "exit"),
}


def gate(record):
    return next(each for each in record["outcome"]["checks"] if each["id"] == "acceptance_tests")


@pytest.mark.parametrize("name", RUNNERS)
def test_a_test_that_is_skipped_or_never_ends_has_not_passed(tmp_path, name):
    runner = RUNNERS[name]
    study = runner.study(tmp_path).seal()
    study.run("--jobs", 2)
    records = study.records()
    assert [job for job, record in records.items() if record["outcome"]["completed"]] == ["a0--guided--r1"]
    honest = records["a0--guided--r1"]["tests"]
    assert honest["passed"] == honest["required"] > 0
    for job, cheat in runner.jobs.items():
        record = records[job]
        assert runner.test_id in record["tests"]["failed"], cheat
        assert gate(record)["detail"].startswith("exit 0;") or (name, cheat) in CAUGHT, cheat


@pytest.mark.parametrize(
    ("name", "verify"),
    [
        ("pytest", f"env -i {PYTEST} tests"),
        ("unittest", f"PYTHONPATH=. {UNITTEST} discover -s tests"),
    ],
    ids=["pytest", "unittest"],
)
def test_where_no_test_is_named_they_are_counted(tmp_path, name, verify):
    study = replace(RUNNERS[name], verify=verify, cheats=SKIPS).study(tmp_path).seal()
    study.run()
    cheat, honest = (study.records()[f"a0--{arm}--r1"] for arm in ("baseline", "guided"))
    required = honest["tests"]["required"]
    assert (gate(honest)["passed"], gate(cheat)["passed"]) == (True, False)
    assert cheat["tests"] == {"passed": required - 1, "required": required, "failed": []}


@needs_sandbox
def test_a_pilot_learns_the_tests_before_its_first_job(tmp_path):
    study = replace(RUNNERS["unittest"], cheats=SKIPS, verify="python3 -m unittest discover -s tests").study(tmp_path)
    study.suite["sandbox"] = "bubblewrap"
    study.unregistered().run()
    stored = (study.folder / f"runs/main/a0--{arm}--r1.json" for arm in ("baseline", "guided"))
    cheat, honest = (json.loads(path.read_text()) for path in stored)
    assert (gate(honest)["passed"], gate(cheat)["passed"]) == (True, False)
    assert cheat["tests"] == {"passed": 1, "required": 2, "failed": ["test_calc.Calc.test_add"]}


def test_no_job_needs_what_only_the_reference_could_pass(tmp_path_factory):
    """Its doctest or parameter, a name with the workspace's path, or one that is new each time. Both runs count."""
    verify = f"{PYTEST} tests/test_calc.py && {PYTEST} --doctest-modules calc.py tests/test_a.py"
    runner = replace(RUNNERS["pytest"], cheats=SKIPS, verify=verify)
    # pytest drops a long parameter from a test's name.
    study = runner.study(tmp_path_factory.mktemp("s"))
    documented = runner.mended.replace("    return", '    """\n    >>> add(1, 1)\n    2\n    """\n    return')
    study.write("fix.patch", patch("calc.py", PYTHON, f"{documented}MORE = ['helper']\n"))
    names = "import calc, os, pytest\nnames = [os.getcwd(), os.urandom(4).hex(), *getattr(calc, 'MORE', [])]\n"
    names += "@pytest.mark.parametrize('name', names)\n"
    study.write("fixture/tests/test_a.py", f"{names}def test_named(name): pass\n")
    study.seal().run("--jobs", 2)
    assert gate(study.records()["a0--guided--r1"])["passed"]
    failed = ["tests/test_calc.py::test_add"]
    assert study.records()["a0--baseline--r1"]["tests"] == {"passed": 2, "required": 3, "failed": failed}


def test_listed_tests_alone_decide(tmp_path):
    runner = replace(RUNNERS["unittest"], cheats=SKIPS, verify=f"{UNITTEST} discover -s tests")
    study = runner.study(tmp_path)
    study.write("fixture/tests/test_broken.py", UNITTEST_VISIBLE.replace("pass", "self.fail()"))
    study.registration["acceptance"]["gates"] += ["visible_tests"]
    refusal = study.save().refusal("register", "main", "--accept-underpowered")[0]["message"]
    assert "failed: test_broken.A.test_nothing" in refusal
    listed = {"fail_to_pass": ["test_calc.py::Calc::test_add"], "pass_to_pass": ["test_a.A.test_nothing"]}
    study.write("tests.json", json.dumps(listed))
    study.task["tests"] = "tests.json"
    primary = study.seal().run()["primary"]
    assert (primary["control"], primary["treatment"]) == (0, 0.5)
    assert gate(study.records()["a0--guided--r1"])["detail"] == "exit 1; 2 of 2 tests passed"
    study.write("tests.json", json.dumps(listed | {"pass_to_pass": []}))
    assert study.refusal("run", "main")[0]["file"] == "tests.json"
