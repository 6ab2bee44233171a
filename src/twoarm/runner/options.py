"""What one invocation of `run` may choose. None of it is sealed."""

from dataclasses import dataclass

from twoarm.findings import Finding, Refused
from twoarm.money import MOST_USD

MOST_AT_ONCE = 512
USUAL_WAIT_S = 6 * 3600


def check_jobs(jobs: int) -> None:
    if type(jobs) is not int or not 1 <= jobs <= MOST_AT_ONCE:
        raise Refused(Finding("invalid_jobs", f"--jobs is {jobs}. Give 1 to {MOST_AT_ONCE}."))


def check_ceiling(usd: float | None) -> None:
    if usd is not None and not 0.000001 <= usd <= MOST_USD:
        raise Refused(Finding("invalid_ceiling", f"--ceiling is {usd:g}. Give dollars, above zero."))


@dataclass(frozen=True)
class Options:
    jobs: int = 1
    ceiling_usd: float | None = None
    max_wait_s: float = USUAL_WAIT_S
    cluster: str | None = None
    pause_at_ceiling: bool = False
    finish: bool = False

    def __post_init__(self) -> None:
        check_jobs(self.jobs)
        if not self.max_wait_s >= 0:
            raise Refused(Finding("invalid_wait", f"--max-wait is {self.max_wait_s:g}. Give zero or more seconds."))
        check_ceiling(self.ceiling_usd)
        if self.finish and self.pause_at_ceiling:
            raise Refused(Finding("usage", "--finish ends a trial that --pause-at-ceiling would keep open. Give one."))

    def flags(self) -> list[str]:
        """For the command that resumes; without its --ceiling, that would spend past it."""
        given = {
            "--jobs": self.jobs != 1 and str(self.jobs),
            "--ceiling": self.ceiling_usd is not None and f"{self.ceiling_usd:.15g}",
            "--max-wait": self.max_wait_s != USUAL_WAIT_S and f"{self.max_wait_s:.15g}s",
            "--cluster": self.cluster,
        }
        words = [word for flag, value in given.items() if value for word in (flag, value)]
        return words + ["--pause-at-ceiling"] * self.pause_at_ceiling
