"""The stopping rule's part for judges: each recorded job is owed one finished try of each."""

from collections import Counter
from collections.abc import Mapping, Set
from typing import NamedTuple

from twoarm.plans.events import Judged, JudgeLaunch


class Judgeable(NamedTuple):
    job: str
    outcome: str


class Judging:
    """`caps` has each judged outcome's cap for one try, or 0. Money is in micro-dollars."""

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
