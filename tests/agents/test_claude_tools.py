"""Claude Code may do what a user would allow, and nothing that outlasts the task or hides its work."""

import json

from agents.trials import CHILD, CLAUDE, DELEGATE, SOLVE, once_logged

from twoarm.harnesses.protocol import Ending

CLEAR = {"shell": "cd sub && rm -rf *"}
SETTINGS = {"tool": "Write", "input": {"file_path": ".vscode/settings.json", "content": "{}"}}


def test_timers_and_worktrees_are_withheld(solo):
    report = solo.run(
        CLAUDE,
        {"tool": "ScheduleWakeup", "input": {"delaySeconds": 600, "reason": "Wait", "prompt": "Go on"}},
        {"tool": "CronCreate", "input": {"cron": "0 0 1 1 *", "prompt": "Go on"}},
        {"tool": "EnterWorktree", "input": {}},
        {"tool": "Agent", "input": {"description": "Look", "prompt": CHILD, "isolation": "worktree"}},
        SOLVE,
    )
    assert (report.ending, report.warnings, (solo.workspace / "answer").read_text()) == (Ending.FINISHED, (), "42\n")
    assert [step.failed for step in report.steps if step.kind == "tool"] == [True] * 4
    # Another release's new tools show here, so that each is looked at.
    assert set(json.loads(solo.output.partition("\n")[0])["tools"]) == {
        *("Bash", "Edit", "Write", "Read", "NotebookEdit", "Skill", "ToolSearch", "WebFetch", "Monitor", "Workflow"),
        *("Task", "TaskCreate", "TaskGet", "TaskList", "TaskStop", "TaskUpdate"),
        *("ListAgents", "SendMessage", "ReportFindings"),
    }


def test_what_needs_approval_is_approved_unless_the_arm_denies_it(solo):
    files = {"sub/a": "", "other/a": "", ".claude/settings.json": {"permissions": {"deny": ["Bash(touch *)"]}}}
    steps = SETTINGS, {"shell": "touch denied"}, DELEGATE[CLAUDE], once_logged("Cleared[.]"), CLEAR
    report = solo.run(CLAUDE, *steps, child=[{"shell": "cd other && rm -rf *"}, {"say": "Cleared."}], files=files)
    left = {path.relative_to(solo.workspace).as_posix() for path in solo.workspace.glob("[!.]*/*")}
    assert (left, report.warnings) == (set(), ())
    assert (solo.workspace / ".vscode/settings.json").exists() and not (solo.workspace / "denied").exists()


def test_an_arm_that_turns_hooks_off_is_warned_of_what_was_denied(solo):
    report = solo.run(CLAUDE, SETTINGS, files={".claude/settings.json": {"disableAllHooks": True}})
    assert report.warnings == ("a tool call that needed a person's approval was denied",)
