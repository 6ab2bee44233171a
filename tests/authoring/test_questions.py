"""Adding questions to a study, and giving each the design that is proposed for it."""

import json
from dataclasses import replace

import pytest
from authoring.histories import add_task, contents, declared, document, twoarm, write

from twoarm.analysis.power.proposal import propose
from twoarm.authoring.init import Choices
from twoarm.authoring.questions import add_question, add_registration
from twoarm.authoring.tasks.stratify import write_design
from twoarm.core.errors import Refused
from twoarm.study.load import Study
from twoarm.study.resolved import resolved_suite
from twoarm.trial.inputs import inputs_of


@pytest.fixture
def choices(tmp_path, shop):
    write(tmp_path, {"shop/AGENTS.md": "old", "draft.md": "new", "copy.md": "new"})
    return Choices(shop.folder, (tmp_path / "draft.md",), command="true")


def test_a_later_question_leaves_an_earlier_seal_whole_and_each_is_found_again(tmp_path, choices):
    study, tasks = tmp_path / "shop.twoarm", [f"t{number}" for number in range(3)]
    assert add_question(study, choices).suite == "main"
    for task in tasks:
        add_task(study, task)
    design = propose(13, (1, 1), 3).best
    add_registration(study, "main")
    write_design(study, "main", tasks, design, 13)
    twoarm(study, "register", "main", *["--accept-underpowered"] * (design.effect is None))
    before = contents(study)
    assert add_question(study, replace(choices, treatment=(tmp_path / "copy.md",), cap=1)).suite == "main"
    assert contents(study) == before

    write(tmp_path, {"draft.md": "newer"})
    others = [choices, replace(choices, treatment=(), other_model="Small 1.0"), replace(choices, command="false")]
    for _ in range(2):
        assert [add_question(study, each).suite for each in others] == ["draft", "small-1-0", "draft-2"]
    for suite in ("draft", "small-1-0", "draft-2"):
        add_registration(study, suite)
        write_design(study, suite, tasks, design, 13)
    assert document(study, "check")["findings"] == []
    assert (study / "arms/guided-2/AGENTS.md").read_text() == "newer"
    assert [name for name, content in before.items() if contents(study)[name] != content] == ["methodology.yaml"]
    resolved, seal = resolved_suite(Study(study), "main"), json.loads(before["runs/main/v1/seal.json"])
    assert inputs_of(resolved).declarations == seal["inputs"]["declarations"]


def test_a_suite_keeps_its_edits_and_takes_only_the_settings_that_are_stated(tmp_path, choices):
    add_question(study := tmp_path / "study", replace(choices, cap=5))
    with (study / "suites/main.yaml").open("a") as suite:
        suite.write("session_timeout_s: 60\n")
    assert add_question(study, replace(choices, sandbox="none"), ["sandbox"]).suite == "main"
    suite = declared(study / "suites/main.yaml")
    keys = "max_budget_usd_per_session", "session_timeout_s", "sandbox", "network"
    assert [suite[key] for key in keys] == [5, 60, "none", "open"]


@pytest.mark.parametrize("typo", ["version:2", "version: 2x", "version: [1"])
def test_a_suite_with_a_typo_is_refused_and_left_as_it_is(tmp_path, choices, typo):
    add_question(study := tmp_path / "study", choices)
    file = study / "suites/main.yaml"
    file.write_text(text := file.read_text().replace("version: 1", typo))
    with pytest.raises(Refused):
        add_question(study, choices, ["cap"])
    assert file.read_text() == text


def test_both_arms_have_todays_skills_and_the_control_all_of_one_that_is_replaced(tmp_path, choices):
    skills = {f"shop/.claude/skills/{name}": name for name in ("fix/SKILL.md", "fix/notes.md", "other/SKILL.md")}
    write(tmp_path, {**skills, "shop/.mcp.json": "{}", "fix/SKILL.md": "shorter"})
    todays = {name.removeprefix("shop/") for name in skills} | {".mcp.json", "AGENTS.md"}
    for draft, lacks in (("draft.md", set()), ("fix", {".claude/skills/fix/notes.md"})):
        arms = add_question(tmp_path / "study", replace(choices, command=None, treatment=(tmp_path / draft,))).arms
        laid = [{name.replace("CLAUDE", "AGENTS") for name in arm.files} for arm in arms]
        assert laid == [todays, todays - lacks]


def test_a_proposal_is_the_design_that_power_finds_in_its_suite(tmp_path, choices):
    study, tasks = tmp_path / "study", [f"t{number}" for number in range(40)]
    add_question(study, choices)
    for number, task in enumerate(tasks):
        add_task(study, task, lines=1 + number)
    design = propose(100, (0.2, 0.3), 40, 0.15).best
    add_registration(study, "main")
    write_design(study, "main", tasks[: design.tasks], design, 100)
    plan = document(study, "power", "main", "--job-cost", "0.25")
    sizes = [getattr(design, key) for key in ("tasks", "repetitions", "looks", "about", "most_usd", "effect")]
    assert [plan[key] for key in ("tasks", "repetitions", "looks", "about", "cost_usd", "effect")] == sizes
    assert (plan["power"] >= 0.8, plan["decision"]["margin"], design.most_usd <= 100) == (True, 0.15, True)
