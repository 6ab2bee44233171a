import json
import os
import pty
import re
import subprocess

import jsonschema
import pytest
from authoring.histories import ENVIRONMENT, PROGRAMS, add_task, contents, declared, document, refusal, twoarm, write
from hypothesis import given
from hypothesis import strategies as st
from support.studies import needs_sandbox

from twoarm.authoring.arms import arms_of, removed_by_all
from twoarm.authoring.declarations import as_yaml
from twoarm.authoring.tasks.references import conditions
from twoarm.harnesses.registry import HARNESSES
from twoarm.study.load import Study
from twoarm.study.yaml_file import read_yaml

CLAUDE = HARNESSES["claude-code"]


def test_a_study_with_no_flags_passes_check_once_it_has_tasks(tmp_path):
    assert "The arms do not differ yet" in twoarm(tmp_path, "init").stdout
    for number in range(6):
        add_task(tmp_path, f"task-{number}", lines=number + 1)
    twoarm(tmp_path, "stratify", "--into", "main")
    assert document(tmp_path, "check")["findings"] == []


def test_a_new_study_registers_a_decision_on_each_of_its_treatments(tmp_path, shop):
    write(tmp_path, {"shop/AGENTS.md": "old", "Short one.md": "short", "hooked/hook.sh": ""})
    flags = ["--repo", "shop", "--treatment", "Short one.md", "--treatment", "hooked", "--command", "true"]
    twoarm(tmp_path, "init", "study", *flags, "--repetitions", "3")
    study = tmp_path / "study"
    assert [laid(study, arm) for arm in ("baseline", "short-one", "hooked")] == [
        {"AGENTS.md": "old"},
        {"AGENTS.md": "short"},
        {"AGENTS.md": "old", "hook.sh": ""},
    ]
    for number in range(8):
        add_task(study, f"task-{number}", lines=number + 1)
    assert [suite["jobs"] for suite in document(study, "stratify", "--into", "main")["suites"]] == [72, 48]
    main = declared(study / "suites/main.yaml")
    assert main["treatments"] == ["short-one", "hooked"]
    assert main["registration"]["analysis"] == {"test": "score", "alpha": 0.05, "about": "similar_tasks"}
    assert main["registration"]["decision"] == {"margin": 0.1, "saving": 0.2}


@needs_sandbox
@pytest.mark.parametrize(
    ("flags", "network"), [([], "provider"), (["--sandbox", "none"], None), (["--command", "true"], "provider")]
)
def test_the_network_is_closed_where_that_can_be_enforced(tmp_path, flags, network):
    twoarm(tmp_path, "init", *flags)
    assert [declared(suite).get("network") for suite in tmp_path.glob("suites/*")] == [network] * 2


def test_an_image_is_for_the_suites_and_their_proofs(tmp_path):
    twoarm(tmp_path, "init", "--image", "python:3.12", "--command", "true", "--expose", "~/.rustup")
    assert conditions(Study(tmp_path), None) == (("docker", "provider"), ["~/.rustup"], "python:3.12")
    assert conditions(Study(tmp_path), "other")[2] == "other"


def test_each_study_gets_a_fresh_seed(tmp_path):
    seeds = {document(tmp_path, "init", name)["settings"]["seed"] for name in ("one", "two")}
    written = {
        declared(tmp_path / name / "suites/main.yaml")["registration"]["run_order"]["seed"] for name in ("one", "two")
    }
    assert len(seeds) == 2
    assert written == seeds


def test_flags_reach_both_suites(tmp_path, shop):
    write(tmp_path, {"my agent.py": "", "shop/AGENTS.md": "Be brief.\n"})
    flags = "--repo shop --model 1.0 --cap 0.5 --ceiling 30 --repetitions 5 --effect 0.1 --alpha 0.01 --seed 7"
    more = ["--sandbox", "none", "--expose", "shop", "--pass-env", "KEY", "--command", "python3 'my agent.py' -v: #"]
    printed = twoarm(tmp_path, "init", "new study", *flags.split(), *more).stdout
    assert printed.endswith("twoarm -C 'new study' mine shop\n")
    main, pilot = (declared(tmp_path / f"new study/suites/{name}.yaml") for name in ("main", "pilot"))
    for suite in (main, pilot):
        assert suite["command"] == ["python3", "../../my agent.py", "-v:", "#"]
        assert (suite["model"], suite["max_budget_usd_per_session"], suite["sandbox"]) == ("1.0", 0.5, "none")
        assert (suite["expose"], suite["pass_env"]) == ([str(shop.folder)], ["KEY"])
    plan = main["registration"]
    assert plan["stopping"] == {"repetitions": 5, "budget_ceiling_usd": 30, "interim_analysis": "none"}
    assert (plan["mde"], plan["analysis"]["alpha"], plan["run_order"]) == ({"effect": 0.1}, 0.01, {"seed": 7})
    assert (tmp_path / "new study/arms/guided/AGENTS.md").read_text() == "Be brief.\n"


@pytest.mark.parametrize(
    "taken", ["methodology.yml", "suites/main.yaml", "schemas/task.json", "arms/guided/CLAUDE.md", "suites"]
)
def test_nothing_is_overwritten(tmp_path, taken):
    write(tmp_path, {f"study/{taken}": "mine\n", "draft.md": "Be brief.\n"})
    assert refusal(tmp_path, "init", "study", "--treatment", "draft.md")["code"] == "file_exists"
    assert contents(tmp_path / "study") == {taken: b"mine\n"}


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--cap", "nan"], "max_budget_usd_per_session"),
        (["--ceiling", "0"], "budget_ceiling_usd"),
        (["--effect", "20"], "Give a fraction"),
        (["--seed", "-1"], "seed"),
        (["--pass-env", "KEY=secret"], "variable name"),
        (["--harness", "command"], "--command"),
        (["--harness", "codex", "--command", "true"], "--command"),
        (["--command", "echo 'open"], "quotes"),
        (["--command", "python3 a.py | tee log"], "sh -c"),
        (["--command", "KEY=1 python3 a.py"], "sh -c"),
        (["--command", "./absent.sh"], "absent.sh"),
        (["--treatment", "absent.md"], "absent.md"),
        (["--repo", "."], "repository"),
        (["--other-model", "a", "--model", "a"], "another model"),
        (["--other-model", "a", "--treatment", "a.md"], "apart"),
    ],
)
def test_a_bad_flag_writes_nothing(tmp_path, flags, named):
    assert named in refusal(tmp_path, "init", "study", *flags)["message"]
    assert list(tmp_path.iterdir()) == []


def test_a_repositorys_own_folder_does_not_become_the_studys(shop):
    shop.commit("Add background jobs", {"tasks/mail.py": ""})
    before = contents(shop.folder)
    assert refusal(shop.folder, "init")["file"] == "tasks"
    assert contents(shop.folder) == before


def test_the_next_command_fits_the_repository(shop):
    write(shop.folder, {"go.mod": ""})
    assert twoarm(shop.folder, "init", "trial").stdout.endswith("Next: twoarm -C trial mine .\n")
    assert document(shop.folder, "init", "other")["mine_flags"] == ["--verify", "go test -v {test_dirs}"]


def test_on_a_terminal_it_asks_for_what_no_flag_gave(tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"codex\n\n")
    command = [PROGRAMS / "twoarm", "init", "--ceiling", "45"]
    subprocess.run(
        command, cwd=tmp_path, env=ENVIRONMENT, stdin=terminal, stdout=terminal, stderr=terminal, check=True, timeout=60
    )
    assert b"Ceiling in dollars" not in os.read(keyboard, 10_000)
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    suite = declared(tmp_path / "suites/main.yaml")
    assert (suite["harness"], suite["model"]) == ("codex", "gpt-5.5")
    assert suite["registration"]["stopping"]["budget_ceiling_usd"] == 45


@pytest.mark.parametrize(
    ("harness", "files", "laid"),
    [
        ("claude-code", {"AGENTS.md": "a"}, {"AGENTS.md": "a"}),
        ("claude-code", {"AGENTS.md": "a", "CLAUDE.md": "c"}, {"CLAUDE.md": "c"}),
        ("claude-code", {"AGENTS.md": "a", "CLAUDE.md": "@AGENTS.md"}, {"AGENTS.md": "a", "CLAUDE.md": "@AGENTS.md"}),
        ("claude-code", {"CLAUDE.local.md": "personal"}, {}),
        ("codex", {"AGENTS.md": "a", "CLAUDE.md": "c"}, {"AGENTS.md": "a"}),
        ("codex", {"CLAUDE.md": "c"}, {"AGENTS.md": "c"}),
        ("command", {"AGENTS.md": "a", "CLAUDE.md": "c"}, {"AGENTS.md": "a", "CLAUDE.md": "c"}),
    ],
)
def test_the_treatment_is_what_the_harness_reads(tmp_path, harness, files, laid):
    write(tmp_path, files)
    arm = arms_of(None, (), tmp_path, HARNESSES[harness])[1]
    assert {name: source.read_text() for name, source in arm.files.items()} == laid
    assert {"AGENTS.md", "CLAUDE.md"} <= set(removed_by_all([arm]))


def test_a_skill_on_trial_leaves_each_commits_instructions_alone(tmp_path):
    write(tmp_path, {".claude/skills/review/SKILL.md": "Review.", ".git/HEAD": ""})
    assert removed_by_all(arms_of(None, [tmp_path], None, CLAUDE)) == [".claude/skills/review/SKILL.md"]


def test_declarations_link_to_schemas_that_accept_them_and_catch_a_misspelt_key(study):
    for kind, name in (
        ("methodology", "methodology.yaml"),
        ("suite", "suites/main.yaml"),
        ("suite", "suites/pilot.yaml"),
    ):
        path = study / name
        link = re.match(r"# yaml-language-server: \$schema=(\S+)", path.read_text())[1]
        schema = json.loads((path.parent / link).read_text())
        assert schema == json.loads(twoarm(study.parent, "schema", kind).stdout)
        jsonschema.validate(declared(path), schema)
        with pytest.raises(jsonschema.ValidationError, match="verison"):
            jsonschema.validate(declared(path) | {"verison": 1}, schema)


@pytest.mark.parametrize("kind", ["methodology", "suite", "task", "protocols"])
def test_every_top_level_key_has_a_description(tmp_path, kind):
    schema = document(tmp_path, "schema", kind)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert "schema" in schema["required"]
    assert [key for key, entry in schema["properties"].items() if not entry.get("description")] == []


@given(st.lists(st.text() | st.sampled_from(["no", "Null", "1e3", ".5", ".inf", "0x1F", "a: b", "./x", "-", "1_0"])))
def test_any_text_reads_back_as_written(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "written.yaml"
    path.write_text(f"key: {as_yaml(texts)} # comment\n", encoding="utf-8")
    assert read_yaml(path, path.name)[0].value == declared(path) == {"key": texts}


def laid(study, arm):
    return {name: content.decode() for name, content in contents(study / "arms" / arm).items()}


@pytest.mark.parametrize(
    ("today", "new", "given", "control"),
    [
        ({".claude/settings.json": "old"}, {".claude/settings.json": "new", "hook.sh": ""}, "", "today"),
        ({"AGENTS.md": "old"}, {"AGENTS.md": "new"}, "", "today"),
        ({"AGENTS.md": "old"}, {"AGENTS.md": "new"}, "AGENTS.md", "today"),
        ({"AGENTS.md": "old"}, {"draft.md": "new"}, "draft.md", "today"),
        ({"AGENTS.md": "old"}, {"CLAUDE.md": "new"}, "", "today"),
        ({"AGENTS.md": "old", "CLAUDE.md": "@AGENTS.md"}, {"CLAUDE.md": "new"}, "", "today"),
        ({"AGENTS.md": "same"}, {"AGENTS.md": "same", "hook.sh": ""}, "", "today"),
        ({"AGENTS.md": "same"}, {"AGENTS.md": "same"}, "", "nothing"),
        ({"AGENTS.md": "same"}, {"copy.md": "same"}, "copy.md", "nothing"),
    ],
)
def test_the_control_gets_what_the_treatment_replaces(tmp_path, shop, today, new, given, control):
    write(shop.folder, today)
    write(tmp_path / "new", new)
    printed = twoarm(tmp_path, "init", "study", "--repo", "shop", "--treatment", f"new/{given}").stdout
    assert laid(tmp_path / "study", "baseline") == (today if control == "today" else {})
    assert ("the control gets today's" in printed) == (control == "today")


SKILL = ".claude/skills/tidy/SKILL.md"


@pytest.mark.parametrize(
    ("new", "given", "treatment"),
    [
        ({"no-testing.md": "new"}, "no-testing.md", {"AGENTS.md": "new"}),
        ({"CLAUDE.md": "new"}, "CLAUDE.md", {"AGENTS.md": "new"}),
        ({"tidy/SKILL.md": "new"}, "tidy", {"AGENTS.md": "old", SKILL: "new"}),
        ({"tidy/SKILL.md": "new"}, "", {"AGENTS.md": "old", SKILL: "new"}),
        ({SKILL: "new"}, "", {"AGENTS.md": "old", SKILL: "new"}),
        ({"tidy/SKILL.md": "new", "AGENTS.md": "new"}, "", {"AGENTS.md": "new", SKILL: "new"}),
        ({"hook.sh": "new"}, "", {"AGENTS.md": "old", "hook.sh": "new"}),
    ],
)
def test_the_arms_differ_in_what_was_given_and_in_nothing_else(tmp_path, shop, new, given, treatment):
    write(shop.folder, {"AGENTS.md": "old"})
    write(tmp_path / "new", new)
    twoarm(tmp_path, "init", "study", "--repo", "shop", "--treatment", f"new/{given}")
    assert [laid(tmp_path / "study", arm) for arm in ("baseline", "guided")] == [{"AGENTS.md": "old"}, treatment]


def test_arms_that_differ_have_titles_that_differ(tmp_path):
    write(tmp_path, {"a/AGENTS.md": "a", "b/AGENTS.md": "b", "c/AGENTS.md": "c"})
    arms = arms_of(tmp_path / "a/AGENTS.md", [tmp_path / "b/AGENTS.md", tmp_path / "c/AGENTS.md"], None, CLAUDE)
    assert [arm.title for arm in arms] == [f"With {name}/AGENTS.md" for name in "abc"]


def test_an_agent_with_no_known_provider_is_told_so_until_a_host_is_allowed(tmp_path):
    assert "will reach nothing" in " ".join(twoarm(tmp_path, "init", "one", "--command", "true").stdout.split())
    allowed = twoarm(tmp_path, "init", "two", "--command", "true", "--allow-host", "api.example.org")
    assert "reach nothing" not in " ".join(allowed.stdout.split())
    assert declared(tmp_path / "two/suites/main.yaml")["network"] == ["api.example.org"]
    assert document(tmp_path, "init", "three", "--command", "true", "--gateway", "openai")["notes"] == []
    assert [declared(suite)["gateway"] for suite in tmp_path.glob("three/suites/*")] == ["openai"] * 2


def test_an_empty_folder_is_a_control_with_no_instructions(tmp_path, shop):
    write(tmp_path, {"shop/AGENTS.md": "old", "draft.md": "new"})
    (tmp_path / "empty").mkdir()
    twoarm(tmp_path, "init", "study", "--repo", "shop", "--treatment", "draft.md", "--control", "empty")
    assert laid(tmp_path / "study", "baseline") == {}


def test_a_repositorys_skills_and_settings_are_on_trial_and_personal_files_are_not(tmp_path, shop):
    shared = {"CLAUDE.md": "c", ".mcp.json": "{}", ".claude/settings.json": "{}", ".claude/hooks/lint.sh": "true"}
    others = {".claude/settings.local.json": "{}", ".claude/key": "k", ".gitignore": "key\n", ".codex/config.toml": ""}
    shop.commit("Set agents up", shared | others | {"skills/tidy/SKILL.md": "Tidy."})
    (shop.folder / ".claude/skills").symlink_to("../skills")
    twoarm(tmp_path, "init", "study", "--repo", "shop")
    assert laid(tmp_path / "study", "guided") == shared | {".claude/skills/tidy/SKILL.md": "Tidy."}
    control, treatment = declared(tmp_path / "study/methodology.yaml")["variants"]
    assert {*shared, ".claude/skills/tidy/SKILL.md"} <= set(control["remove"])
    call = '{"type":"tool_use","name":"Skill","input":{"skill":"%s"}}'
    assert [bool(re.search(treatment["uptake"], call % skill)) for skill in ("tidy", "other")] == [True, False]


@pytest.mark.parametrize(
    ("files", "given", "names"),
    [
        ({"AGENTS.md": "a"}, "AGENTS.md", [{"AGENTS.md"}, {"AGENTS.md"}]),
        ({"AGENTS.md": "a", "CLAUDE.md": "@AGENTS.md"}, "CLAUDE.md", [{"AGENTS.md", "CLAUDE.md"}, {"CLAUDE.md"}]),
    ],
)
def test_a_draft_takes_the_place_of_todays_file_and_its_imports(tmp_path, files, given, names):
    write(tmp_path, files | {"draft.md": "d"})
    assert [set(arm.files) for arm in arms_of(tmp_path / given, [tmp_path / "draft.md"], None, CLAUDE)] == names


@pytest.mark.parametrize("name", [".mcp.json", "SKILL.md"])
def test_a_single_file_that_is_no_instructions_is_refused(tmp_path, name):
    write(tmp_path, {name: "{}"})
    assert "give that folder" in refusal(tmp_path, "init", "study", "--treatment", name)["message"]


def test_a_script_that_is_not_there_is_noted(tmp_path):
    assert "agnt.py" in document(tmp_path, "init", "--command", "python3 agnt.py")["notes"][0]


def test_another_model_gets_the_same_instructions(tmp_path, shop):
    write(shop.folder, {"AGENTS.md": "old"})
    twoarm(tmp_path, "init", "study", "--repo", "shop", "--other-model", "claude-haiku-4-5")
    assert [laid(tmp_path / "study", arm) for arm in ("baseline", "other-model")] == [{"AGENTS.md": "old"}] * 2
    control, treatment = declared(tmp_path / "study/methodology.yaml")["variants"]
    assert (control.get("model"), treatment["model"], control["remove"]) == (
        None,
        "claude-haiku-4-5",
        treatment["remove"],
    )
