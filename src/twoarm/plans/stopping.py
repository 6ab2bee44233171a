"""The stopping rule, as a pure function of the journal's events. The runner obeys it and `verify` replays it."""

from collections import Counter
from typing import Literal

from twoarm.plans.events import Event, Launch, Recorded, Skip, Voided
from twoarm.plans.order import Job, job_id
from twoarm.plans.plan import Plan

Status = Literal["not_sealed", "not_started", "running", "complete", "stopped_at_ceiling"]
Dropped = Literal["skipped"]
Breach = tuple[str, str]


class Progress:
    """Money is in micro-dollars."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.order, self.ceiling = plan, plan.order, plan.ceiling
        self.position = {job.id: index for index, job in enumerate(plan.order)}
        self.charged = 0
        self.reported = 0
        self.attempts: Counter[str] = Counter()
        self.in_flight: dict[str, Launch] = {}
        self.recorded: dict[str, str | None] = {}
        self.voids: list[Voided] = []
        self.last_void: dict[str, Voided] = {}
        self.skips: list[Skip] = []
        # Jobs that are not to be launched again, and why. One of them may have a record from before.
        self.dropped: dict[str, Dropped] = {}
        self._first_open = 0

    def job(self, name: str) -> Job:
        return self.order[self.position[name]]

    def apply(self, event: Event) -> None:
        if isinstance(event, Launch):
            self.attempts[event.job] += 1
            self.in_flight[event.job] = event
            self.last_void.pop(event.job, None)
        elif isinstance(event, Skip):
            if event.job in self.position:
                self.skips.append(event)
                self._drop(self.job(event.job), "skipped")
        else:
            del self.in_flight[event.job]
            self.charged += event.charged_microusd
            self.reported += event.reported_microusd
            if isinstance(event, Recorded):
                self.recorded[event.job] = event.record
            else:
                self.voids.append(event)
                self.last_void[event.job] = event
                self._first_open = min(self._first_open, self.position.get(event.job, 0))

    def _drop(self, job: Job, why: Dropped) -> None:
        """No job runs without one to compare it with."""
        control, *treatments = (job_id(job.task, arm, job.repetition) for arm in self.plan.arms)
        for name in treatments if job.id == control else [job.id]:
            self.dropped.setdefault(name, why)
        if all(name in self.dropped for name in treatments):
            self.dropped.setdefault(control, why)

    def is_open(self, job: Job) -> bool:
        return job.id not in self.recorded and job.id not in self.in_flight and job.id not in self.dropped

    def next_job(self) -> Job | None:
        """The earliest job that still needs an attempt, so a retry comes before anything new."""
        while self._first_open < len(self.order):
            if self.is_open(job := self.order[self._first_open]):
                return job
            self._first_open += 1
        return None

    @property
    def settled(self) -> int:
        """How many jobs need no further attempt."""
        return min(len(self.order), len(self.recorded) + len(self.dropped.keys() - self.recorded.keys()))

    @property
    def at_ceiling(self) -> bool:
        return self.ceiling is not None and self.charged >= self.ceiling

    def has_room(self) -> bool:
        """Whether the ceiling would still allow a launch if every job in flight spent its whole cap."""
        if self.ceiling is None:
            return True
        # A job with no cap could spend anything.
        reserved = sum(launch.cap_microusd or self.ceiling for launch in self.in_flight.values())
        return self.charged + reserved < self.ceiling

    @property
    def status(self) -> Status:
        if self.in_flight:
            return "running"
        if self.next_job() is None:
            return "complete"
        if self.at_ceiling:
            return "stopped_at_ceiling"
        return "running" if self.attempts or self.recorded else "not_started"

    @property
    def finished(self) -> bool:
        return self.status not in ("not_started", "running")

    def why_not_skip(self, name: str) -> str | None:
        if name not in self.last_void:
            return "its last attempt was not void, and only such a job's pair may be given up"
        if name in self.dropped:
            return "its pair is already skipped"
        return "the stopping rule is met, so the result stands as it is" if self.finished else None

    def breach(self, event: Event) -> Breach | None:
        """The code and cause, if the rule does not allow this event next."""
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
