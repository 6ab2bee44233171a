"""Tests whose names change with a line number, the date or a rerun."""

import json
from dataclasses import replace
from datetime import date

import pytest
from job.runners import PYTEST, RUNNERS, patch

from twoarm.job.gates.cases import Shown, without_lines
from twoarm.job.gates.verify import expected_from, listed_from

EXAMPLES = """import calc, pytest
lines = enumerate(open("calc.py"), 1)
examples = {f"calc.py:{n}": line[3:] for n, line in lines if line.startswith("#: ")}
@pytest.mark.parametrize("where", examples)
def test_example(where): assert eval(examples[where], vars(calc))
"""
BROKEN = "#: add(2, 3) == 5\n#: add(0, 0) == 0\ndef add(a, b):\n    return a - b\n"
MENDED = BROKEN.replace("a - b", "a + b")
EDITS = {
    "right, and moved": f"\n\n\n{MENDED}",
    "wrong, and moved": f"\n\n\n{BROKEN}",
    "wrong, with others in its lines": f"#: True\n#: True\n{BROKEN}",
    "an example deleted": BROKEN.partition("\n")[2],
}
SEALED = ["tests/test_calc.py::test_example[calc.py:2]", "tests/test_calc.py::test_example[calc.py:3]"]


def accepted(study):
    study.seal().run("--jobs", 2)
    return {job for job, record in study.records().items() if record["outcome"]["completed"]}


@pytest.mark.parametrize("tests", ["learnt", "recorded", "listed by an earlier release"])
def test_a_right_fix_may_move_a_line(tmp_path, tests):
    hidden = {"test_calc.py": EXAMPLES}
    runner = replace(RUNNERS["pytest"], broken=BROKEN, cheats=EDITS, hidden=hidden, files={})
    study = runner.study(tmp_path)
    study.write("fixture/edits/a2--baseline--r1", BROKEN)
    study.write("fix.patch", patch("calc.py", BROKEN, f"#: add(1, 1) == 2\n{MENDED}"))
    if tests == "recorded":
        study.command("references", "a0", "--record")
        listed = json.loads((study.folder / "tasks/a0/tests.json").read_text())
        assert [len(listed[key]) for key in ("fail_to_pass", "pass_to_pass")] == [1, 1]
    else:
        listed = {"fail_to_pass": SEALED[:1], "pass_to_pass": SEALED[1:]}
    if tests != "learnt":
        study.write("tests.json", json.dumps(listed))
        study.task["tests"] = "tests.json"
    assert accepted(study) == {"a0--guided--r1", "a0--baseline--r1"}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("test_docs[docs/a.md:10-20] #2", "test_docs[docs/a.md:*]"),
        ("README.rst::line:12,column:1", "README.rst::line:*,column:*"),
        ("a.rs - add (line 3)", "a.rs - add (line *)"),
        ("test_host[example.org:80]", None),
        ("test_line_1[12:30]", None),
    ],
)
def test_only_line_numbers_are_left_out_of_a_name(name, kind):
    assert without_lines(name) == kind


def test_a_name_with_todays_date_is_only_counted():
    solved = [Shown(passed=(f"a[{date.today()}]", "a[2001-01-01]"), count=2)] * 2
    expected = expected_from(solved, lambda _: False)
    assert (expected.ids, expected.count) == (("a[2001-01-01]",), 2)
    assert listed_from([Shown()], solved, lambda _: False).fail_to_pass == ("a[2001-01-01]",)


def test_only_the_last_attempt_of_a_rerun_test_counts(tmp_path):
    tests = """import calc
tries = []
def test_add(): assert calc.add(2, 3) == 5
def test_broken(): assert False
def test_flaky(): tries.append(1); assert len(tries) > 1
"""
    verify = f"{PYTEST} -p pytest_rerunfailures --reruns 2 tests"
    runner = replace(RUNNERS["pytest"], verify=verify, cheats={}, hidden={"test_calc.py": tests}, files={})
    study = replace(runner, cheats=dict.fromkeys("abc", runner.broken)).study(tmp_path)
    study.command("references", "a0", "--record")
    add, broken, flaky = (f"tests/test_calc.py::test_{name}" for name in ("add", "broken", "flaky"))
    listed = json.loads((study.folder / "tasks/a0/tests.json").read_text())
    assert listed == {"fail_to_pass": [add], "pass_to_pass": [flaky]}
    # As an earlier release listed them.
    study.write("tests.json", json.dumps({"fail_to_pass": [add], "pass_to_pass": [f"{broken} #2", f"{flaky} #2"]}))
    study.task["tests"] = "tests.json"
    assert accepted(study) == {"a0--guided--r1"}
