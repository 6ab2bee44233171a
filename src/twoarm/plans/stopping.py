"""The stopping rule, as a pure function of the journal's entries. The runner obeys it and `verify` replays it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from twoarm.findings import Json
from twoarm.plans.order import Job, Pair

FINISHED = ("complete", "stopped_at_ceiling")


class Progress:
    """Money is in micro-dollars. `caps` has each task's cap for a whole job."""

    def __init__(self, order: Sequence[Job], caps: Mapping[str, int], ceiling: int | None) -> None:
        self.order = order
        self.caps = caps
        self.ceiling = ceiling
        self.position = {job.id: index for index, job in enumerate(order)}
        self.charged = 0
        self.reported = 0
        self.attempts: Counter[str] = Counter()
        self.in_flight: dict[str, Json] = {}
        self.recorded: dict[str, str | None] = {}
        self.voids: list[Json] = []
        self.last_void: dict[str, Json] = {}
        self.skipped: dict[Pair, Json] = {}
        self._first_open = 0

    def job(self, job_id: str) -> Job:
        return self.order[self.position[job_id]]

    def apply(self, entry: Json) -> None:
        job_id, event = entry["job"], entry["event"]
        if event == "launch":
            self.attempts[job_id] += 1
            self.in_flight[job_id] = entry
            self.last_void.pop(job_id, None)
        elif event == "skip":
            if job_id in self.position:
                self.skipped[self.job(job_id).pair] = entry
        else:
            del self.in_flight[job_id]
            self.charged += entry["charged_microusd"]
            self.reported += entry["reported_microusd"]
            if event == "record":
                self.recorded[job_id] = entry["record"]
            else:
                self.voids.append(entry)
                self.last_void[job_id] = entry
                self._first_open = min(self._first_open, self.position.get(job_id, 0))

    def is_open(self, job: Job) -> bool:
        return job.id not in self.recorded and job.id not in self.in_flight and job.pair not in self.skipped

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
        positions = (self.position[entry["job"]] for entry in self.skipped.values())
        given_up = (job for at in positions for job in self.order[at - at % 2 : at - at % 2 + 2])
        return min(len(self.order), len(self.recorded) + sum(job.id not in self.recorded for job in given_up))

    @property
    def at_ceiling(self) -> bool:
        return self.ceiling is not None and self.charged >= self.ceiling

    def has_room(self) -> bool:
        """Whether the ceiling would still allow a launch if every job in flight spent its whole cap."""
        if self.ceiling is None:
            return True
        # A job with no cap could spend anything.
        reserved: int = sum(launch["cap_microusd"] or self.ceiling for launch in self.in_flight.values())
        return self.charged + reserved < self.ceiling

    @property
    def status(self) -> str:
        if self.in_flight:
            return "running"
        if self.next_job() is None:
            return "complete"
        if self.at_ceiling:
            return "stopped_at_ceiling"
        return "running" if self.attempts or self.recorded else "not_started"

    @property
    def finished(self) -> bool:
        return self.status in FINISHED

    def why_not_skip(self, job_id: str) -> str | None:
        if job_id not in self.last_void:
            return "its last attempt was not void, and only such a job's pair may be given up"
        if self.job(job_id).pair in self.skipped:
            return "its pair is already skipped"
        return "the stopping rule is met, so the result stands as it is" if self.finished else None

    def breach(self, entry: Json) -> tuple[str, str] | None:
        """The code and cause, if the rule does not allow this entry next."""
        job_id, event = entry["job"], entry["event"]
        if job_id not in self.position:
            return "unplanned_job", f"{job_id} is not in the sealed order"
        if event == "skip":
            why = self.why_not_skip(job_id)
            return ("bad_skip", f"{job_id} was skipped, but {why}") if why else None
        if event != "launch":
            launched = self.in_flight.get(job_id, {}).get("attempt") == entry["attempt"]
            return None if launched else ("never_launched", f"{job_id} ends an attempt that was not in flight")
        if (due := self.next_job()) is None or due.id != job_id:
            return "out_of_order", f"{job_id} was launched when {due.id if due else 'no job'} was due"
        if (entry["attempt"], entry["cap_microusd"]) != (self.attempts[job_id] + 1, self.caps[due.task]):
            return "bad_launch", f"{job_id} was launched with the wrong attempt number or cap"
        return None if self.has_room() else ("past_ceiling", f"{job_id} was launched past the ceiling")
