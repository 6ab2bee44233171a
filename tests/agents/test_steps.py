"""A scripted session gives exactly its steps, and the cost of all of them."""

import re

from agents.trials import CLAUDE, CODEX, DELEGATE, GEMINI, HELPERS, OPENCODE, once_logged

from twoarm.harnesses.protocol import Ending
from twoarm.harnesses.registry import HARNESSES

SKILL = "---\nname: tidy\ndescription: Tidy up\n---\nTidy up."
HAND_BACK = {"tool": "complete_task", "input": {"result": "Looked."}}
PATCH = "apply_patch <<'END'\n*** Begin Patch\n*** Update File: answer\n@@\n-41\n+42\n*** End Patch\nEND"


def skill_read_and_edit(program, answer):
    return {
        CLAUDE: [
            {"tool": "Skill", "input": {"skill": "tidy"}},
            {"tool": "Read", "input": {"file_path": answer}},
            {"tool": "Edit", "input": {"file_path": answer, "old_string": "41", "new_string": "42"}},
        ],
        CODEX: [{"shell": "cat .agents/skills/tidy/SKILL.md"}, {"shell": "sed -n 1,9p answer"}, {"shell": PATCH}],
        GEMINI: [
            {"tool": "activate_skill", "input": {"name": "tidy"}},
            {"tool": "read_file", "input": {"file_path": "answer"}},
            {
                "tool": "replace",
                "input": {"file_path": answer, "old_string": "41", "new_string": "42", "instruction": "Fix"},
            },
        ],
        OPENCODE: [
            {"tool": "skill", "input": {"name": "tidy"}},
            {"tool": "read", "input": {"filePath": answer}},
            {"tool": "edit", "input": {"filePath": answer, "oldString": "41", "newString": "42"}},
        ],
    }[program]


def test_commands_reads_edits_a_skill_and_delegated_work(solo, program):
    harness = HARNESSES[program.harness]
    wait = once_logged("Looked[.]", "sleep 0.3") if program in (CLAUDE, CODEX) else {"shell": "true"}
    steps = [*skill_read_and_edit(program, f"{solo.workspace}/answer"), {"shell": "echo lost; exit 3"}]
    report = solo.run(
        program,
        *(*steps, DELEGATE[program], wait, {"say": "Fixed.\nSTATUS: done"}),
        child=[{"shell": "echo child"}, {"say": "Looked.", **(HAND_BACK if program == GEMINI else {})}],
        files={f"{harness.skill_folders[0]}/tidy/SKILL.md": SKILL, **HELPERS},
    )
    own = [step for step in report.steps if not step.delegated and step.text != "Working."]
    delegated = [step for step in report.steps if step.delegated and step.text != "Working."]
    assert [(step.kind, step.text.split()[0] if step.kind == "tool" else step.text, step.failed) for step in own] == [
        ("skill", "tidy", False),
        ("read", "answer", False),
        ("edit", "answer", False),
        ("command", "echo lost; exit 3", True),
        ("tool", DELEGATE[program]["tool"], False),
        ("command", wait["shell"], False),
        ("message", "Fixed.\nSTATUS: done", False),
    ]
    assert [(step.kind, step.text) for step in delegated] == [
        ("command", "echo child"),
        ("message", "Looked."),
        *[("tool", "complete_task result=Looked.")] * (program == GEMINI),
    ]
    assert report.steps.index(own[4]) < report.steps.index(delegated[0]) < report.steps.index(own[6])
    assert "41" in own[1].result and "lost" in own[3].result and "child" in delegated[0].result
    assert (report.ending, report.last_message) == (Ending.FINISHED, "Fixed.\nSTATUS: done")
    assert (solo.workspace / "answer").read_text() == "42\n"
    assert re.search(harness.skill_uptake("tidy"), solo.output) and not re.search(
        harness.skill_uptake("t"), solo.output
    )
    assert report.usage.cost_microusd == solo.cost()
    assert len(report.usage.tokens_by_model) == len({request["model"] for request in solo.requests()}) == 2
