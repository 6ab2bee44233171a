"""Enters all but the last few jobs of a sealed study in its ledger, through twoarm's own code, without running them.

One job really runs. The others repeat its record, with outcomes and costs drawn as a real trial's might fall.
"""

import os
import random
import sys
from pathlib import Path

from msgspec.structs import replace
from synthetic import SUITE

from twoarm.runner.prepared import prepared_run
from twoarm.runner.recording import Provenance
from twoarm.study.load import Study
from twoarm.study.resolved import resolved_suite
from twoarm.trial.sealed import open_trial


def drawn(real, job):
    of_task, of_job = random.Random(job.task), random.Random(job.id)
    passed = of_job.random() < of_task.betavariate(0.6, 0.6) + 0.02 * (job.variant == "guided")
    size = of_task.lognormvariate(0, 0.5)
    cost, milliseconds, tokens = (round(usual * size * of_job.uniform(0.5, 1.5)) for usual in (300_000, 2e5, 4e5))
    session, outcome = real.sessions[0], real.outcome
    used = replace(session.models[0], input_tokens=tokens)
    session = replace(session, reported_cost_microusd=cost, duration_ms=milliseconds, models=(used,))
    outcome = replace(outcome, completed=passed, checks=(replace(outcome.checks[0], passed=passed),))
    return replace(real, sessions=(session,), outcome=outcome), cost


def fill(study, left):
    suite = resolved_suite(Study(study), SUITE)
    ledger = open_trial(suite.location, SUITE, 1).ledger
    order = ledger.progress.order
    with prepared_run(suite) as run:
        real = run.pool.attempt(run.specs.job(order[0]), f"{run.pool.scratch}/logs")
        provenance = Provenance(run, {arm.id: None for arm in suite.arms})
    for job in order[:-left]:
        ledger.record(provenance.record(job, ledger.launch(job), *drawn(real.results, job)))


if __name__ == "__main__":
    # None of this is timed, and nothing is lost if it does not reach the disk.
    os.fsync = lambda descriptor: None
    fill(Path(sys.argv[1]), int(sys.argv[2]))
