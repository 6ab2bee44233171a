import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twoarm.harnesses.protocol import Agent
from twoarm.harnesses.registry import HARNESSES

SKILL = "---\nname: tidy\ndescription: Tidy up\n---\nTidy."
SERVERS = '{"mcpServers": {"notes": {"command": "notes"}}}'


def unread(workspace, harness, shared, treatment, args=()):
    for path, text in (shared | treatment).items():
        (workspace / path).parent.mkdir(parents=True, exist_ok=True)
        (workspace / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return HARNESSES[harness].unread(Agent(harness, args=args), workspace, sorted(treatment))


@pytest.mark.parametrize(
    ("harness", "shared", "treatment"),
    [
        ("claude-code", {}, {"CLAUDE.md": "Test."}),
        ("claude-code", {}, {"AGENTS.md": "Test."}),
        ("claude-code", {"CLAUDE.md": "See @AGENTS.md"}, {"AGENTS.md": "Test."}),
        ("claude-code", {}, {"CLAUDE.md": "Test.\n", "AGENTS.md": "\ufeffTest.\r\n"}),
        ("claude-code", {}, {"src/CLAUDE.md": "Test.", ".claude/rules/a/b.md": "Lint."}),
        ("claude-code", {}, {".claude/skills/tidy/SKILL.md": SKILL, ".agents/skills/tidy/SKILL.md": SKILL}),
        ("claude-code", {"CLAUDE.md": "Follow docs/SKILL.md"}, {"docs/SKILL.md": SKILL}),
        ("claude-code", {}, {".mcp.json": SERVERS, ".codex/config.toml": "[mcp_servers.notes]"}),
        ("claude-code", {}, {"README.md": "Test.", "node_modules/x/GEMINI.md": "Theirs."}),
        ("codex", {"CLAUDE.md": "Other."}, {"AGENTS.md": "Test."}),
        ("codex", {}, {"AGENTS.md": "Test.", "CLAUDE.md": "@AGENTS.md"}),
        ("codex", {}, {".agents/skills/group/tidy/SKILL.md": SKILL.replace("\n", "\r\n")}),
        ("codex", {".codex/config.toml": "project_doc_max_bytes = 65536"}, {"AGENTS.md": "x" * 32_769}),
        ("codex", {}, {"AGENTS.md": "x" * 32_768}),
        ("codex", {".codex/config.toml": 'project_doc_fallback_filenames = ["CLAUDE.md"]'}, {"CLAUDE.md": "Test."}),
        ("codex", {}, {"AGENTS.md": "Test.", ".gemini/settings.json": "{}", "opencode.json": "{}"}),
        ("gemini-cli", {"GEMINI.md": "@./AGENTS.md"}, {"AGENTS.md": "Test.", ".agents/skills/tidy/SKILL.md": SKILL}),
        ("gemini-cli", {".gemini/settings.json": '{"context": {"fileName": "AGENTS.md"}}'}, {"AGENTS.md": "Test."}),
        ("opencode", {}, {"CLAUDE.md": "Test.", ".claude/skills/tidy/SKILL.md": SKILL, "opencode.json": "{}"}),
        ("opencode", {"opencode.json": '{"instructions": ["/x", ".cursor/*/*.md"]}'}, {".cursor/rules/a.md": "Test."}),
    ],
)
def test_treatments_that_arrive(tmp_path, harness, shared, treatment):
    assert unread(tmp_path, harness, shared, treatment) == []


@pytest.mark.parametrize(
    ("harness", "shared", "path", "text", "remedy"),
    [
        ("claude-code", {"CLAUDE.md": "Other."}, "AGENTS.md", "Test.", "@AGENTS.md"),
        ("claude-code", {"CLAUDE.md": "Not `@AGENTS.md`"}, "AGENTS.md", "Test.", "@AGENTS.md"),
        ("claude-code", {}, "CLAUDE.md.txt", "Test.", "Put the text in CLAUDE.md"),
        ("claude-code", {}, ".cursorrules", "Test.", "Put the text in CLAUDE.md"),
        ("claude-code", {}, ".claude/skills/tidy.md", SKILL, "<name>/SKILL.md"),
        ("claude-code", {}, ".agents/skills/tidy/SKILL.md", SKILL, ".claude/skills"),
        ("claude-code", {}, ".claude/settings.json", '{"hooks": {},}', "strict JSON"),
        ("claude-code", {}, ".claude/settings.json", SERVERS, ".mcp.json"),
        ("claude-code", {}, ".claude/mcp.json", SERVERS, ".mcp.json"),
        ("claude-code", {}, "CLAUDE.md", "Test.".encode("utf-16"), "Save it as UTF-8"),
        ("codex", {}, "AGENTS.md", "Test.".encode("utf-16"), "Save it as UTF-8"),
        ("codex", {}, ".agents/skills/tidy/SKILL.md", f"\ufeff{SKILL}", "byte-order mark"),
        ("codex", {}, ".agents/skills/tidy/SKILL.md", f"\n{SKILL}", "blank line"),
        ("codex", {}, ".codex/hooks.json", '\ufeff{"hooks": {"Stop": []}}', "byte-order mark"),
        ("codex", {}, ".codex/hooks.json", '{"Stop": []}', "`hooks`"),
        ("codex", {}, "CLAUDE.md", "Test.", "AGENTS.md"),
        ("codex", {"AGENTS.override.md": "Other."}, "AGENTS.md", "Test.", "AGENTS.override.md"),
        ("codex", {}, ".claude/skills/tidy/SKILL.md", SKILL, ".agents/skills"),
        ("codex", {}, ".agents/skills/tidy/SKILL.md", "Tidy.", "front matter"),
        ("codex", {}, ".mcp.json", SERVERS, ".codex/config.toml"),
        ("codex", {}, ".codex/hooks.json", "{hooks}", ".codex/hooks.json"),
        ("gemini-cli", {}, "AGENTS.md", "Test.", "GEMINI.md"),
        ("gemini-cli", {}, ".gemini/GEMINI.md", "Test.", "it reads GEMINI.md"),
        ("gemini-cli", {}, ".claude/skills/tidy/SKILL.md", SKILL, ".gemini/skills"),
        ("gemini-cli", {}, ".gemini/skills/tidy/SKILL.md", SKILL.replace("name", "title"), "a `name`"),
        ("gemini-cli", {}, ".gemini/agents/helper.md", "Help.", "front matter"),
        ("gemini-cli", {}, ".mcp.json", SERVERS, ".gemini/settings.json"),
        ("opencode", {"AGENTS.md": "Other."}, "CLAUDE.md", "Test.", "only where there is no AGENTS.md"),
        ("opencode", {}, ".opencode/skills/tidy.md", SKILL, "<name>/SKILL.md"),
        ("opencode", {}, ".opencode.json", "{}", "from opencode.json"),
    ],
)
def test_treatments_that_do_not(tmp_path, harness, shared, path, text, remedy):
    (finding,) = unread(tmp_path, harness, shared, {path: text})
    assert remedy in finding.partition(f"would not read {path}: ")[2]


@pytest.mark.parametrize("args", [("--plugin-dir", "./kit"), ("--plugin-dir=kit",)])
def test_a_flag_can_name_the_plugin_that_holds_a_skill(tmp_path, args):
    assert unread(tmp_path, "claude-code", {}, {"kit/skills/tidy/SKILL.md": SKILL}, args) == []


@pytest.mark.parametrize(
    ("flag", "refused"),
    [("--bare", 3), ("--safe-mode", 3), ("--strict-mcp-config", 1), ("--disable-slash-commands", 1)],
)
def test_flags_that_shut_a_treatment_out(tmp_path, flag, refused):
    treatment = {"CLAUDE.md": "Test.", ".mcp.json": SERVERS, ".claude/skills/tidy/SKILL.md": SKILL}
    findings = unread(tmp_path, "claude-code", {}, treatment, (flag,))
    assert [f"{flag} shuts it out" in finding for finding in findings] == [True] * refused


def test_instructions_that_codex_would_cut_short_need_a_limit_of_the_users_own(tmp_path):
    long = {"AGENTS.md": "x" * 32_769}
    assert "past its first 32,768 bytes" in unread(tmp_path, "codex", {}, long)[0]
    assert "max_bytes=32769]" in unread(tmp_path, "codex", {}, long, ("-c", "project_doc_max_bytes=32768"))[0]
    assert unread(tmp_path, "codex", {}, long, ("-c", "project_doc_max_bytes=32769")) == []


@pytest.mark.parametrize(
    ("args", "fault"),
    [(("--setting-sources", "project"), "lacks `user`"), (("--setting-sources=user",), "shuts it out")],
)
def test_setting_sources_must_keep_the_treatment_and_the_isolation(tmp_path, args, fault):
    (finding,) = unread(tmp_path, "claude-code", {}, {"CLAUDE.md": "Test."}, args)
    assert fault in finding
    assert unread(tmp_path, "claude-code", {}, {"CLAUDE.md": "Test."}, ("--setting-sources", "user,project")) == []


def test_no_flag_may_take_away_the_log_that_holds_the_cap():
    agent = Agent("claude-code", "sonnet", args=("--no-session-persistence",))
    assert "hold the cap" in HARNESSES["claude-code"].unpriced(agent)


PATHS = st.sampled_from(
    ["CLAUDE.md", "AGENTS.md", "a/AGENTS.md", ".mcp.json", ".claude/settings.json", ".codex/hooks.json",
     ".codex/config.toml", ".agents/skills/a/SKILL.md", ".claude/skills/a/SKILL.md"]
)  # fmt: skip
TEXTS = st.binary(max_size=20) | st.sampled_from(["@CLAUDE.md", "@AGENTS.md @a", "@" + "x" * 5000, "@\0", "[]", "---"])


@settings(max_examples=100)
@given(st.sampled_from(list(HARNESSES)), st.dictionaries(PATHS, TEXTS), st.dictionaries(PATHS, TEXTS))
def test_any_files_give_findings_about_the_treatment_alone(tmp_path_factory, harness, shared, treatment):
    findings = unread(tmp_path_factory.mktemp("workspace"), harness, shared, treatment)
    assert {finding.partition("would not read ")[2].partition(":")[0] for finding in findings} <= treatment.keys()
