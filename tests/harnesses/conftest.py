import json

import pytest

from twoarm.harnesses.protocol import Agent, Session
from twoarm.harnesses.registry import HARNESSES

LOG_FOLDERS = {
    "claude-code": ".claude/projects",
    "codex": ".codex/sessions",
    "gemini-cli": ".gemini/tmp",
    "opencode": ".local/share/opencode",
}


class Replay:
    """Plays a program's part in one session: what it prints, and what it logs under its HOME."""

    def __init__(self, root, agent, log_folder, *, cap=1_000_000, sandboxed=True, environment=None):
        for part in ("workspace", "home", "session"):
            (root / part).mkdir(exist_ok=True)
        self.home, self.logs = root / "home", root / "home" / log_folder
        session = Session(
            "Fix it", cap, 1, root / "workspace", self.home, root / "session", sandboxed, environment or {}
        )
        self.conversation = HARNESSES[agent.harness].begin(agent, session)

    def prints(self, *events):
        for event in events:
            self.conversation.hear(json.dumps(event).encode() + b"\n")
        return self

    def writes(self, *events, file="main.jsonl"):
        (self.logs / file).parent.mkdir(parents=True, exist_ok=True)
        with (self.logs / file).open("a") as log:
            log.writelines(json.dumps(event) + "\n" for event in events)
        return self

    def ends(self, exit_code):
        return self.conversation.report(exit_code)


@pytest.fixture(scope="session")
def replay(tmp_path_factory):
    def begin(harness, model, *, root=None, args=(), prices=None, **session):
        logs = LOG_FOLDERS[harness]
        agent = Agent(harness, model, args=tuple(args), prices=prices or {})
        return Replay(root or tmp_path_factory.mktemp("job"), agent, logs, **session)

    return begin
