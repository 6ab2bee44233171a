"""What `register` and a pilot's `run` find out by starting each arm before a gateway with nothing behind it."""

import pytest
from agents.trials import CLAUDE, CODEX, OPENCODE

SAME = "first request to the model is the same"
SKILL = "---\nname: {}\ndescription: {}\n{}---\nTidy everything that you touch."
ADVICE = "Run the tests before you finish."


def notes_of(trial, program, **declared):
    trial.declare(program, registered=True, **declared)
    del trial.environment[program.key_variable]
    trial.twoarm("register", "main", "--accept-underpowered")
    assert trial.requests() == []
    return " ".join(trial.notes.split())


def test_only_the_treatment_shows_as_a_difference(trial, program):
    notes = notes_of(trial, program, fixture={program.instructions: "Be brief.\n"}, files={
        program.instructions: f"Be brief.\n{ADVICE}\n", "notes/more.txt": "Not sent.",
    })  # fmt: skip
    assert f"in guided, against plain: 1 line added, 0 removed. + {ADVICE}" in notes
    assert SAME not in notes and "none of what is new" not in notes


def test_files_that_claude_code_drops_in_silence_are_named_though_another_arrives(trial):
    lost = {
        ".claude/agents/helper.md": "You are a careful helper.",
        ".claude/skills/broken/SKILL.md": SKILL.format("broken", "[Sweep: the floor", "  x: {\n"),
        ".claude/skills/manual/SKILL.md": SKILL.format(
            "manual", "Polish the brass", "disable-model-invocation: true\n"
        ),
    }
    kept = {".claude/skills/tidy/SKILL.md": SKILL.format("tidy", "Put things in their places", "")}
    notes = notes_of(trial, CLAUDE, files=lost | kept | {".claude/settings.json": {"cleanupPeriodDays": "ten"}})
    named = notes.partition("none of what is new in ")[2].partition(" Unless")[0]
    assert [path in named for path in (*lost, *kept)] == [True, True, True, False]
    assert ".claude/settings.json: cleanupPeriodDays: Expected number" in notes


def test_a_variable_that_shuts_the_instructions_out(trial):
    notes = notes_of(trial, CLAUDE, files={"CLAUDE.md": ADVICE}, guided={"env": {"CLAUDE_CODE_SIMPLE": "1"}})
    assert "none of what is new in CLAUDE.md" in notes and "tools lost: Agent" in notes


@pytest.mark.parametrize(
    ("program", "fixture", "files"),
    [
        (CLAUDE, {"CLAUDE.md": "Be brief.\n"}, {"CLAUDE.md": f"Be brief.\n\n<!-- {ADVICE} -->\n"}),
        (CODEX, {"sub/code.py": ""}, {"sub/AGENTS.md": ADVICE}),
    ],
    ids=["comment", "subfolder"],
)
def test_a_pilot_warns_of_equal_requests_and_runs(trial, program, fixture, files):
    trial.declare(program, fixture=fixture, files=files)
    trial.run_first_attempt()
    assert SAME in " ".join(trial.notes.split())
    assert len(trial.requests()) == len(trial.records()) == 1


@pytest.mark.parametrize("program", [OPENCODE], ids=str)
@pytest.mark.parametrize("model", ["google/gemini-3.1-pro-preview", "openrouter/anthropic/claude-sonnet-4.5"])
def test_a_provider_of_opencode_that_takes_no_variable_is_led_to_the_gateway(trial, program, model):
    assert f"1 line added, 0 removed. + {ADVICE}" in notes_of(
        trial, program, model=model, fixture={"AGENTS.md": "Be brief.\n"}, files={"AGENTS.md": f"Be brief.\n{ADVICE}\n"}
    )


def test_with_no_sandbox_it_is_skipped(trial):
    assert "was skipped: only a sandbox" in notes_of(trial, CLAUDE, files={"CLAUDE.md": ADVICE}, sandbox="none")
