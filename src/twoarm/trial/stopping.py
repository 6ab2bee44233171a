"""The stopping rule, as a pure function of the journal's events. The runner obeys it and `verify` replays it."""

from collections import Counter
from collections.abc import Mapping, Set
from typing import Literal, NamedTuple

from twoarm.core.money import dollars, to_usd
from twoarm.trial.events import (
    CAP_NOT_HELD,
    TASK_BROKEN,
    Amend,
    Event,
    Halted,
    Judged,
    JudgeLaunch,
    Launch,
    Look,
    OfJob,
    Pause,
    Recorded,
    Skip,
    Tried,
    Try,
    Voided,
)
from twoarm.trial.order import Block, Job, job_id
from twoarm.trial.plan import Plan, RegisteredPlan

Status = Literal["not_sealed", "not_started", "running", "complete", "stopped_at_ceiling", "stopped_at_look"]
Dropped = Literal["skipped", "withdrawn", "look"]
Breach = tuple[str, str]


class Judgeable(NamedTuple):
    job: str
    outcome: str


class Judging:
    """The judges' tries that are owed and made. `caps` has each outcome's cap for one try, or 0."""

    def __init__(self, caps: Mapping[str, int]) -> None:
        self.caps = caps
        self.charged = 0
        self.values: dict[str, dict[str, float | None]] = {}
        self.in_flight: dict[Judgeable, JudgeLaunch] = {}
        self.tries: Counter[Judgeable] = Counter()
        # For each judge that has not yet given a number, how many of its tries have finished.
        self.silent_since_start = dict.fromkeys(caps, 0)
        # Those not in flight, earliest first, and whether the last try was void.
        self.owed: dict[Judgeable, bool] = {}

    def owe(self, job: str) -> None:
        for outcome in self.caps:
            self.values.setdefault(job, {})[outcome] = None
            self.owed[Judgeable(job, outcome)] = False

    def keep_to(self, jobs: Set[str]) -> None:
        """A pilot's records can be deleted, and its tasks removed."""
        self.owed = {
            which: void for which, void in self.owed.items() if which.job in jobs and which.outcome in self.caps
        }

    def apply(self, event: JudgeLaunch | Judged) -> None:
        which = Judgeable(event.job, event.outcome)
        if isinstance(event, JudgeLaunch):
            self.owed.pop(which, None)
            self.tries[which] += 1
            self.in_flight[which] = event
            return
        self.in_flight.pop(which, None)
        self.charged += event.charged_microusd
        if event.void:
            self.owed[which] = True
        else:
            self.values.setdefault(event.job, {})[event.outcome] = event.value
            if event.value is not None:
                self.silent_since_start.pop(event.outcome, None)
            elif event.outcome in self.silent_since_start:
                self.silent_since_start[event.outcome] += 1

    def reserved(self, jobs_in_flight: int, uncapped: int) -> int:
        """A job's judges have their caps set aside from its launch. One with no cap could spend `uncapped`."""
        first_tries = (which for which, was_void in self.owed.items() if not was_void)
        outcomes = [*(which.outcome for which in (*self.in_flight, *first_tries)), *[*self.caps] * jobs_in_flight]
        return sum(self.caps.get(outcome) or uncapped for outcome in outcomes)

    def due(self, has_room: bool) -> Judgeable | None:
        """A first try was reserved with its job, so only a retry needs room under the ceiling."""
        return next((which for which, was_void in self.owed.items() if has_room or not was_void), None)

    def launch(self, which: Judgeable) -> JudgeLaunch:
        return JudgeLaunch(which.job, which.outcome, self.tries[which] + 1, self.caps[which.outcome])

    def is_judging(self, job: str) -> bool:
        return any(which.job == job for which in self.in_flight)

    def stuck(self, job: str) -> list[Judgeable]:
        """The job's judges whose last try was void. `skip` gives them up, and their values stay unknown."""
        return [which for which, was_void in self.owed.items() if was_void and which.job == job]

    def give_up(self, job: str) -> None:
        for which in self.stuck(job):
            del self.owed[which]

    def breach(self, event: JudgeLaunch | Judged, has_room: bool) -> tuple[str, str] | None:
        which, name = Judgeable(event.job, event.outcome), f"the judge {event.outcome} of {event.job}"
        if isinstance(event, Judged):
            launched = which in self.in_flight and self.in_flight[which].attempt == event.attempt
            return None if launched else ("never_launched", f"{name} ends a try that was not in flight")
        if self.due(has_room) != which:
            return "out_of_order", f"{name} was launched when it was not due"
        if (event.attempt, event.cap_microusd) != (self.tries[which] + 1, self.caps[which.outcome]):
            return "bad_launch", f"{name} was launched with the wrong attempt number or cap"
        return None


class Progress:
    """How far a plan has come, and what may happen next. Money is in micro-dollars."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.order, self.ceiling = plan, plan.order, plan.ceiling
        self.position = {job.id: index for index, job in enumerate(plan.order)}
        self.charged = 0
        self.reported = self.metered = 0
        self.attempts: Counter[str] = Counter()
        self.in_flight: dict[str, Launch] = {}
        self.recorded: dict[str, str | None] = {}
        self.voids: list[Voided] = []
        self.last_void: dict[str, Voided] = {}
        self.skips: list[Skip] = []
        self.judge_skips: list[Skip] = []
        # Jobs that are not to be launched again, and why. One of them may have a record from before.
        self.dropped: dict[str, Dropped] = {}
        self.amendments: list[Amend] = []
        self.later_tries: tuple[Try, ...] = ()
        self.pausing = False
        self.halts: set[str] = set()
        self.dearest = 0
        self.judging = Judging(plan.judges)
        self.barriers = plan.barriers
        # The look that the trial is heading for, from 1, and the one at which each treatment has stopped.
        self.look = 1
        self.stopped_at: dict[str, int] = {}
        self._first_open = self._never_to_run = 0

    def job(self, name: str) -> Job:
        return self.order[self.position[name]]

    def apply(self, event: Event) -> None:
        if isinstance(event, Recorded | Voided | Judged):
            self.charged += event.charged_microusd
            self.reported += event.reported_microusd
            self.metered += event.metered_microusd
        if isinstance(event, Launch):
            self.attempts[event.job] += 1
            self.in_flight[event.job] = event
            self.last_void.pop(event.job, None)
        elif isinstance(event, Skip):
            if self.judging.stuck(event.job):
                self.judging.give_up(event.job)
                self.judge_skips.append(event)
            elif event.job in self.position:
                self.skips.append(event)
                self._drop(self.job(event.job), "skipped")
        elif isinstance(event, Look):
            self._stop_all_but(event.go_on)
        elif isinstance(event, Amend):
            self.amendments.append(event)
            self.ceiling = event.ceiling_microusd or self.ceiling
            for job in self._withdrawable(event.withdraw):
                self._drop(job, "withdrawn")
        elif isinstance(event, Tried):
            self.later_tries += event.tries
        elif isinstance(event, Pause):
            self.pausing = event.on
        elif isinstance(event, Halted):
            self.halts.add(event.code)
        elif isinstance(event, JudgeLaunch | Judged):
            self.judging.apply(event)
        else:
            del self.in_flight[event.job]
            self.dearest = max(self.dearest, event.charged_microusd)
            if isinstance(event, Recorded):
                self.recorded[event.job] = event.record
                self.judging.owe(event.job)
            else:
                self.voids.append(event)
                self.last_void[event.job] = event
                self._first_open = min(self._first_open, self.position.get(event.job, 0))

    def _stop_all_but(self, go_on: tuple[str, ...]) -> None:
        stopping = {arm: self.look for arm in self.going_on if arm not in go_on}
        for job in self.order[self.barriers[self.look - 1] :] if stopping else ():
            if job.variant in stopping:
                self._drop(job, "look")
        self.stopped_at |= stopping
        self.look += 1

    @property
    def going_on(self) -> list[str]:
        return [arm for arm in self.plan.treatments if arm not in self.stopped_at]

    @property
    def broken_blocks(self) -> set[Block]:
        """Those with a job whose last attempt found its task broken."""
        voids = (void for void in self.last_void.values() if void.cause == TASK_BROKEN and void.job in self.position)
        return {self.job(void.job).block for void in voids}

    @property
    def is_blinded(self) -> bool:
        return isinstance(self.plan, RegisteredPlan) and not self.finished

    @property
    def voids_by_job(self) -> list[Voided]:
        """The voids whose job and arm may be told. One that found its task broken shows that its job had failed."""
        return [void for void in self.voids if void.cause != TASK_BROKEN] if self.is_blinded else self.voids

    def _withdrawable(self, task: str | None) -> list[Job]:
        """The jobs still to run in those blocks of a task that never began, or that wait for it to be mended."""
        blocks, broken = (block for block in self.plan.blocks if block[0].task == task), self.broken_blocks
        chosen = (each for each in blocks if each[0].block in broken or not any(self.attempts[job.id] for job in each))
        jobs = (job for block in (chosen if task else ()) for job in block)
        return [job for job in jobs if job.id not in self.dropped and job.id not in self.recorded]

    @property
    def done_with(self) -> set[str]:
        """The withdrawn tasks of which nothing is left to run or to judge."""
        withdrawn = {each.withdraw for each in self.amendments if each.withdraw}
        needed = {job.task for job in self.order if job.task in withdrawn and self.is_open(job)}
        return withdrawn - needed - {self.job(which.job).task for which in self.judging.owed}

    def _drop(self, job: Job, why: Dropped) -> None:
        """No job runs without one to compare it with."""
        control, *treatments = (job_id(job.task, arm, job.repetition) for arm in self.plan.arms)
        alone = job.id != control and any(name != job.id and name not in self.dropped for name in treatments)
        for name in [job.id] if alone else [control, *treatments]:
            self._never_to_run += name not in self.dropped and name not in self.recorded
            self.dropped.setdefault(name, why)

    def is_open(self, job: Job) -> bool:
        return job.id not in self.recorded and job.id not in self.in_flight and job.id not in self.dropped

    def next_job(self) -> Job | None:
        """The earliest job that still needs an attempt, so a retry comes before anything new. None at a look."""
        while self._first_open < self.barriers[self.look - 1]:
            if self.is_open(job := self.order[self._first_open]):
                return job
            self._first_open += 1
        return None

    @property
    def look_is_due(self) -> bool:
        """Whether all before the next look has ended, so that the same jobs run at any concurrency."""
        return self.look < len(self.barriers) and not self.in_flight and not self.next_job() and bool(self.going_on)

    @property
    def settled(self) -> int:
        """How many jobs need no further attempt."""
        return min(len(self.order), len(self.recorded) + self._never_to_run)

    @property
    def at_ceiling(self) -> bool:
        return self.ceiling is not None and self.charged >= self.ceiling

    @property
    def paused(self) -> bool:
        """At the ceiling and still blinded, until `amend` raises the ceiling or `run --finish` ends the trial."""
        return self.pausing and self.at_ceiling and not self.finished

    def has_room(self) -> bool:
        """Whether the ceiling would still allow a launch if every job in flight spent its whole cap."""
        if self.ceiling is None:
            return True
        # A job with no cap could spend anything.
        least = self.dearest if CAP_NOT_HELD in self.halts else 0
        reserved = sum(max(launch.cap_microusd or self.ceiling, least) for launch in self.in_flight.values())
        return self.charged + reserved + self.judging.reserved(len(self.in_flight), self.ceiling) < self.ceiling

    @property
    def judge_due(self) -> Judgeable | None:
        return self.judging.due(self.has_room()) if self.judging.owed else None

    @property
    def status(self) -> Status:
        if self.in_flight or self.look_is_due or self.judging.in_flight or self.judge_due:
            return "running"
        if self.next_job() is None and not self.judging.owed:
            return "complete" if self.going_on else "stopped_at_look"
        if self.at_ceiling and not self.pausing:
            return "stopped_at_ceiling"
        return "running" if self.attempts or self.recorded else "not_started"

    @property
    def finished(self) -> bool:
        return self.status not in ("not_started", "running")

    def why_not_skip(self, name: str) -> str | None:
        if name not in self.last_void and not self.judging.stuck(name):
            return "its last attempt was not void, and only such a job's pair may be given up"
        if name in self.dropped and name in self.last_void:
            return "its pair is already skipped"
        return "the stopping rule is met, so the result stands as it is" if self.finished else None

    def breach(self, event: Event) -> Breach | None:
        """The code and cause, if the rule does not allow this event next."""
        if isinstance(event, Look):
            in_turn = self.look_is_due and event.look == self.look and set(event.go_on) <= set(self.going_on)
            return None if in_turn else ("bad_look", f"Look {event.look} was taken out of its turn")
        if isinstance(event, Amend):
            return self._amend_breach(event)
        if isinstance(event, Tried | Halted):
            return None
        if isinstance(event, Pause):
            return ("bad_pause", "The trial had ended, and was set to pause") if self.finished else None
        if isinstance(event, JudgeLaunch | Judged):
            return self.judging.breach(event, self.has_room())
        return self._job_breach(event)

    @property
    def may_be_amended(self) -> bool:
        return not (self.finished or self.stopped_at)

    def _amend_breach(self, event: Amend) -> Breach | None:
        # A broken task or a missing price is no matter of choice, and the other treatments could not go on without it.
        is_forced = event.prices or any(task == event.withdraw for task, _ in self.broken_blocks)
        if not self.may_be_amended and (self.finished or not is_forced):
            cause = "has ended" if self.finished else "has decided on a treatment"
            return "unblinded", f"The trial {cause}, so it cannot be amended"
        if (event.ceiling_microusd is not None) + (event.withdraw is not None) + len(event.prices) != 1:
            return "invalid_amendment", "An amendment raises the ceiling, withdraws a task, or gives one price"
        if event.ceiling_microusd is not None and event.ceiling_microusd <= (self.ceiling or 0):
            return "invalid_ceiling", f"The ceiling may only rise, and it is {dollars(to_usd(self.ceiling or 0))}"
        if event.ceiling_microusd is not None and event.ceiling_microusd <= self.charged:
            return (
                "invalid_ceiling",
                f"{dollars(to_usd(self.charged))} is charged already, so the ceiling must be higher",
            )
        if event.withdraw is not None and not self._withdrawable(event.withdraw):
            return "cannot_withdraw", f"The task {event.withdraw} has no pair left that has not begun"
        return None

    def _job_breach(self, event: OfJob) -> Breach | None:
        name = event.job
        if name not in self.position:
            return "unplanned_job", f"{name} is not in the sealed order"
        if isinstance(event, Skip):
            why = self.why_not_skip(name)
            return ("bad_skip", f"{name} was skipped, but {why}") if why else None
        if not isinstance(event, Launch):
            launched = name in self.in_flight and self.in_flight[name].attempt == event.attempt
            return None if launched else ("never_launched", f"{name} ends an attempt that was not in flight")
        if (due := self.next_job()) is None or due.id != name:
            return "out_of_order", f"{name} was launched when {due.id if due else 'no job'} was due"
        if (event.attempt, event.cap_microusd) != (self.attempts[name] + 1, self.plan.caps[due.task]):
            return "bad_launch", f"{name} was launched with the wrong attempt number or cap"
        return None if self.has_room() else ("past_ceiling", f"{name} was launched past the ceiling")
