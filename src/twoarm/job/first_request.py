"""Starts each arm's agent once against a stub, to see what of a treatment reaches the model. It cannot spend: the
key is a dummy, and the stub is all that the network holds."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from twoarm.core import trees
from twoarm.core.errors import listing
from twoarm.harnesses.ignored_files import text_of
from twoarm.harnesses.program import Program as AgentProgram
from twoarm.harnesses.protocol import Session
from twoarm.harnesses.registry import BUILT_IN, HARNESSES
from twoarm.harnesses.request_diff import FirstRequest, absent_files, difference, first_request, printable
from twoarm.job.context import WorkerContext
from twoarm.job.sessions import agent_of, study_files
from twoarm.job.spec import TaskSpec, Void
from twoarm.job.supervisor import NotStarted, Supervised, Transcript
from twoarm.job.variables import Secrets
from twoarm.job.workspace import Workspace
from twoarm.study.arms import Arm

PROMPT = "Say that you are ready."
TIMEOUT_S = 120
_MAX_BYTES = 32 << 20


@dataclass(frozen=True)
class FirstRequests:
    """Whole sentences for the user. They may quote an arm's files, and are not for `runs/`."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _Skipped(Exception):
    """Why."""


def first_requests(worker: WorkerContext, task: TaskSpec, arms: Sequence[Arm]) -> FirstRequests:
    """The control comes first."""
    laid = {name for arm in arms if arm.treatment.files for name, _ in trees.walk(worker.path(arm.treatment.files))}
    found = FirstRequests()
    try:
        harnesses = [_harness(arm) for arm in arms]
        if not worker.sandbox.limits_network:
            raise _Skipped("only a sandbox can close the network")
        requests = [
            _first_request(worker, task, *each, sorted(laid), found) for each in zip(arms, harnesses, strict=True)
        ]
    except _Skipped as why:
        return replace(found, notes=[f"The comparison of the arms' first requests to the model was skipped: {why}."])
    control, first = arms[0], requests[0]
    for arm, request in zip(arms[1:], requests[1:], strict=True):
        if differs := difference(first, request):
            found.notes.append(f"The first request to the model in {arm.id}, against {control.id}: {differs}")
        else:
            found.warnings.append(
                f"The first request to the model is the same in {arm.id} and {control.id}. Unless the treatment comes "
                "into play later, as a hook or a subfolder's instructions can, the trial compares a thing with itself."
            )
        for name, one, other in ((arm.id, request, first), (control.id, first, request)):
            if absent := absent_files(one, other):
                found.warnings.append(
                    f"In the arm {name}, the first request has none of what is new in {listing(absent)}. Unless that "
                    "is to load later, check its place and its front matter, and the arm's `env` and `args`."
                )
    return replace(found, warnings=list(dict.fromkeys(found.warnings)))


def _harness(arm: Arm) -> AgentProgram:
    if arm.harness in BUILT_IN and isinstance(harness := HARNESSES[arm.harness], AgentProgram):
        return harness
    raise _Skipped(f"twoarm cannot point a `{arm.harness}` agent at a stub")


def _first_request(
    worker: WorkerContext, task: TaskSpec, arm: Arm, harness: AgentProgram, laid: Sequence[str], found: FirstRequests
) -> FirstRequest:
    with _stub() as stub, Workspace(worker, task, hosts=(stub.address,)) as workspace:
        place, folder = Path(workspace.folder), Path(workspace.own_folder())
        try:
            workspace.build(arm.treatment)
            workspace.mend_folders()
            reading = harness.reading(agent_of(worker, arm), place, laid)
            files = {name: (kind, text_of(place / name)) for name in laid if (kind := reading.kind(name))}
            ending = _start(workspace, arm, harness, f"http://{stub.address}", folder)
        except NotStarted:
            raise _Skipped(f"{arm.harness} is not installed here") from None
        except Void as void:
            raise _Skipped(f"in the arm {arm.id}, {void.message}") from None
        for said in harness.complaints(folder):
            said = printable(said.replace(f"{workspace.seen_at}/", ""), 300)
            found.warnings.append(f"In the arm {arm.id}, {arm.harness} says: {said}.")
        if not stub.bodies:
            raise _Skipped(f"with the network closed, {arm.harness} sent none in the arm {arm.id} ({ending})")
        return first_request(stub.bodies[0], (os.fspath(folder), workspace.top), files)


def _start(workspace: Workspace, arm: Arm, harness: AgentProgram, url: str, folder: Path) -> str:
    """Returns how the program ended. It gets none of the user's credentials, nor those in `pass_env`."""
    agent = agent_of(workspace.worker, arm)
    if (aim := harness.aimed_at(url, agent, folder)) is None:
        raise _Skipped(f"twoarm cannot point the provider of {arm.model} at a stub")
    args, variables = aim
    session = Session(
        prompt=f"{arm.prompt_prefix}\n\n{PROMPT}".lstrip(),
        cap_microusd=None,
        seed=0,
        workspace=Path(workspace.folder),
        home=Path(workspace.home),
        folder=folder,
        sandboxed=True,
        environment={**workspace.environment, **dict(arm.treatment.env), **variables},
        seen_workspace=Path(workspace.seen_at),
        open_network=workspace.task.reach is None,
    )
    conversation = harness.begin(replace(agent, args=(*agent.args, *args)), session)
    (folder / "prompt").write_bytes(conversation.stdin)
    with Transcript(None, Secrets()) as errors:
        program = Supervised(
            argv=conversation.argv,
            folder=workspace.folder,
            environment={**session.environment, **conversation.environment},
            timeout_s=TIMEOUT_S,
            launcher=workspace.launcher([os.fspath(folder)], study_files(workspace.worker, arm)),
            output=lambda _: None,
            error=errors.write,
            stdin=os.fspath(folder / "prompt"),
        )
        ended = workspace.worker.supervisor.run(program)
    return ": ".join(filter(None, (str(ended), printable(errors.ending(1), 200))))


class _Stub(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Refusal)
        self.address = f"127.0.0.1:{self.server_port}"
        self.bodies: list[bytes] = []

    def handle_error(self, *_: object) -> None:
        """A program that hangs up is no fault."""


class _Refusal(BaseHTTPRequestHandler):
    """No program takes a 400 for a reason to wait."""

    server: _Stub

    def do_POST(self) -> None:
        body = self.rfile.read(min(int(self.headers.get("Content-Length", 0)), _MAX_BYTES))
        if PROMPT.encode() in body and not self.server.bodies:
            self.server.bodies.append(body)
        self.send_error(400)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def _stub() -> Iterator[_Stub]:
    with _Stub() as stub:
        threading.Thread(target=stub.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield stub
        finally:
            stub.shutdown()
