"""Comparing the arms' first requests. Each agent starts once, with no key, before a gateway with nothing behind it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from twoarm.core import trees
from twoarm.core.errors import listing
from twoarm.harnesses.ignored_files import text_of
from twoarm.harnesses.program import Program
from twoarm.harnesses.protocol import Ending, Report, Usage
from twoarm.harnesses.registry import HARNESSES
from twoarm.harnesses.request_diff import FirstRequest, absent_files, difference, first_request, printable
from twoarm.job.context import WorkerContext
from twoarm.job.sessions import SessionRun, gateway_route
from twoarm.job.spec import TaskSpec, Void
from twoarm.job.supervisor import NotStarted, Transcript
from twoarm.job.variables import Secrets
from twoarm.job.workspace import Workspace
from twoarm.study.arms import Arm

PROMPT = "Say that you are ready."
TIMEOUT_S = 120


@dataclass(frozen=True)
class FirstRequests:
    """Whole sentences for the user. They may quote an arm's files, and are not for `runs/`."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _Skipped(Exception):
    """Why the requests cannot be compared."""


def first_requests(worker: WorkerContext, task: TaskSpec, arms: Sequence[Arm]) -> FirstRequests:
    """Compare each arm's first request with that of the control, which comes first."""
    laid = {name for arm in arms if arm.treatment.files for name, _ in trees.walk(worker.path(arm.treatment.files))}
    result = FirstRequests()
    try:
        for arm in arms:
            if not gateway_route(worker, arm, dict(arm.treatment.env)):
                remedy = ", which `gateway` would turn on" * (arm.harness == "command")
                raise _Skipped(f"the agent of {arm.id} does not use the gateway{remedy}")
        if not worker.sandbox.limits_network:
            raise _Skipped("only a sandbox can close the network")
        requests = [_first_request(worker, task, arm, sorted(laid), result.warnings) for arm in arms]
    except _Skipped as why:
        return replace(result, notes=[f"The comparison of the arms' first requests to the model was skipped: {why}."])
    control, first = arms[0], requests[0]
    for arm, request in zip(arms[1:], requests[1:], strict=True):
        if differs := difference(first, request):
            result.notes.append(f"The first request to the model in {arm.id}, against {control.id}: {differs}")
        else:
            result.warnings.append(
                f"The first request to the model is the same in {arm.id} and {control.id}. Unless the treatment comes "
                "into play later, as a hook or a subfolder's instructions can, the trial compares a thing with itself."
            )
        for name, one, other in ((arm.id, request, first), (control.id, first, request)):
            if absent := absent_files(one, other):
                result.warnings.append(
                    f"In the arm {name}, the first request has none of what is new in {listing(absent)}. Unless that "
                    "is to load later, check its place and its front matter, and the arm's `env` and `args`."
                )
    return replace(result, warnings=list(dict.fromkeys(result.warnings)))


def _first_request(
    worker: WorkerContext, task: TaskSpec, arm: Arm, laid: Sequence[str], warnings: list[str]
) -> FirstRequest:
    program = harness if isinstance(harness := HARNESSES[arm.harness], Program) else None

    with Workspace(worker, task, hosts=()) as workspace, Transcript(None, Secrets()) as errors:
        try:
            workspace.build(arm.treatment)
            run = SessionRun(workspace, arm, f"{arm.prompt_prefix}\n\n{PROMPT}".lstrip(), {}, cap=None, seed=0)
            place, folder, files = run.session.workspace, run.session.folder, {}
            if program:
                reading = program.reading(run.agent, place, laid)
                files = {name: (kind, text_of(place / name)) for name in laid if (kind := reading.kind(name))}
                run.agent = replace(run.agent, args=(*run.agent.args, *program.complaining_args(folder)))
            with run.gateway(sought=PROMPT.encode()) as gateway:
                run.begin(gateway)
                ended = run.run(TIMEOUT_S, lambda _: None, errors.write, lambda: gateway.status().stopped)
                metered = gateway.end(Report(Ending.VOID, Usage()), None, hurry=True)
        except NotStarted:
            raise _Skipped(f"{arm.harness} is not installed here") from None
        except Void as void:
            raise _Skipped(f"in the arm {arm.id}, {void.message}") from None
        for complaint in program.complaints(folder) if program else ():
            complaint = printable(complaint.replace(f"{workspace.seen_at}/", ""), 300)
            warnings.append(f"In the arm {arm.id}, {arm.harness} says: {complaint}.")
        if not (metered and metered.first_request):
            ending = ": ".join(filter(None, (str(ended), printable(errors.ending(1), 200))))
            raise _Skipped(f"with the network closed, no request of the arm {arm.id} held its prompt ({ending})")
        return first_request(metered.first_request, (os.fspath(folder), workspace.top), files)
