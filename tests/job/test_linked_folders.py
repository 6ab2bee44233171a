"""An arm's files and removals go through the fixture's links to folders, as they would in a checkout."""

import pytest
from support.studies import Study

LISTING = 'spend 0.1; echo $ARM $(find -L .claude/skills -type f | sort) $(readlink .claude/skills) >> "$PROBE/seen"'


@pytest.fixture
def study(tmp_path):
    study = Study.tiny(tmp_path, LISTING)
    study.write("fixture/.agents/skills/own/SKILL.md", "own")
    (study.folder / "fixture/.claude").mkdir()
    (study.folder / "fixture/.claude/skills").symlink_to("../.agents/skills")
    study.write("arm/.claude/skills/new/SKILL.md", "new")
    study.methodology["variants"][1]["files"] = "arm"
    return study


def seen(study):
    study.seal().run()
    return sorted({line.replace(".claude/skills/", "") for line in (study.probe / "seen").read_text().splitlines()})


def test_a_new_skill_joins_the_repositorys_own(study):
    assert seen(study) == [
        "baseline own/SKILL.md ../.agents/skills",
        "guided new/SKILL.md own/SKILL.md ../.agents/skills",
    ]


def test_a_removal_reaches_through_the_link(study):
    study.methodology["variants"][1]["remove"] = [".claude/skills/own"]
    assert seen(study)[1] == "guided new/SKILL.md ../.agents/skills"


def test_removing_the_link_leaves_what_it_led_to(study):
    study.write("agent.sh", 'echo $ARM $(find .agents .claude -type f | sort) >> "$PROBE/seen"')
    study.methodology["variants"][1]["remove"] = [".claude/skills"]
    assert seen(study)[1] == "guided .agents/skills/own/SKILL.md new/SKILL.md"


def test_nothing_is_written_through_a_link_that_leaves_the_workspace(study, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (link := study.folder / "fixture/.claude/skills").unlink()
    link.symlink_to(outside)
    assert (seen(study)[1], list(outside.iterdir())) == ("guided new/SKILL.md", [])
