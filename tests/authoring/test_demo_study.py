"""The demo's agent, run as the command harness runs it, on bugs that are not among the demo's tasks."""

import json
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

STUDY = Path(str(files("twoarm.authoring"))) / "demo_study"
TREATMENT = yaml.safe_load((STUDY / "methodology.yaml").read_text(encoding="utf-8"))["variants"][1]

# Several edits to `digit_sum` loop for ever. The accent moves byte offsets away from character offsets.
CORRECT = """\
def digit_sum(number):  # née cross_sum
    total = 0
    while number > 0:
        total += number % 10
        number //= 10
    return total


def to_fahrenheit(celsius):
    return (celsius * 9 / 5) + 32  # spacing   and brackets survive
"""
BUGGY = CORRECT.replace("+ 32", "- 32")
BEYOND_ONE_EDIT = CORRECT.replace("(celsius * 9 / 5) + 32", "celsius")
TESTS = """\
import unittest

from sums import digit_sum, to_fahrenheit


class SumsTest(unittest.TestCase):
    def test_digit_sum(self):
        self.assertEqual(digit_sum(1234), 10)

    def test_fahrenheit(self):
        self.assertEqual([to_fahrenheit(0), to_fahrenheit(100)], [32, 212])
"""


class Session(NamedTuple):
    source: str
    output: str
    cost_usd: float
    steps: list


@pytest.fixture
def run_agent(tmp_path):
    agent = shutil.copy(STUDY / "agent.py", tmp_path)

    def run(source=BUGGY, *, seed=1, budget_usd=5, treated=False, prompt="Fix sums.py."):
        workspace = Path(tempfile.mkdtemp(dir=tmp_path))
        usage, steps = workspace.with_suffix(".json"), workspace.with_suffix(".jsonl")
        (workspace / "sums.py").write_text(source, encoding="utf-8")
        (workspace / "tests").mkdir()
        (workspace / "tests/test_sums.py").write_text(TESTS, encoding="utf-8")
        if treated:
            shutil.copytree(STUDY / TREATMENT["files"], workspace, dirs_exist_ok=True)
        paths_before = set(workspace.rglob("*"))
        finished = subprocess.run(
            [sys.executable, "-I", "-S", agent],  # -S leaves only the standard library
            input=prompt,
            cwd=workspace,
            env={
                "TWOARM_SEED": str(seed),
                "TWOARM_BUDGET_USD": str(budget_usd),
                "TWOARM_USAGE_FILE": str(usage),
                "TWOARM_STEPS_FILE": str(steps),
            },
            capture_output=True,
            text=True,
            check=True,
            timeout=60,
        )
        assert set(workspace.rglob("*")) == paths_before
        cost_usd = json.loads(usage.read_text(encoding="utf-8"))["cost_usd"]
        kinds = [json.loads(line)["kind"] for line in steps.read_text(encoding="utf-8").splitlines()]
        return Session((workspace / "sums.py").read_text(encoding="utf-8"), finished.stdout, cost_usd, kinds)

    return run


@pytest.mark.parametrize("treated", [False, True])
def test_agent_repairs_a_new_bug_and_changes_nothing_else(run_agent, treated):
    session = run_agent(treated=treated)
    assert session.source == CORRECT
    assert (session.steps[0], session.steps[-2:]) == ("read", ["edit", "message"])
    assert session.steps.count("command") == round(session.cost_usd * 100)
    assert bool(re.search(TREATMENT["uptake"], session.output)) == treated


def test_same_seed_gives_the_same_session(run_agent):
    assert run_agent(seed=7) == run_agent(seed=7)


def test_seeds_search_in_different_orders(run_agent):
    assert len({run_agent(seed=seed).cost_usd for seed in range(4)}) > 1


def test_exhausted_search_survives_endless_loops_and_costs_a_cent_a_run(run_agent):
    session = run_agent(BEYOND_ONE_EDIT)
    edits = int(re.search(r"(\d+) possible edits", session.output)[1])
    assert session.source == BEYOND_ONE_EDIT
    assert session.cost_usd == (1 + edits) / 100
    assert "nominal" in session.output


@pytest.mark.parametrize("treated", [False, True])
@pytest.mark.parametrize(("budget_usd", "cost_usd"), [(0.01, 0), (0.02, 0.01), (0.07, 0.06), (0.075, 0.07)])
def test_agent_stops_below_its_cap(run_agent, treated, budget_usd, cost_usd):
    session = run_agent(BEYOND_ONE_EDIT, budget_usd=budget_usd, treated=treated)
    assert (session.source, session.cost_usd) == (BEYOND_ONE_EDIT, cost_usd)


def test_working_code_is_left_alone(run_agent):
    session = run_agent(CORRECT)
    assert (session.source, session.cost_usd) == (CORRECT, 0.01)


def test_treatment_tries_the_failing_line_first(run_agent):
    program = runpy.run_path(str(STUDY / "agent.py"))["Program"](BUGGY.encode())
    edits_of_last_line = sum(program.line_of(edit) == BUGGY.count("\n") for edit in program.edits())
    most_usd = (2 + edits_of_last_line) / 100  # one run to see the failure, one to localise it
    assert max(run_agent(seed=seed, treated=True).cost_usd for seed in range(5)) <= most_usd
    assert max(run_agent(seed=seed).cost_usd for seed in range(5)) > most_usd


def test_prompt_without_a_module_says_what_is_missing(run_agent):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run_agent(prompt="Fix the bug.")
    assert failure.value.stderr.startswith("The prompt names no Python file")
