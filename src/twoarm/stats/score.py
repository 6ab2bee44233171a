"""The score test of acceptance, about tasks like these or about these alone (docs/method.md)."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from twoarm.stats.compare import Estimate, Task, paired_tasks
from twoarm.stats.intervals import Interval, least_share, p_of, z_of

# A task's accepted jobs and all its jobs in the control, then the same in the treatment.
_Counts = tuple[int, int, int, int]


_Squares = TypeVar("_Squares")


def continuity(squares: _Squares, tasks: float) -> _Squares:
    """What Z must pass z by, about similar tasks. `squares` is Σd², or an array with one for each simulated trial."""
    return squares**0.5 / tasks  # type: ignore[operator, no-any-return]


@dataclass(frozen=True)
class ScoreEvidence(ABC):
    """What a scope's statistic needs to know of the tasks. `mean` is that of their differences."""

    tasks: int
    mean: float

    @abstractmethod
    def against_zero(self) -> float:
        """The size of Z(0)."""

    @abstractmethod
    def reach(self, side: int, z: float, copies: float) -> float:
        """How far the interval goes from the mean: down for a `side` of -1, and up for 1."""

    def correction(self, copies: float = 1) -> float:
        return 0.0

    @property
    def p_value(self) -> float:
        return p_of(max(self.against_zero() - self.correction(), 0))

    def reaches(self, alpha: float, copies: float = 1) -> tuple[float, float]:
        """Down and up. `copies` supposes that many copies of each task."""
        z = z_of(alpha) + self.correction(copies)
        return self.reach(-1, z, copies), self.reach(1, z, copies)

    def interval(self, alpha: float, copies: float = 1) -> Interval:
        down, up = self.reaches(alpha, copies)
        return max(self.mean - down, -1.0), min(self.mean + up, 1.0)


@dataclass(frozen=True)
class SimilarTasks(ScoreEvidence):
    """Tango's test, widened to repetitions. `differences` holds each value with its number of tasks."""

    differences: Sequence[tuple[float, float]]
    corrected: bool = True

    def correction(self, copies: float = 1) -> float:
        squares = math.fsum(count * value**2 for value, count in self.differences)
        return continuity(copies * squares, copies * self.tasks) if self.corrected else 0.0

    def against_zero(self) -> float:
        signed = [(value if self.mean > 0 else -value, count) for value, count in self.differences]
        tilt = least_share(lambda tilt: math.fsum(count * x / (1 + tilt * x) for x, count in signed) <= 0)
        return math.sqrt(self.tasks * abs(self.mean) * tilt)

    def reach(self, side: int, z: float, copies: float) -> float:
        """One root in place of two nested ones.

        At the interval's end, the likeliest weights of the tasks are proportional to 1 / (1 + e / span), where e is how
        far a task lies from the mean, away from that end. Z² is then Σ e² / (span (span + e)), and the end lies
        span z² / (T + z²) from the mean. The span is never less than the way up to a difference of ±1.
        """
        room = 1 - side * self.mean
        if room == 0:
            return 0.0
        away = [(side * (self.mean - value) / room, copies * count) for value, count in self.differences]
        share = least_share(lambda u: math.fsum(count * (u * e) ** 2 / (1 + u * e) for e, count in away) >= z * z)
        return room / share * z * z / (copies * self.tasks + z * z)


@dataclass(frozen=True)
class TheseTasks(ScoreEvidence):
    """The test about these tasks alone. `noise` sums their run-to-run variances; `repetitions` is the least of any."""

    noise: float
    repetitions: int

    def against_zero(self) -> float:
        return abs(self.mean) / self.reach(1, z=1, copies=1)

    def reach(self, side: int, z: float, copies: float) -> float:
        return z * math.sqrt(copies * self.noise + 2 / self.repetitions**2) / (copies * self.tasks)


def score_estimate(tasks: Sequence[Task], about: str, alpha: float, corrected: bool = True) -> Estimate:
    tally = _tally(tasks)
    if not tally:
        return Estimate(tasks=0, left_out=len(tasks))
    evidence = _evidence(tally, about, corrected)
    return Estimate(
        tasks=evidence.tasks,
        left_out=len(tasks) - evidence.tasks,
        control=float(_mean_rate(tally, 0)),
        treatment=float(_mean_rate(tally, 2)),
        difference=evidence.mean,
        interval=evidence.interval(alpha),
        control_total=float(sum(counts[0] * count for counts, count in tally.items())),
        treatment_total=float(sum(counts[2] * count for counts, count in tally.items())),
        p_value=evidence.p_value,
        method="score",
    )


def evidence_of(tasks: Sequence[Task], about: str, corrected: bool) -> ScoreEvidence | None:
    tally = _tally(tasks)
    return _evidence(tally, about, corrected) if tally else None


def fewest_tasks(about: str, alpha: float, repetitions: int, corrected: bool) -> int:
    """The strongest result is that the treatment wins every pair."""
    z = z_of(alpha)
    if about == "similar_tasks":
        # Z(0) is then √T, and the correction 1 / √T.
        return math.floor((z + math.sqrt(z * z + 4)) ** 2 / 4 if corrected else z * z) + 1
    return math.floor((z * z + math.sqrt(z**4 + 8 * z * z)) / 2 if repetitions == 1 else z * 2**0.5 / repetitions) + 1


def _tally(tasks: Sequence[Task]) -> Counter[_Counts]:
    return Counter((int(sum(old)), len(old), int(sum(new)), len(new)) for old, new in paired_tasks(tasks))


def _mean_rate(tally: Counter[_Counts], at: int) -> Fraction:
    return Fraction(sum(Fraction(counts[at] * count, counts[at + 1]) for counts, count in tally.items()), tally.total())


def _evidence(tally: Counter[_Counts], about: str, corrected: bool) -> ScoreEvidence:
    tasks, mean = tally.total(), float(_mean_rate(tally, 2) - _mean_rate(tally, 0))
    if about == "these_tasks":
        noise = math.fsum(_noise(counts) * count for counts, count in tally.items())
        return TheseTasks(tasks, mean, noise, min(min(counts[1::2]) for counts in tally))
    differences: Counter[float] = Counter()
    for counts, count in tally.items():
        differences[_difference(counts)] += count
    return SimilarTasks(tasks, mean, list(differences.items()), corrected)


def _difference(counts: _Counts) -> float:
    control, control_jobs, treatment, treatment_jobs = counts
    return (treatment * control_jobs - control * treatment_jobs) / (control_jobs * treatment_jobs)


def _noise(counts: _Counts) -> float:
    """One run cannot tell noise from the task's own effect, so all of its difference counts as noise."""
    if min(counts[1::2]) == 1:
        return _difference(counts) ** 2
    return sum(passed * (jobs - passed) / (jobs * jobs * (jobs - 1)) for passed, jobs in (counts[:2], counts[2:]))
