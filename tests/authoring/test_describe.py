import shlex

import pytest
from agents import trials
from authoring.histories import add_task, contents, document, refusal, twoarm, write

from twoarm.authoring.mining.prompts import NOTE_HEADING

ISSUE = "The answer file is missing, so every reader of the report sees nothing."
NOTE = f"{NOTE_HEADING}\n\n- `answer`\n"
PATCH = "--- /dev/null\n+++ b/answer\n@@ -0,0 +1 @@\n+42 = six * seven\n"
# It acts on the word that the old prompt holds.
AGENT = f"""\
word=$(grep -o 'do:[a-z]*'); echo '{{"cost_usd": 0.25}}' > "$TWOARM_USAGE_FILE"
grep -q seven twoarm-commit/fix.patch && test -f twoarm-commit/tests/tests/check.sh && ! test -e AGENTS.md || exit 1
case $word in
    do:write) echo '{ISSUE}' > twoarm-issue.md;;
    do:quote) echo '{ISSUE} Write `six * seven`.' > twoarm-issue.md;;
    do:outage) exit 75;;
esac
"""


def study_of(tmp_path, **words):
    write(tmp_path, {"agent.sh": AGENT, "AGENTS.md": "Be brief.\n"})
    twoarm(tmp_path, "init", "study", "--command", "sh agent.sh", "--treatment", "AGENTS.md")
    study = tmp_path / "study"
    for name, word in words.items():
        add_task(study, name, patch=PATCH, sessions=[{"prompt": "prompt.md"}] if word else [{"text": "Inline."}])
        task = study / "tasks" / name
        flag = "# Review prompt.md (thin_prompt): Too little.\n" * (name != "fine")
        write(task, {"prompt.md": f"do:{word}\n\n{NOTE}", "task.yaml": flag + (task / "task.yaml").read_text()})
    suite = study / "suites/pilot.yaml"
    suite.write_text(suite.read_text().replace("tasks: []", f"tasks: [{', '.join(words)}]"))
    return study


def codes(result):
    return {task["id"]: task["code"] for task in result["tasks"]}


def test_only_a_sound_issue_takes_a_prompts_place(tmp_path):
    study = study_of(tmp_path, good="write", leak="quote", mute="nothing", inline=None, fine="write")
    before = contents(study / "tasks")
    result = document(study, "describe", "pilot", "--flagged", "--ceiling", "5")
    assert codes(result) == {"good": "rewritten", "leak": "quotes_fix", "mute": "no_issue", "inline": "unsuited"}
    assert result["charged_usd"] == 0.75
    after = contents(study / "tasks")
    assert after.pop("good/prompt.md").decode() == f"{ISSUE}\n\n{NOTE}"
    assert after.pop("good/prompt.original.md") == before.pop("good/prompt.md")
    assert b"model-written" in after.pop("good/task.yaml")
    assert after.items() <= before.items()
    good = next(task for task in document(study, "review")["tasks"] if task["id"] == "good")
    assert (good["flags"], good["model_written"]) == ([], True)


def test_the_ceiling_stops_it_and_nothing_is_paid_for_twice(tmp_path):
    study = study_of(tmp_path, a="write", b="write", c="write")
    first = document(study, "describe", "pilot", "--ceiling", "0.5")
    assert (first["charged_usd"], first["untried"]) == (0.5, ["c"])
    second = document(study, "describe", "pilot", "--ceiling", "0.5")
    assert second["charged_usd"] == 0.25
    assert codes(second) == {"a": "already_described", "b": "already_described", "c": "rewritten"}


@pytest.mark.parametrize(("word", "untried"), [("outage", ["a", "b", "c", "d"]), ("nothing", ["d"])])
def test_an_agent_that_cannot_work_halts_it(tmp_path, word, untried):
    study = study_of(tmp_path, **dict.fromkeys("abcd", word))
    assert document(study, "describe", "pilot", "--ceiling", "5", exit_code=3)["untried"] == untried


def test_it_is_refused_without_a_ceiling_or_a_listed_task(tmp_path):
    study = study_of(tmp_path, a="write")
    add_task(study, "other")
    asked = ([], ["--ceiling", "nan"], ["--ceiling", "0"], ["other", "--ceiling", "1"])
    found = [refusal(study, "describe", "pilot", *flags)["code"] for flags in asked]
    assert found == ["usage", "invalid_value", "invalid_value", "unknown_task"]


def test_the_real_claude_code_rewrites_a_prompt(tmp_path):
    if reason := trials.unavailable() or trials.sandbox_unavailable():
        pytest.skip(reason)
    trial = trials.Trial(tmp_path)
    trial.declare(trials.CLAUDE, files={"CLAUDE.md": "Only the treatment knows this."})
    task = trial.study / "tasks/task0"
    text = (task / "task.yaml").read_text().replace(f"text: {trials.PROMPT}", "prompt: prompt.md")
    write(task, {"task.yaml": text, "prompt.md": "Fix #12\n"})
    steps = ["cat twoarm-commit/fix.patch", f"echo {shlex.quote(ISSUE)} > twoarm-issue.md"]
    trial.script = [{"when": ["Write the issue", "Fix #12"], "steps": [{"shell": step} for step in steps]}]
    result = trial.twoarm("describe", "main", "--ceiling", "1")
    assert (task / "prompt.md").read_text() == f"{ISSUE}\n"
    assert f"model-written, by claude-code with {trials.CLAUDE.model}" in (task / "task.yaml").read_text()
    assert result["charged_usd"] == sum(trial.served()) / 1e6 > 0
    sent = trial.requests()[-1]["text"]
    assert ("+42" in sent, "Only the treatment" in sent) == (True, False)
