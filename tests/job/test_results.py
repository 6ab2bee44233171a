"""Reading results that an agent's code may have written."""

import json
import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.studies import SOLVES, Study, codes, findings_of

from twoarm.job.gates.cases import MAX_BYTES, Cases, Shown, UnreadableResults, read_results, spelling_free
from twoarm.job.gates.printed import Printed
from twoarm.job.gates.verify import listed_from, own_tests

LAUGHS = '<!DOCTYPE a [<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;&a;&a;&a;&a;">]><a>&b;</a>'
PRINTED = b"""\
=== RUN   TestAdd
adding--- PASS: TestAdd (0.00s)
    --- FAIL: TestAdd/big (0.00s)
--- SKIP: TestSlow (0.00s)
FAIL\tcalc/one\t0.002s
{"Time":"2020-01-01T00:00:00Z","Action":"pass","Package":"calc/two","Test":"TestAdd","Elapsed":0}
{"Action":"pass","Package":"calc/two","Elapsed":0}
\x1b[1m     Running\x1b[0m unittests src/lib.rs (target/debug/deps/calc-0123456789abcdef)
test tests::adds ... \x1b[32mok\x1b(B\x1b[m
test tests::panics - should panic ... ok
test tests::slow ... ignored, too slow
   Doc-tests calc
test src/lib.rs ... ok
ok 1 - twice
    ok 2 - twice
ok 3 - later # SKIP not yet
not ok 4 - wrong
"""


def printed(*chunks):
    cases = Cases("/work")
    reader = Printed(cases)
    for chunk in chunks:
        reader.write(chunk)
    reader.close()
    return cases.shown(reader.tallied)


@given(st.lists(st.integers(0, len(PRINTED)), max_size=5))
def test_printed_results_are_the_same_however_they_arrive(cuts):
    ends = [0, *sorted(cuts), len(PRINTED)]
    shown = printed(*(PRINTED[start:end] for start, end in pairwise(ends)))
    go, rust = ("calc/one::TestAdd", "calc/two::TestAdd"), ("calc::tests::adds", "calc::tests::panics")
    assert (shown.passed, shown.failed) == ((*go, *rust, "twice", "twice #2"), ("calc/one::TestAdd/big", "wrong"))


NOISY = b"""\
     Running tests/sums.rs (target/debug/deps/sums-0123456789abcdef)
test warns ... [WARN] slow
ok
test prints ... hiok
test misleads ... ok
FAILED

failures:

---- misleads stdout ----
test fake ... ok
    warns

failures:
    misleads

test result: FAILED. 2 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s
     Running tests/left.rs (target/debug/deps/left-0123456789abcdef)
test exits ... okay so far
took 1 ms
hiok 1 adds
fetch ok 2 items
not ok 2 mocha
  Error: got

  ok 1 fake
ok 3 - node
  ---
  error: |-
    ...
    ok 2 fake
  ...
    ok 1 - inner
hinot ok 4 last
  ok 3 fake
1..4
stray ok 1 fake
"""


@given(st.lists(st.integers(0, len(NOISY)), max_size=5))
def test_a_tests_own_output_neither_hides_a_result_nor_makes_one(cuts):
    shown = printed(*(NOISY[start:end] for start, end in pairwise([0, *sorted(cuts), len(NOISY)])))
    assert shown.passed == ("adds", "inner", "node", "sums::prints", "sums::warns")
    assert shown.failed == ("last", "mocha", "sums::misleads")


@pytest.mark.parametrize(
    "closing",
    [
        "==== 1 failed, 3 passed, 2 skipped, 1 warning in 61.20s (0:01:01) ====",
        "Ran 6 tests in 0.001s\n\nOK (skipped=2, expected failures=1)",
        "Tests:       1 failed, 2 skipped, 3 passed, 6 total",
        "      Tests  1 failed | 3 passed | 2 skipped (6)",
        "  3 passing (12ms)",
        "1 passed in 0.01s\n2 passed in 0.01s",
    ],
)
def test_closing_lines_give_a_count(closing):
    assert printed(closing.encode()).count == 3


def test_parameters_are_not_respelt():
    assert spelling_free("tests/test_a.py::test_p[a/b]") == "tests.test_a.test_p[a/b]"


def test_only_tests_that_the_reference_brings_are_taken_for_its_own(tmp_path):
    (tmp_path / "fix.patch").write_text("+    return n > 1 and n not in (0, None)\n+FORMATS = ['yaml', 'toml']\n")
    (tmp_path / "test_calc.py").write_text("def test_p(n): add(n)\n")
    start = Shown(failed=("test_calc.py::test_p[toml]",))
    is_own = own_tests([tmp_path / "fix.patch"], {"src/calc.py"}, str(tmp_path / "test_calc.py"), ".", [start])
    cases = [f"test_calc.py::test_p[{each}]" for each in (0, 1, None, "n", "toml", "yaml")]
    assert list(filter(is_own, [*cases, "calc.add", "test_calc.T.test_p"])) == [cases[-1], "calc.add"]


def test_junit_as_other_tools_write_it(tmp_path):
    (tmp_path / "reports").mkdir()
    (tmp_path / "notes.txt").write_text("no results")
    (tmp_path / "reports/TEST-a.XML").write_text(
        '\n<?xml version="1.0"?><testsuites><testsuite><testcase classname="a.B" name="passes"><system-out/></testcase>'
        '<testcase classname="a.B" name="fails"><failure>\x1b[31mred</failure><skipped/></testcase>'
        '<testcase name="off" status="notrun"/><testcase name="errs"><error/></testcase></testsuite></testsuites>'
    )
    read_results(str(tmp_path), cases := Cases("/work"))
    assert (cases.shown(0).passed, cases.shown(0).failed) == (("a.B::passes",), ("a.B::fails", "errs"))


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("r.xml", lambda: "", "malformed"),
        ("r.xml", lambda: LAUGHS, "DOCTYPE"),
        ("r.xml", lambda: '<?xml version="1.0" encoding="nonsense"?><a/>', "malformed"),
        ("r.xml", lambda: "<a>" * 5_000_000, "nested too deeply"),
        ("r.xml", lambda: "<a " + 'b="" ' * 5_000_000, "a tag is longer"),
        ("r.json", lambda: '{"testResults": [{"name": 1}]}', "malformed"),
        ("r.json", lambda: '{"a":' + "[" * 1_000_000, "malformed"),
        ("r.unittest", lambda: "nonsense", "malformed"),
    ],
)
def test_a_bad_file_is_refused_within_bounded_memory(tmp_path, name, content, reason):
    (tmp_path / name).write_text(content())
    tracemalloc.start()
    with pytest.raises(UnreadableResults, match=reason):
        read_results(str(tmp_path), Cases("/work"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * MAX_BYTES


def test_too_many_tests_are_refused():
    with pytest.raises(UnreadableResults, match="more than 200,000 tests"):
        printed(b"ok 1 - a # SKIP\n" * 200_001)


def test_a_results_file_that_is_huge_malformed_or_a_link_fails_the_gate(tmp_path):
    damage = {
        "truncate -s 100G r.xml": "the results file 'r.xml' is too large",
        "echo '<a>' > r.xml": "the results file 'r.xml' is malformed",
        f"mv r.xml {tmp_path}; ln -s {tmp_path}/r.xml .": "the results file 'r.xml' is a link",
        "rm r.xml; mkfifo r.xml": "the results file 'r.xml' is no plain file",
        "mv $PWD $PWD.moved; ln -s $PWD.moved $PWD": "the results folder was removed, or replaced by a link",
    }
    cases = "\n".join(f"'a{n} baseline') cp damage/{n} code.sh;;" for n in range(len(damage)))
    study = Study(tmp_path, f'{SOLVES}\ncase "$task $ARM" in\n{cases}\nesac', strata=(len(damage),), alpha=0.5)
    for number, command in enumerate(damage):
        study.write(f"fixture/damage/{number}", command)
    study.write("fixture/code.sh", "")
    study.write(
        "hidden/hidden.sh",
        """grep -qx right answer.txt && test -z "$(ls -A "$TWOARM_RESULTS")" || exit 1
        code=$PWD/code.sh; cd "$TWOARM_RESULTS"; echo '<testcase name="answer"/>' > r.xml; . "$code" """,
    )
    assert study.seal().run()["primary"]["treatment"] == 1
    for number, reason in enumerate(damage.values()):
        checks = {each["id"]: each for each in study.records()[f"a{number}--baseline--r1"]["outcome"]["checks"]}
        assert checks["acceptance_tests"]["passed"] is False
        assert checks["acceptance_tests"]["detail"].startswith(f"exit 0, and {reason}")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("[]", "is not of the form"),
        ('{"FAIL_TO_PASS": ["a"]}', "unknown field"),
        ('{"fail_to_pass": [], "pass_to_pass": ["a"]}', "doing nothing would pass"),
        ("", "is not of the form"),
    ],
)
def test_a_bad_list_of_tests_is_refused_on_load(tmp_path, content, said):
    study = Study.tiny(tmp_path)
    study.task["tests"] = "tests.json"
    study.write("tests.json", content)
    assert said in findings_of(study.save().folder)[0]["message"]


def test_the_list_may_be_saved_as_utf16_but_not_in_the_fixture(tmp_path):
    study = Study.tiny(tmp_path)
    for name, expected in (("tests.json", []), ("fixture/tests.json", ["fixture_leaks"])):
        (study.folder / name).write_text(json.dumps({"fail_to_pass": ["a"]}), encoding="utf-16")
        study.task["tests"] = name
        assert codes(findings_of(study.save().folder)) == expected


def test_a_name_that_also_fails_with_the_reference_is_not_listed():
    solved = [Shown(passed=("mended", "twice"), failed=("twice",))] * 2
    assert listed_from([Shown()], solved, lambda _: False).fail_to_pass == ("mended",)
