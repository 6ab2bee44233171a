"""What each program sends to its model: the prompt as text, and no tool that would pass by a limited network."""

import json
import re

import pytest
from agents.model_server import DONE
from agents.trials import CLAUDE, CODEX, DELEGATE, GEMINI, HELPERS, OPENCODE, SOLVE

from twoarm.harnesses.codex import BUNDLED_SKILLS
from twoarm.harnesses.prices import total
from twoarm.harnesses.protocol import Agent, Ending, Price
from twoarm.harnesses.registry import HARNESSES
from twoarm.harnesses.shapes import strings_in

AT_PROVIDER = {
    CLAUDE: {"WebSearch"},
    CODEX: {"web_search"},
    GEMINI: {"google_web_search", "web_fetch"},
    OPENCODE: {"websearch"},
}
# An arm that asks for them by its own settings.
ASKING = {
    ".claude/settings.json": {"permissions": {"allow": ["WebSearch"]}},
    ".codex/config.toml": 'web_search = "live"\n',
    ".gemini/settings.json": {"tools": {"exclude": []}},
    "opencode.json": {"permission": {"websearch": "allow"}},
}
SKILL = "---\nname: tidy\ndescription: mark-listed\n---\nmark-read-in"
MENTIONED = {
    "notes.txt": "mark-read-in",
    "src/property.py": "mark-read-in",
    **{f"{folder}/skills/tidy/SKILL.md": SKILL for folder in (".claude", ".agents")},
    **HELPERS,
}
PLAIN = "Keep @property, @click.command(), me@example.test, $HOME and\n\n  !`touch ran` as they are: é."


def first_request(solo):
    return json.loads(solo.requests()[0]["text"])


@pytest.mark.parametrize("open_network", [True, False])
def test_only_an_open_network_has_tools_that_run_at_the_provider(solo, program, open_network):
    solo.open_network = open_network
    args = ["-c", 'web_search="live"'] * (program is CODEX)
    report = solo.run(program, files=ASKING, args=args, env={"OPENCODE_ENABLE_EXA": "1"})
    tools = [each for tool in first_request(solo)["tools"] for each in tool.get("functionDeclarations", [tool])]
    offered = {tool.get("name", tool.get("type")) for tool in tools}
    # Claude Code lists some by name, for the model to load.
    offered |= set(re.findall(r"WebSearch(?=\\n)", solo.requests()[0]["text"]))
    assert report.ending is Ending.FINISHED
    assert offered & AT_PROVIDER[program] == (AT_PROVIDER[program] if open_network else set())


@pytest.mark.parametrize(
    ("program", "start"),
    [(CLAUDE, "/usage"), (CLAUDE, "/tidy"), (CLAUDE, "!"), (CODEX, "!"), (GEMINI, "/init"), (OPENCODE, "/init")],
    ids=str,
)
def test_a_prompt_arrives_as_text(solo, program, start):
    mentions = (
        "@notes.txt @notes.txt:1 @src @helper @generalist $tidy $skill-creator [$it](.agents/skills/tidy/SKILL.md)"
    )
    solo.prompt = f"{start} touch ran; see {mentions} too. {PLAIN}"
    report = solo.run(program, files=MENTIONED)
    sent = "\n".join(strings_in(first_request(solo)))
    assert (report.ending, (solo.workspace / "ran").exists()) == (Ending.FINISHED, False)
    assert PLAIN in sent
    assert solo.prompt in {GEMINI: sent.replace("\\@", "@"), CODEX: sent.replace("\N{WORD JOINER}", "")}.get(
        program, sent
    )
    assert re.search("- tidy: |<name>tidy</name>", sent), "the model must still be told of the skill"
    assert [mark for mark in ("mark-read-in", "explicitly selected", "name: skill-creator") if mark in sent] == []
    if program is CODEX:
        assert {file.parent.name for file in solo.home.glob(".codex/skills/.system/*/SKILL.md")} == BUNDLED_SKILLS


@pytest.mark.parametrize("model", ["gemini-3.1-pro-preview", "house-model"])
def test_gemini_charges_once_for_an_answer_under_another_name(solo, model):
    version = {"model": f"{model}-001"}
    report = solo.run(
        GEMINI, SOLVE | version, {"say": "Done."} | version, model=model, prices={"house-model": Price(1, 0.5, 2)}
    )
    assert (report.usage.cost_microusd, report.answered_by) == (solo.cost(), (f"{model}-001",))


def test_gemini_names_the_model_that_answered_and_not_a_subagents(solo):
    other = {"model": "gemini-2.5-pro"}
    report = solo.run(GEMINI, DELEGATE[GEMINI] | other, {"say": "Done."} | other, child=[DONE], files=HELPERS)
    assert report.answered_by == ("gemini-2.5-pro",)
    assert sum(map(total, report.usage.tokens_by_model.values())) == sum(
        sum(each["tokens"]) for each in solo.requests()
    )


@pytest.mark.parametrize("beside", [{}, {"CLAUDE.md": "Take care."}])
def test_opencode_reads_context_md_where_there_is_no_other(solo, beside):
    solo.run(OPENCODE, files={"CONTEXT.md": "mark-context", **beside})
    unread = HARNESSES["opencode"].unread(Agent("opencode", OPENCODE.model), solo.workspace, ["CONTEXT.md"])
    assert ("mark-context" in solo.requests()[0]["text"], bool(unread)) == (not beside, bool(beside))
