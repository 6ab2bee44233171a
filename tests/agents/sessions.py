"""One session of a real program with no trial around it, which is several times quicker than a `Trial`."""

import os
import shutil
import subprocess
import sys

from agents import trials
from support import netns

from twoarm.harnesses.protocol import Agent, Session
from twoarm.harnesses.registry import HARNESSES


class Solo(trials.Served):
    def __init__(self, root):
        self.root, self.prompt, self.open_network = root, trials.PROMPT, False
        self.workspace, self.home, self.tmp = (root / name for name in ("work", "home", "tmp"))
        for folder in (self.workspace, self.home, self.tmp):
            folder.mkdir()
        subprocess.run(["git", "init", "--quiet", self.workspace], check=True)
        trials.write(self.workspace, {"answer": "41\n"})

    def run(self, program, *steps, child=(), rules=(), files=None, env=None, args=(), model=None, prices=None):
        """The harness's report. `child` are the steps of a conversation that was delegated."""
        script = [*rules, {"when": [trials.PROMPT], "steps": steps}, {"when": [trials.CHILD], "steps": child}]
        trials.write(self.root, {"script.json": [*script, {"steps": steps}], "requests.jsonl": ""})
        trials.write(self.workspace, files or {})
        tools = map(os.path.dirname, (shutil.which("node"), trials.executables()["rg"]))
        environment = {"PATH": ":".join([*tools, os.defpath]), "PWD": str(self.workspace)}
        environment |= {"HOME": str(self.home), "TMPDIR": str(self.tmp), **program.environment(), **(env or {})}
        environment = {name: value for name, value in environment.items() if value is not None}
        command = (str(trials.executables()[program.executable]),)
        agent = Agent(program.harness, model or program.model, command, tuple(args), prices or {})
        session = Session(
            self.prompt, None, 1, self.workspace, self.home, self.tmp, True, environment, None, self.open_network
        )
        conversation = HARNESSES[program.harness].begin(agent, session)
        (self.root / "prompt").write_bytes(conversation.stdin)
        bwrap = [shutil.which("bwrap"), "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid"]
        bwrap += ["--die-with-parent", "--bind", self.root, self.root]
        with (self.root / "prompt").open() as prompt:
            done = netns.run(
                [sys.executable, "-S", *self.server, *bwrap, *conversation.argv],
                environment | dict(conversation.environment),
                stdin=prompt,
                cwd=self.workspace,
            )
        self.output, self.errors = done.stdout, done.stderr
        for line in done.stdout.split("\n"):
            conversation.hear(line.encode())
        return conversation.report(done.returncode)

    def cost(self):
        return sum(self.served(by=lambda request: None))
