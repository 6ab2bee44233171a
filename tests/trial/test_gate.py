"""`verify --tried --base --require`: a pull request merges only if a trial adopted that very change."""

import shutil

import pytest
from authoring.histories import write
from support.studies import Study, codes, commit_all, git

OLD, NEW, OTHER = "Guess.\n", "Run the tests.\n", "Skip the tests.\n"


def finished(top, control, *treatments):
    study = Study(top, 'spend 0.25; grep -qs "Run the" *.md && solve; exit 0', strata=(6,))
    arms = dict(zip(("baseline", "guided", "other"), (control, *treatments), strict=False))
    study.methodology["variants"] = [{"id": arm} | ({"files": f"arms/{arm}"} if arms[arm] else {}) for arm in arms]
    for arm, files in arms.items():
        for name, text in files.items():
            study.write(f"arms/{arm}/{name}", text)
    if treatments[1:]:
        study.suite["treatments"] = [study.suite.pop("treatment"), "other"]
        study.registration["analysis"]["alpha"] = 0.1
    study.seal().run("--jobs", 2)
    # CI needs nothing else.
    shutil.copytree(study.folder / "runs", top / "committed/runs")
    study.folder = top / "committed"
    return study


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    return finished(tmp_path_factory.mktemp("edited"), {"CLAUDE.md": OLD}, {"CLAUDE.md": NEW}, {"CLAUDE.md": OTHER})


@pytest.fixture(scope="module")
def added(tmp_path_factory):
    return finished(tmp_path_factory.mktemp("added"), {}, {"AGENTS.md": NEW, "skills/a/SKILL.md": OTHER})


def pull_request(top, before, after, name="AGENTS.md"):
    (file := top / "repository" / name).parent.mkdir(parents=True)
    (top / "repository/README").touch()
    if before is not None:
        file.write_bytes(before.encode())
    git(top / "repository", "tag", "base", commit_all(top / "repository"))
    file.write_bytes(after.encode())
    return file


def gate(study, file, *more):
    found = study.json("verify", "main", "--tried", file, "--base", "base", *more, exits=None)
    return codes(found["findings"])


@pytest.mark.parametrize(
    ("before", "after", "faults"),
    [
        (OLD, NEW, []),
        (OLD.replace("\n", "\r\n"), NEW.replace("\n", "\r\n"), []),
        (OLD, NEW + "And more.\n", ["not_tried"]),
        (OLD, OLD, ["not_tried"]),
        (OTHER, NEW, ["other_control"]),
        (None, NEW, ["other_control"]),
        (OLD, OTHER, ["other_result"]),
    ],
)
def test_the_file_its_base_and_the_result_must_all_fit(edited, tmp_path, before, after, faults):
    assert gate(edited, pull_request(tmp_path, before, after), "--require", "favourable") == faults


def test_the_exit_code_is_1_on_any_fault(edited, tmp_path):
    file = pull_request(tmp_path, OLD, NEW)
    printed = edited.command("verify", "main", "--tried", file, "--base", "base", "--require", "favourable").stdout
    assert "the control had the version at base" in printed and "Note: 18 jobs ran with no sandbox" in printed
    edited.command("verify", "main", "--tried", file, "--treatment", "other", exits=1)
    edited.command("verify", "main", "--tried", file, "--require", "adopt", exits=1)


@pytest.mark.parametrize(("before", "faults"), [(None, []), (OLD, ["other_control"])])
def test_a_new_file_matches_a_control_that_has_none(added, tmp_path, before, faults):
    file = pull_request(tmp_path, before, NEW)
    assert gate(added, file) == (faults or ["not_tried"]), "the skill that was tried with it is missing"
    write(file.parent, {"skills/a/SKILL.md": OTHER})
    assert gate(added, file) == faults


def test_every_file_of_a_folder_must_have_been_tried(added, tmp_path):
    skill = pull_request(tmp_path, None, OTHER, ".claude/skills/a/SKILL.md").parent
    (tmp_path / "repository/AGENTS.md").write_text(NEW)
    assert gate(added, skill) == []
    (skill / "run.sh").write_text("true\n")
    assert gate(added, skill) == ["not_tried"]


def test_a_link_stands_for_the_file_that_it_leads_to(edited, tmp_path):
    file = pull_request(tmp_path, OLD, OLD)
    (link := file.with_name("CLAUDE.md")).symlink_to(file.name)
    git(file.parent, "tag", "--force", "base", commit_all(file.parent))
    file.write_text(NEW)
    assert gate(edited, link) == []


def test_a_mistyped_path_or_commit_is_refused(edited, tmp_path):
    file = pull_request(tmp_path, OLD, NEW)
    assert codes(edited.refusal("verify", "main", "--tried", file, "--base", "mian")) == ["missing_commit"]
    assert codes(edited.refusal("verify", "main", "--tried", f"{file}x", "--base", "base")) == ["missing_file"]
    assert codes(edited.refusal("verify", "main", "--base", "base")) == ["usage"]
    assert codes(edited.refusal("verify", "main", "--require", "adopt")) == ["no_treatment_named"]


def test_a_trial_that_has_not_ended_meets_no_requirement(tmp_path):
    found = Study.tiny(tmp_path).seal().json("verify", "main", "--require", "inconclusive", exits=1)
    assert codes(found["findings"]) == ["other_result"]
