"""An executor that starts no process, for tests of what the runner decides: ceilings, amendments, looks and tries.

Its agent is that of `studies.HELPS`: every job costs $0.25, and only the arm `guided` solves its task.
"""

import os
import tempfile
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest import mock

from twoarm.core.version import JOB_RULES
from twoarm.job.attempt import Attempt
from twoarm.job.contrast import ArmDifference
from twoarm.job.first_request import FirstRequests
from twoarm.job.proof import NO_REFERENCE
from twoarm.job.readiness import Readiness
from twoarm.trial.records import GateRecord, JobOutcome, JobResults, ProgramRecord, SessionRecord, Used

COST = 250_000


class FakeExecutor:
    def __init__(self, probe, scratch):
        self._probe, self.scratch, self.inputs = probe, scratch, tempfile.mkdtemp(dir=scratch)

    def call(self, work, task=None, *arguments):
        if work.__name__ == "agent_readiness":
            return Readiness("none", None, False, dict.fromkeys(arm.id for arm in arguments[0]))
        return {
            "sandbox_readiness": Readiness("none", None, False),
            "prove": NO_REFERENCE,
            "arm_difference": ArmDifference(),
            "first_requests": FirstRequests(),
        }[work.__name__]

    def on_every_node(self, work, *arguments):
        return {"local": self.call(work, *arguments)}

    def attempt(self, job, logs):
        os.makedirs(logs, exist_ok=True)
        with open(self._probe / "launches", "a") as launches:
            print(Path(logs).parent.name.partition("--")[0], job.arm.id, job.seed, file=launches)
        solved = dict(job.arm.treatment.env)["ARM"] == "guided"
        used = Used(input_tokens=900, output_tokens=100)
        session = SessionRecord(index=1, ended="success", duration_ms=10, models=(used,), reported_cost_microusd=COST)
        outcome = JobOutcome(solved, tuple(GateRecord(gate.id, solved, "") for gate in job.rules.gates))
        results = JobResults(
            harness=ProgramRecord("command"), sandbox="none", job_rules=JOB_RULES, sessions=(session,), outcome=outcome
        )
        return Attempt(True, COST, COST, results=results, dearest_session=COST)

    def interrupt(self):
        pass


@contextmanager
def fake_executor(probe):
    with ExitStack() as stack:
        executor = FakeExecutor(probe, stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(mock.patch("twoarm.runner.prepared.WorkerPool", lambda *_: nullcontext(executor)))
        stack.enter_context(mock.patch("twoarm.job.worker.ForkServer", nullcontext))
        yield
