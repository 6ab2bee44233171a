"""The stopping rule over a real ledger, against a model that follows the manual's rules."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from report.entered import record_of

from twoarm.trial.events import Launch, Recorded, Skip, Voided
from twoarm.trial.ledger import Journal, Ledger
from twoarm.trial.order import seeded_order
from twoarm.trial.plan import Plan
from twoarm.trial.stopping import Progress

CAP = 10


@cache
def order_of(tasks):
    return seeded_order({"all": [f"t{number}" for number in range(tasks)]}, 1, 1, ("a", "b"))


def progress_of(order, ceiling):
    return Progress(Plan("main", 1, ("a", "b"), order, {job.task: CAP for job in order}, ceiling, {}))


def ran(costs, ceiling, at_once, random):
    order = order_of(len(costs) // 2)
    progress, launched = progress_of(order, ceiling), []
    while not progress.finished:
        while len(progress.in_flight) < at_once and progress.has_room() and (job := progress.next_job()):
            progress.apply(Launch(job.id, 1, CAP))
            launched.append(job)
        ending = random.choice(sorted(progress.in_flight))
        cost = costs[progress.position[ending]]
        progress.apply(Recorded(ending, 1, "", cost, cost))
    return launched, progress


@settings(max_examples=300)
@given(st.lists(st.integers(0, CAP), min_size=2, max_size=30), st.integers(1, 150), st.integers(1, 12), st.randoms())
def test_the_same_jobs_run_at_any_concurrency(costs, ceiling, at_once, random):
    order = order_of(len(costs) // 2)
    launched, progress = ran(costs, ceiling, at_once, random)
    assert launched == [job for index, job in enumerate(order) if sum(costs[:index]) < ceiling]
    assert progress.charged < ceiling + CAP
    assert progress.status == ("complete" if launched == order else "stopped_at_ceiling")


class Trial(RuleBasedStateMachine):
    order = order_of(3)

    @initialize(ceiling=st.integers(1, 90))
    def begin(self, ceiling):
        self.folder, self.ceiling = Path(tempfile.mkdtemp()), ceiling
        self.charged, self.flying, self.scored, self.void, self.skipped = 0, {}, set(), set(), set()
        self.ledger = self.reopened()

    def teardown(self):
        if hasattr(self, "folder"):
            shutil.rmtree(self.folder)

    def reopened(self):
        journal = Journal.read(self.folder / "journal.jsonl", "journal.jsonl", "anchor")
        progress = progress_of(self.order, self.ceiling)
        for entry in journal.entries:
            assert progress.breach(entry) is None
            progress.apply(entry)
        assert journal.damage is None
        return Ledger(self.folder, journal, progress)

    @property
    def waiting(self):
        done = self.scored | set(self.flying)
        return [job for job in self.order if job.id not in done and job.block not in self.skipped]

    @property
    def over(self):
        return not self.flying and (not self.waiting or self.charged >= self.ceiling)

    @rule()
    def launch(self):
        progress = self.ledger.progress
        job = progress.next_job() if progress.has_room() else None
        allowed = self.waiting and self.charged + CAP * len(self.flying) < self.ceiling
        assert job == (self.waiting[0] if allowed else None)
        if job:
            self.flying[job.id] = self.ledger.launch(job)
            self.void.discard(job.id)

    @precondition(lambda self: self.flying)
    @rule(draws=st.data(), cost=st.integers(0, CAP + 5), void=st.booleans())
    def end(self, draws, cost, void):
        job_id = draws.draw(st.sampled_from(sorted(self.flying)))
        launch = self.flying.pop(job_id)
        self.charged += cost
        if void:
            self.ledger.enter(Voided(job_id, launch.attempt, "agent_void", "", True, cost, cost))
            self.void.add(job_id)
        else:
            self.ledger.record(record_of(self.ledger.progress.job(job_id), True, cost, cost))
            assert job_id not in self.scored
            self.scored.add(job_id)

    @rule(job=st.sampled_from(order))
    def skip(self, job):
        allowed = job.id in self.void and job.block not in self.skipped and not self.over
        assert (self.ledger.progress.why_not_skip(job.id) is None) == allowed
        if allowed:
            self.ledger.enter(Skip(job.id, "why"))
            self.skipped.add(job.block)

    @rule(last_report=st.integers(0, CAP + 5), torn=st.booleans())
    def crash_and_restart(self, last_report, torn):
        with (self.folder / "journal.jsonl").open("a") as journal:
            journal.write('{"schema": "twoa' * torn)
        self.ledger = self.reopened()
        self.ledger.recover()
        assert set(self.ledger.progress.in_flight) == set(self.flying)
        for job_id in self.flying:
            self.ledger.lose(job_id, "runner_died", "", last_report)
            self.charged += max(last_report, CAP)
            self.void.add(job_id)
        self.flying = {}

    @invariant()
    def the_ledger_agrees_with_the_model_in_memory_and_on_disk(self):
        for progress in (self.ledger.progress, self.reopened().progress):
            assert (progress.charged, set(progress.recorded)) == (self.charged, self.scored)
            assert progress.finished == self.over
            assert (progress.status == "stopped_at_ceiling") == (self.over and bool(self.waiting))


TestTrial = Trial.TestCase
TestTrial.settings = settings(max_examples=60, stateful_step_count=40)
