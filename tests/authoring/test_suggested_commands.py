"""Each test command that `mine` finds, with its real runner."""

import json
import shutil
import subprocess

import pytest
from authoring.histories import Repository, document, twoarm
from job.runners import CARGO, GO, GO_TEST, MODULE, NODE_PROGRAMS, PYTHON, RUST, SCRIPT, cargo

from twoarm.authoring.test_commands import commands_for, working_tree

PAGE = "test/[id]/(a)/page.test"
CHECK = "require('assert').equal(require('../../../calc').add(2, 3), 5)"
UNITTEST = "import unittest, calc\nclass A(unittest.TestCase):\n    def test_add(self): assert calc.add(2, 3) == 5\n"
NOISY_RUST = """use std::io::Write;
#[test] fn adds() { std::io::stdout().write_all(b"[WARN]\\n").unwrap(); assert_eq!(calc::add(2, 3), 5) }
"""


def node(script, test, name, *, source=SCRIPT, path=f"{PAGE}.js"):
    files = {"package.json": json.dumps({"scripts": {"test": script}})}
    return NODE_PROGRAMS / "ava", files, "calc.js", source, {path: test}, name


# The program needed, the other files, the source's path and text, the tests, and the name of the one that is mended.
PROJECTS = {
    "pytest": (
        "sh",
        {"pyproject.toml": ""},
        "src/calc.py",
        PYTHON,
        {"tests/test_a.py": "import calc\ndef test_add(): assert calc.add(2, 3) == 5\n"},
        "tests/test_a.py::test_add",
    ),
    "unittest": (
        "sh",
        {"test/test_old.py": "import unittest\n"},
        "calc.py",
        PYTHON,
        {"test/test_a.py": UNITTEST},
        "test.test_a.A.test_add",
    ),
    "jest": node("jest -u", f"test('adds', () => {{ {CHECK} }})", f"{PAGE}.js::adds"),
    "vitest": node(
        "vitest --ui --globals",
        "import {add} from '../../../calc'; test('adds', () => expect(add(2, 3)).toBe(5))",
        f"{PAGE}.js::adds",
        source=MODULE,
    ),
    "mocha": node("nyc -r lcov mocha -u tdd", f"test('adds', () => {{ process.stdout.write('hi'); {CHECK} }})", "adds"),
    "ava": node("ava -u", f"require('ava')('adds', t => {{ {CHECK}; t.pass() }})", "adds"),
    "node": node(
        "c8 -r lcov node --test",
        "require('node:test')('adds', () => require('assert').ok(require('../calc').add(2, 3) == 5, '\\nok 1 adds'))",
        "adds",
        path="test/a.test.js",
    ),
    "tsx": node(
        "tsx --test test/*.ts",
        "enum N { Sum = 5 }; "
        "require('node:test')('adds', () => require('assert').equal(require('../calc').add(2, 3), N.Sum))",
        "adds",
        path="test/a.test.ts",
    ),
    "go": ("go", {"go.mod": "module calc\n\ngo 1.16\n"}, "calc.go", GO, {"calc_test.go": GO_TEST}, "calc::TestAdd"),
    "cargo": ("cargo", {"Cargo.toml": CARGO}, "src/lib.rs", RUST, {"tests/sums.rs": NOISY_RUST}, "sums::adds"),
}


def mined(top, project, verify=None):
    needs, files, path, source, tests, _ = project
    if not shutil.which(needs):
        pytest.skip(f"{needs} is not installed")
    repository = Repository(top / "calc", files | {path: source})
    repository.commit("Make add return the sum of its arguments", tests | {path: source.replace("a - b", "a + b")})
    verify = verify or commands_for(working_tree(repository.folder)).verify.replace(
        "cargo", f"RUST_TEST_THREADS=1 {cargo()}"
    )
    (top / "AGENTS.md").write_text("Run the tests.\n")
    twoarm(top, "init", "study", "--command", "true", "--treatment", "AGENTS.md", "--sandbox", "none")
    prepare = ("--prepare", f"ln -s {NODE_PROGRAMS.parent} .") if "package.json" in files else ()
    tasks = document(top / "study", "mine", repository.folder, "--verify", verify, *prepare)["tasks"]
    assert tasks, (top / "study/.twoarm/mine/dropped.txt").read_text()
    return json.loads(next((top / "study/tasks").glob("*/tests.json")).read_text())


@pytest.mark.parametrize("runner", PROJECTS)
def test_the_suggested_command_names_the_mended_test(tmp_path, runner):
    assert mined(tmp_path, PROJECTS[runner]) == {"fail_to_pass": [PROJECTS[runner][-1]], "pass_to_pass": []}


def test_jest_gets_patterns_that_match_the_files(tmp_path):
    verify = 'npx jest --json --outputFile="$TWOARM_RESULTS/jest.json" {tests}'
    assert mined(tmp_path, PROJECTS["jest"], verify)["fail_to_pass"] == [f"{PAGE}.js::adds"]


@pytest.mark.parametrize("command", ["jest", "vitest run --globals"])
def test_a_study_inside_the_repository_adds_nothing_to_its_tests(tmp_path, command):
    mined(tmp_path, PROJECTS[command.split()[0]])
    (tmp_path / "study").rename(tmp_path / "calc/study")
    (tmp_path / "calc/node_modules").symlink_to(NODE_PROGRAMS.parent)
    argv = [*f"node_modules/.bin/{command}".split(), "--json" if command == "jest" else "--reporter=json"]
    report = json.loads(subprocess.run(argv, cwd=tmp_path / "calc", capture_output=True, check=True).stdout)
    assert (len(report["testResults"]), report["numPassedTests"]) == (1, 1)
