"""Small studies, run by the real `twoarm` command with the pinned agent programs against the scripted model."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import pytest
import yaml
from agents.model_server import PORT
from support import netns

HERE = Path(__file__).parent
INSTALLED = HERE / "node_modules"
PINS = json.loads((HERE / "package.json").read_text())["dependencies"]
KEY = "dummy-key-5f1c0a7e9b3d"
PROMPT = "Correct the answer."
CHILD = "Look into it for me."
SOLVE = {"shell": "echo 42 > answer"}
# Dollars a million tokens of fresh input, cache writes, cache reads and output. The product takes its prices from
# Claude Code and genai-prices; these are typed out, so that the arithmetic here shares nothing with it.
RATES = {
    "claude-sonnet-4-5": ("3", "3.75", "0.3", "15"),
    "claude-haiku-5-5": ("0.1", "0.125", "0.01", "0.5"),
    "gpt-5.5": ("5", "5", "0.5", "30"),
    "gpt-5.6-luna": ("0.2", "0.25", "0.02", "1.2"),
    "gemini-3.1-pro-preview": ("2", "2", "0.2", "12"),
    "gemini-3.1-pro-preview-customtools": ("2", "2", "0.2", "12"),
    "gemini-3.5-flash-lite": ("0.3", "0.3", "0.03", "2.5"),
    "claude-haiku-4-5": ("1", "1.25", "0.1", "5"),
    "house-model": ("1", "1", "0.5", "2"),
}


@dataclass(frozen=True)
class Program:
    harness: str
    executable: str
    package: str
    model: str
    instructions: str
    key_variable: str
    url_variable: str
    url_path: str
    more: dict = field(default_factory=dict, compare=False)

    def __str__(self):
        return self.harness

    @property
    def version(self):
        return PINS[self.package]

    def environment(self, port=PORT):
        return {self.key_variable: KEY, self.url_variable: f"http://127.0.0.1:{port}{self.url_path}", **self.more}


CLAUDE = Program(
    "claude-code", "claude", "@anthropic-ai/claude-code", "claude-sonnet-4-5", "CLAUDE.md", "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL", "", {"CLAUDE_CODE_MAX_RETRIES": "1"},
)  # fmt: skip
CODEX = Program("codex", "codex", "@openai/codex", "gpt-5.5", "AGENTS.md", "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1")
GEMINI = Program(
    "gemini-cli", "gemini", "@google/gemini-cli", "gemini-3.1-pro-preview", "GEMINI.md", "GEMINI_API_KEY",
    "GOOGLE_GEMINI_BASE_URL", "",
)  # fmt: skip
OPENCODE = Program(
    "opencode", "opencode", "opencode-ai", "anthropic/claude-sonnet-4-5", "AGENTS.md", "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL", "",
)  # fmt: skip
PROGRAMS = (CLAUDE, CODEX, GEMINI, OPENCODE)
# Agents that are not built in, each in an environment of its own.
AIDER, MINI = "aider", "mini"
DELEGATE = {
    CLAUDE: {"tool": "Agent", "input": {"description": "Look", "prompt": CHILD, "model": "haiku"}},
    CODEX: {"tool": "spawn_agent", "namespace": "multi_agent_v1", "input": {"message": CHILD, "model": "gpt-5.6-luna"}},
    GEMINI: {"tool": "invoke_agent", "input": {"agent_name": "helper", "prompt": CHILD}},
    OPENCODE: {"tool": "task", "input": {"description": "Look", "prompt": CHILD, "subagent_type": "helper"}},
}
# Gemini CLI and OpenCode take a subagent's model from its file.
HELPERS = {
    ".gemini/agents/helper.md": "---\nname: helper\ndescription: Helps\nmodel: gemini-3.5-flash-lite\n---\nHelp.",
    ".opencode/agents/helper.md": "---\nmode: subagent\nmodel: anthropic/claude-haiku-4-5\n---\nHelp.",
}
# Codex's own five retries take six seconds.
FEW_RETRIES = {CLAUDE: [], CODEX: ["-c", "model_providers.gateway.stream_max_retries=1"], GEMINI: [], OPENCODE: []}


def once_logged(pattern, command="true"):
    # Claude Code's shell has a `grep` function of its own.
    logged = f"env grep -rqsE '{pattern}' ~/.claude/projects ~/.codex/sessions ~/.gemini/tmp"
    return {"shell": f"until {logged}; do sleep 0.1; done; {command}"}


def executables():
    """Not those in node_modules/.bin: there, `claude` is a stub unless npm ran the package's install script."""
    places = {
        "claude": f"{CLAUDE.package}-*/claude",
        "codex": f"{CODEX.package}/bin/codex.js",
        "gemini": f"{GEMINI.package}/bundle/gemini.js",
        "opencode": "opencode-linux-*/bin/opencode",
        "rg": f"{CODEX.package}-*/vendor/*/*/rg",  # OpenCode would download it.
    }
    return {name: found[0] for name, place in places.items() if (found := sorted(INSTALLED.glob(place)))}


def unavailable(*others):
    """Why the real programs cannot be run here; empty if they can."""
    if not shutil.which("node"):
        return "needs Node.js, to run the pinned agent programs"
    for package, version in ((each.package, each.version) for each in (CLAUDE, CODEX, *others)):
        manifest = INSTALLED / package / "package.json"
        if not manifest.exists() or json.loads(manifest.read_text())["version"] != version:
            return f"needs {package} {version}: npm install --prefix tests/agents --no-package-lock"
    if "claude" not in executables():
        return "needs Claude Code's native package, which npm leaves out with --omit=optional"
    return netns.unavailable()


@functools.cache
def sandbox_unavailable():
    probe = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "true"]
    works = shutil.which("bwrap") and subprocess.run(probe, capture_output=True).returncode == 0
    return "" if works else "needs a working bubblewrap"


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        dump = yaml.safe_dump if path.endswith(".yaml") else json.dumps
        (folder / path).write_text(content if isinstance(content, str) else dump(content))


def registration(tasks, ceiling):
    return {
        "strata": [{"id": "all", "tasks": tasks}],
        "outcomes": [{"id": "acceptance", "role": "primary"}, {"id": "spend", "role": "secondary"}],
        "acceptance": {"gates": ["acceptance_tests", "sessions_completed"]},
        "analysis": {"test": "sign_flip", "alpha": 0.05},
        "mde": {"effect": 0.4},
        "run_order": {"seed": 7},
        "stopping": {"repetitions": 1, "budget_ceiling_usd": ceiling, "interim_analysis": "none"},
    }


class Served:
    """What the scripted model was asked, by the log in `root`."""

    @property
    def server(self):
        return [HERE / "model_server.py", self.root / "script.json", self.root / "requests.jsonl"]

    def requests(self):
        return _lines(self.root / "requests.jsonl")

    def served(self, by=lambda request: request["session"]):
        """Micro-dollars for each of the programs' sessions, in the order in which they began."""
        costs = Counter()
        for request in self.requests():
            amounts = zip(request["tokens"] or [0] * 4, RATES[request["model"].rpartition("/")[2]], strict=True)
            costs[by(request)] += sum(count * Fraction(rate) for count, rate in amounts)
        return [int(cost + Fraction(1, 2)) for cost in costs.values()]


class Trial(Served):
    """A study whose arms are `plain` and `guided`, a user's HOME, and the folder under which workspaces are made."""

    def __init__(self, root):
        self.root, self.study, self.home, self.scratch = root, root / "study", root / "user", root / "scratch"
        self.script, self.notes = [], ""
        # The pinned programs come first on PATH, and lie as a user's do: in the HOME that the sandbox hides.
        self.bin = self.home / ".local/bin"
        for folder in (self.bin, self.scratch):
            folder.mkdir(parents=True)
        for name, target in (executables() | {tool: shutil.which(tool) for tool in ("node", "git", "bwrap")}).items():
            (self.bin / name).symlink_to(target)
        self.environment = {"PATH": f"{self.bin}:{os.defpath}", "HOME": self.home, "TMPDIR": self.scratch}
        self.environment |= CLAUDE.environment() | CODEX.environment() | GEMINI.environment()

    def declare(self, program, *, files=None, guided=None, plain=None, fixture=None, registered=False, **suite):
        tasks = [f"task{number}" for number in range(6 if registered else 1)]
        treatment = {"id": "guided", **({"files": "guided"} if files else {}), **(guided or {})}
        methodology = {"schema": "economics-methodology/v1", "version": 1}
        methodology["variants"] = [{"id": "plain", **(plain or {})}, treatment]
        methodology["success"] = [{"id": "acceptance_tests"}, {"id": "sessions_completed"}]
        task = {"schema": "economics-task/v1", "fixture": "fixture", "acceptance": "hidden", "reference": "fix.patch"}
        task |= {"verify": "sh tests/check.sh", "sessions": [{"text": PROMPT}] * suite.pop("sessions", 1)}
        main = {"schema": "economics-suite/v1", "id": "main", "version": 1, "kind": "live", "tasks": tasks}
        main |= {"harness": program.harness, "model": program.model, "control": "plain", "treatment": "guided"}
        main |= {"max_budget_usd_per_session": 1, "session_timeout_s": 90, "sandbox": "bubblewrap"}
        main |= {"registration": registration(tasks, suite.pop("ceiling", 50))} if registered else {}
        write(self.study, {f"tasks/{name}/task.yaml": task | {"id": name} for name in tasks})
        write(self.study, {"methodology.yaml": methodology, "suites/main.yaml": main | suite})
        write(self.study, {"fix.patch": "--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+42\n"})
        write(self.study / "fixture", {"answer": "41\n", "tests/check.sh": "true\n", **(fixture or {})})
        write(self.study / "hidden", {"check.sh": "grep -qx 42 answer\n"})
        write(self.study / "guided", files or {})

    def install(self, agent):
        """Puts an agent that is not built in on PATH, and returns its lines in the manual."""
        if not (program := HERE / f".{agent}/bin/{agent}").exists():
            pytest.skip(f"needs {agent}: make agents")
        (self.bin / agent).symlink_to(program)
        blocks = re.findall(r"```yaml\n(.*?)```", (HERE.parents[1] / "docs/agents.md").read_text(), re.DOTALL)
        (suite,) = (each for each in map(yaml.safe_load, blocks) if agent in each.get("command", ()))
        return suite

    def declare_command(self, agent, **more):
        suite = self.install(agent)
        prices = {"house-model": {"input": 1, "cached_input": 0.5, "output": 2}}
        self.declare(CODEX, **suite | {"model": "openai/house-model", "prices": prices} | more)

    def twoarm(self, *arguments, exits=0):
        """The command's JSON document. Its standard error is kept in `notes`."""
        write(self.root, {"script.json": self.script})
        command = [sys.executable, "-m", "twoarm", "-C", self.study, *arguments, "--json"]
        done = netns.run([sys.executable, "-S", *self.server, *command], self.environment, timeout=300, cwd=self.root)
        assert done.returncode == exits, done.stdout + done.stderr
        self.notes = done.stderr
        return json.loads(done.stdout)

    def run_first_attempt(self, *, exits=0):
        """The ceiling stops the run as soon as anything is charged."""
        return self.twoarm("run", "main", "--ceiling", "0.000001", "--max-wait", "0", exits=exits)

    def journal(self, event):
        files = (self.study / "runs").rglob("journal*.jsonl")
        return [entry for file in files for entry in _lines(file) if entry["event"] == event]

    def records(self):
        """In the order in which their jobs ended."""
        files = (next((self.study / "runs").rglob(f"{entry['job']}.json")) for entry in self.journal("record"))
        return [json.loads(file.read_text()) for file in files]

    def stored(self, folder):
        return b"".join(file.read_bytes() for file in (self.study / folder).rglob("*") if file.is_file())


def _lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
