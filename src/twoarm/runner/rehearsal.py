"""A rehearsal: a few jobs that show whether the agent works, and what a job costs.

Nothing is graded, and the records lie apart from `runs/`, so it is neither a pilot nor an earlier try.
"""

import math
from dataclasses import dataclass, replace
from itertools import chain
from statistics import fmean

from twoarm.analysis.overview import spent_by
from twoarm.core.errors import Finding, Refused
from twoarm.core.money import dollars, to_micro, to_usd
from twoarm.harnesses.protocol import Ending
from twoarm.runner.faults import failed_at_once, last_words
from twoarm.runner.options import Listener, Options
from twoarm.runner.preflight import before_spending
from twoarm.runner.prepared import prepared_run
from twoarm.runner.run import run
from twoarm.runner.scheduler import Halt
from twoarm.study.load import Loaded, Study
from twoarm.study.methodology import Gate
from twoarm.study.resolved import ResolvedSuite, resolve
from twoarm.study.suite import Suite
from twoarm.trial.ledger import Ledger, LocalFiles
from twoarm.trial.records import Record
from twoarm.trial.unsealed import is_current, open_unsealed, run_records

MAX_TASKS, SHARE_OF_BUDGET = 3, 0.1
_CAP = "max_budget_usd_per_session"


@dataclass(frozen=True)
class Measured:
    """A job's mean dollars in the control and in the treatment, and its mean seconds.

    Some jobs were `guessed` to cost the cap, if their cost is unknown or the rehearsal's lower cap stopped them.
    """

    job_usd: tuple[float, float]
    job_s: float
    guessed: bool


def charged_by_rehearsals(study: Study, suite_id: str) -> int:
    return sum(each.charged + each.in_flight for each in spent_by(study.location.for_rehearsals, suite_id))


class Rehearsal:
    """That of a suite whose design is still open. It goes on where it stopped, or starts afresh if the agent failed."""

    def __init__(self, study: Study, suite_id: str, tasks: list[str], budget_usd: float) -> None:
        self._study, self._loaded = study, study.suite(suite_id)
        spent = spent_by(study.location.for_rehearsals, suite_id)
        share, self._full_cap = to_micro(SHARE_OF_BUDGET * budget_usd), to_micro(self._loaded.written[_CAP])
        self._version = max((each.version for each in spent), default=1)
        last, left = self._resolved(tasks[:1]), share - sum(each.charged + each.in_flight for each in spent)
        # Jobs that a lower cap stopped say little, once the budget allows twice as much.
        stopped = [each.reported_microusd for each in chain(*self._records(last).values()) if _hit_cap(each)]
        self._version += bool(self._failure(last)) or any(2 * cost <= self._cap_within(left) for cost in stopped)
        begun = [name.partition("--")[0] for name in self._ledger(self._resolved(tasks[:1])).progress.attempts]
        self.tasks = [name for name in dict.fromkeys([*begun, *tasks]) if name in study.task_ids][:MAX_TASKS]
        self.most = share - sum(each.charged for each in spent if each.version != self._version)
        self._cap = self._cap_within(self.most)
        if self._cap <= 0:
            raise self._used_up()

    def _cap_within(self, amount: int) -> int:
        """Low enough that each arm gets a job."""
        return min(self._full_cap, amount // 3)

    def _used_up(self) -> Refused:
        spent = charged_by_rehearsals(self._study, self._loaded.written["id"])
        budget = math.ceil(to_usd(spent + 3 * min(self._full_cap, max(spent // 2, 1))) / SHARE_OF_BUDGET)
        message = (
            f"Rehearsing has had its tenth of the budget, {dollars(to_usd(spent))}, and has not yet seen the agent "
            f"work. --budget {budget} would let it go on."
        )
        return Refused(Finding("undecidable", message))

    def _resolved(self, tasks: list[str], cap: int | None = None) -> ResolvedSuite:
        """The suite without its registration, with no gate that runs a command."""
        written = {key: value for key, value in self._loaded.written.items() if key != "registration"}
        written |= {"tasks": tasks, "version": self._version}
        written |= {_CAP: to_usd(cap)} if cap else {}
        resolved = resolve(self._study, Loaded(self._loaded.file, Suite.model_validate(written), (), written))
        location = resolved.location.for_rehearsals
        return replace(
            resolved, location=location, gates=(Gate.model_construct(id="sessions_completed"),), custom_outcomes=()
        )

    def _ledger(self, resolved: ResolvedSuite, ceiling: int | None = None) -> Ledger:
        return open_unsealed(resolved, run_records(resolved), ceiling)

    @property
    def _ceiling(self) -> int:
        """The last job to start below this still ends within the rehearsal's share."""
        return self.most - self._cap

    @property
    def is_done(self) -> bool:
        return self._ledger(self._resolved(self.tasks, self._cap), self._ceiling).progress.finished

    def check(self, listener: Listener) -> None:
        """Refuse whatever would stop the rehearsal or the trial, and can be known for nothing."""
        resolved = replace(self._resolved(self.tasks), location=self._study.location)
        with prepared_run(replace(resolved, gates=(Gate.model_construct(id="acceptance_tests"),))) as prepared:
            before_spending(prepared, listener)

    def run(self, jobs: int, listener: Listener) -> Halt | None:
        resolved = self._resolved(self.tasks, self._cap)
        # A crash charges each job in flight its cap, and must leave room to go on.
        at_once = max(1, min(jobs, self.most // self._cap - 3))
        halt = run(resolved, Options(at_once, to_usd(self._ceiling)), listener, None)
        if halt and halt.job:
            logs = LocalFiles(resolved.location, resolved.suite.id, self._version).attempt_folder(halt.job, 1)
            return Halt(halt.code, f"{halt.message}\nIts output is in {logs}")
        return self._failure(resolved) or halt

    def _records(self, resolved: ResolvedSuite) -> dict[str, list[Record]]:
        records = [each for each in run_records(resolved).values() if is_current(each, resolved)]
        return {arm.id: [each for each in records if each.variant == arm.id] for arm in resolved.arms}

    def _failure(self, resolved: ResolvedSuite) -> Halt | None:
        for arm, records in self._records(resolved).items():
            if records and all(map(failed_at_once, records)):
                output = last_words(LocalFiles(resolved.location, resolved.suite.id, self._version), records[-1])
                message = f"The agent does not work: each job of {arm} ended in an error, with no file changed."
                return Halt("agent_fails", f"{message} The last:{output}")
        return None

    def measured(self) -> Measured:
        """Arms with one model share an estimate: their difference is an outcome, and so few jobs say little of it."""
        resolved = self._resolved(self.tasks)
        control, treatment = self._records(resolved).values()
        every, one_model = [*control, *treatment], resolved.arms[0].model == resolved.arms[1].model
        if not every:
            raise self._used_up()
        costs = [self._mean_usd(every if one_model else records) for records in (control, treatment)]
        seconds = [(each.values["wall_time"] or 0) + (each.prepare_ms or 0) / 1000 for each in every]
        return Measured((costs[0], costs[1]), fmean(seconds), any(map(self._is_guessed, every)))

    def _is_guessed(self, record: Record) -> bool:
        return record.cost_microusd is None or (_hit_cap(record) and record.reported_microusd < self._full_cap)

    def _mean_usd(self, records: list[Record]) -> float:
        costs = [self._full_cap if self._is_guessed(each) else each.reported_microusd for each in records]
        return to_usd(round(fmean(costs or [self._full_cap])))


def _hit_cap(record: Record) -> bool:
    return any(session.ended == Ending.CAP for session in record.sessions)
