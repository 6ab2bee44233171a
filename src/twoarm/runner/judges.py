"""Between the scheduler and the judges: what one is asked, and how its try is entered."""

import hashlib
import os
from pathlib import Path

from twoarm.harnesses.agent_files import read_small
from twoarm.job.attempt import Attempt
from twoarm.job.blind_judge import JUDGED_DIFF
from twoarm.job.spec import JobSpec, Void
from twoarm.job.spending import last_report
from twoarm.ledger.ledger import Ledger
from twoarm.ledger.local import LocalFiles
from twoarm.money import charge
from twoarm.plans.events import Judged, JudgeLaunch
from twoarm.runner.broken_arm import FIRST_JOBS
from twoarm.runner.executor import Executor
from twoarm.runner.specs import Specs


class Judges:
    def __init__(self, ledger: Ledger, local: LocalFiles) -> None:
        self._ledger, self._local = ledger, local

    def _logs(self, launch: JudgeLaunch) -> str:
        return f"{os.path.dirname(self._local.attempt_folder(launch.job, 1))}/judge-{launch.outcome}-{launch.attempt}"

    def shown_logs(self, launch: JudgeLaunch) -> str:
        return self._local.location.name_of(Path(self._logs(launch)))

    def attempt(self, launch: JudgeLaunch, specs: Specs, executor: Executor) -> Attempt:
        """Blocks. With no diff to show, as in a clone, the try ends at once, with no value and no cost."""
        spec = self._spec(launch, specs)
        return executor.attempt(spec, self._logs(launch)) if spec else Attempt()

    def _spec(self, launch: JudgeLaunch, specs: Specs) -> JobSpec | None:
        if (record := self._ledger.read(launch.job)) is None:
            return None
        diff = read_small(f"{self._local.attempt_folder(launch.job, record.attempt or 0)}/{JUDGED_DIFF}", 1 << 30)
        if diff is None or hashlib.sha256(diff).hexdigest() != record.outcome.judged_diff_sha256:
            return None
        return specs.judge(self._ledger.progress.job(launch.job), launch.outcome, diff)

    def enter(self, launch: JudgeLaunch, attempt: Attempt) -> None:
        value = attempt.results.outcome.values[launch.outcome] if attempt.results else None
        message = "" if value is not None else "it gave no number" if attempt.results else "its job's diff is not here"
        cause, message = (attempt.void.cause, attempt.void.message) if attempt.void else (None, message)
        cost = attempt.reported, attempt.charged
        self._ledger.enter(Judged(launch.job, launch.outcome, launch.attempt, *cost, value, cause, message))

    def why_broken(self, launch: JudgeLaunch) -> str | None:
        """At most once for each judge: when this try was the last of its first few, and none gave a number."""
        if self._ledger.progress.judging.silent_since_start.get(launch.outcome) != FIRST_JOBS:
            return None
        return (
            f"The judge {launch.outcome} gave no number for its first {FIRST_JOBS} jobs, so it may be set up wrongly. "
            f"Its last output is in {self.shown_logs(launch)}.\n"
            "If that is as it should be, the next run goes on."
        )

    def lost(self, launch: JudgeLaunch, void: Void) -> Attempt:
        """Nobody saw the try end."""
        spent = last_report(self._logs(launch))
        return Attempt(True, spent, charge(None, spent, launch.cap_microusd), void)

    def settle_crash(self) -> list[str]:
        """Returns what to tell the user."""
        launches = list(self._ledger.progress.judging.in_flight.values())
        for launch in launches:
            self.enter(launch, self.lost(launch, Void("runner_died", "the runner died")))
        return [
            f"An earlier run died during the judge {each.outcome} of {each.job}. It is charged at least its cap."
            for each in launches
        ]
