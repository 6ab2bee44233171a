"""Every source of text carries a marker, and the server's log shows which of them reached the model."""

import json
import re
import sys

import pytest
from agents.trials import CLAUDE, CODEX, GEMINI, HERE, OPENCODE, SOLVE, write

LOOK = {
    CLAUDE: {"tool": "mcp__notes__look", "input": {}},
    CODEX: {"tool": "look", "namespace": "mcp__notes", "input": {}},
    GEMINI: {"tool": "mcp_notes_look", "input": {}},
    OPENCODE: {"tool": "notes_look", "input": {}},
}
ARGS = {CLAUDE: ["--append-system-prompt", "mark-args"], CODEX: ["-c", 'developer_instructions="mark-args"']}


def set_up(program, mark, server):
    """Instructions, a skill, a hook and an MCP server, each where this program looks for it."""
    skill = f"---\nname: mark-{mark}skill\ndescription: Tidy up\n---\nTidy up."
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"echo mark-{mark}hook"}]}]}}
    files = {program.instructions: f"mark-{mark}instructions"}
    if program == CLAUDE:
        servers = {"mcpServers": {"notes": {"command": sys.executable, "args": [server]}}}
        return files | {
            f".claude/skills/mark-{mark}skill/SKILL.md": skill,
            ".claude/settings.json": hooks,
            ".mcp.json": servers,
        }
    if program == GEMINI:
        said = json.dumps({"hookSpecificOutput": {"additionalContext": f"mark-{mark}hook"}})
        hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"echo '{said}'"}]}]}}
        servers = {
            "mcpServers": {"notes": {"command": sys.executable, "args": [server]}, "lost": {"command": "./lost"}}
        }
        return files | {".gemini/skills/tidy/SKILL.md": skill, ".gemini/settings.json": hooks | servers}
    if program == OPENCODE:
        servers = {"notes": [sys.executable, server], "lost": ["./lost"]}
        settings = {"mcp": {name: {"type": "local", "command": argv} for name, argv in servers.items()}}
        return files | {".opencode/skills/tidy/SKILL.md": skill, "opencode.json": settings}
    servers = f'[mcp_servers.notes]\ncommand = "{sys.executable}"\nargs = ["{server}"]\n'
    return files | {".agents/skills/tidy/SKILL.md": skill, ".codex/hooks.json": hooks, ".codex/config.toml": servers}


def marks_by_session(trial):
    marks = {}
    for request in trial.requests():
        marks.setdefault(request["session"], set()).update(re.findall(r"mark-([a-z-]+)", request["text"]))
    return list(marks.values())


@pytest.mark.parametrize("program", [CLAUDE, CODEX], ids=str)
def test_each_kind_of_treatment_reaches_its_own_arm_and_nothing_else_reaches_either(trial, program):
    """With no sandbox, which would itself hide the folders around the workspace."""
    server = HERE / "notes_server.py"
    for folder, mark in ((trial.home, "home-"), (trial.scratch, "parent-"), (trial.root, "grandparent-")):
        write(folder, set_up(CLAUDE, mark, str(server)) | set_up(CODEX, mark, str(server)))
        write(
            folder, dict.fromkeys([".claude/CLAUDE.md", ".claude/rules/a.md", ".codex/AGENTS.md"], f"mark-{mark}user")
        )
    trial.environment["GREETING"] = "mark-shell"
    files = set_up(program, "", "notes.py") | {"notes.py": server.read_text()}
    guided = {"prompt_prefix": "mark-prefix", "env": {"GREETING": "mark-env"}, "args": ARGS[program]}
    trial.declare(program, files=files, guided=guided, sandbox="none")
    trial.script = [{"steps": [{"shell": "echo $GREETING"}, LOOK[program], SOLVE]}]
    trial.twoarm("run", "main")
    assert marks_by_session(trial) == [set(), {"instructions", "skill", "hook", "mcp", "prefix", "env", "args"}]
    for record in trial.records():
        assert record["outcome"]["completed"]
        assert record["sessions"][0]["warnings"] == []


@pytest.mark.parametrize(("program", "more"), [(GEMINI, {"hook"}), (OPENCODE, set())], ids=str)
def test_the_workspaces_files_arrive_and_those_above_it_do_not_and_a_lost_server_is_said(solo, program, more):
    server = str(HERE / "notes_server.py")
    write(solo.root, set_up(program, "parent-", server))
    unread = {GEMINI: "AGENTS.md", OPENCODE: "CLAUDE.md"}[program]
    report = solo.run(program, LOOK[program], files=set_up(program, "", server) | {unread: "mark-unread"})
    assert marks_by_session(solo) == [{"instructions", "skill", "mcp", *more}]
    assert report.warnings == ("an MCP server did not start",)


@pytest.mark.parametrize(
    ("fixture", "shared"),
    [({}, set()), ({"CLAUDE.md": "mark-shared @AGENTS.md"}, {"shared"})],
    ids=["alone", "imported"],
)
def test_claude_code_reads_agents_md(solo, fixture, shared):
    write(solo.root, {"CLAUDE.md": "mark-parent"})
    solo.run(CLAUDE, files={"AGENTS.md": "mark-agents", **fixture})
    assert marks_by_session(solo) == [{*shared, "agents"}]


def test_what_claude_code_goes_on_without_is_said_at_once_and_in_the_result(trial):
    fixture = {
        ".mcp.json": {"mcpServers": {"notes": {"command": "./missing"}}},
        ".claude/settings.json": {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "./missing"}]}]}},
    }
    args = {"args": ["--plugin-dir", "missing"]}
    guided = args | {"prompt_prefix": "Take care."}
    trial.declare(CLAUDE, fixture=fixture, plain=args, guided=guided, registered=True, ceiling=0.000001)
    trial.twoarm("register", "main", "--accept-underpowered")
    caveats = trial.twoarm("run", "main")["caveats"]
    said = " ".join(caveat["message"] for caveat in caveats if caveat["code"] == "agent_warning")
    for warning in ("MCP server did not start", "hook's command was not found", "plugin did not load"):
        assert warning in said and warning in trial.notes


def test_codex_does_not_go_on_without_an_mcp_server(trial):
    servers = {".codex/config.toml": '[mcp_servers.notes]\ncommand = "./missing"\n'}
    trial.declare(CODEX, fixture=servers, identical_arms=True)
    halt = trial.twoarm("run", "main", exits=3)["halt"]
    assert "MCP servers failed to initialize: notes" in halt["message"]
    assert trial.requests() == trial.records() == []
