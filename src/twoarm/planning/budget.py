"""What a budget buys. Every design here can be paid for even if it runs to its end."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from twoarm.findings import Finding, Refused, counted
from twoarm.money import dollars, to_micro
from twoarm.planning.answer import Sized
from twoarm.planning.sizing import Sizing
from twoarm.study.fields import MOST_JOBS, MOST_TASKS

_REPETITIONS = {"sign_flip": (1, 2, 3, 5, 10), "score": (1, 2, 3, 4, 5, 6, 10)}
# Designs whose chances of a right decision are this close are told apart by their expected cost.
_AS_GOOD = 0.02


@dataclass(frozen=True)
class Budget:
    sizing: Sizing
    usd: float
    least_repetitions: int

    def designs(self, most_tasks: int | None) -> list[Sized]:
        """The most tasks that it buys at each number of repetitions, best first, each with what it can detect."""
        if not (options := list(self._options(most_tasks))):
            raise Refused(self._too_little(most_tasks))
        designs = [self.sizing.with_power(design) for design in options]
        if self.sizing.terms.test == "score":
            return ranked(designs)
        return sorted(designs, key=lambda each: (-(each.power or 0), each.mde or math.inf, each.cost_usd))

    def with_more_tasks(self, best: Sized) -> Sized | None:
        """The best that it would buy from any number of tasks; or, if that is no gain, `best` with twice as many."""
        if self.sizing.terms.test != "score" or best.tasks is None or best.right > 1 - _AS_GOOD:
            return None
        fewest_repetitions = next(self._options(None))
        if (fewest_repetitions.tasks or 0) > best.tasks and fewest_repetitions.right > best.right + _AS_GOOD:
            return self.sizing.with_power(fewest_repetitions)
        if 2 * best.tasks > MOST_TASKS:
            return None
        return self.sizing.with_power(self.sizing.sized(2 * best.tasks, best.repetitions, best.looks))

    def _options(self, most_tasks: int | None) -> Iterator[Sized]:
        """A design for each number of repetitions that could give a verdict, the fewest first."""
        for repetitions in self._repetitions():
            if (tasks := self._tasks(repetitions, most_tasks)) and (
                design := self.sizing.with_best_looks(tasks, repetitions)
            ):
                yield design

    def _repetitions(self) -> list[int]:
        question, least = self.sizing.question, self.least_repetitions
        if question.repetitions:
            return [question.repetitions]
        usual = [max(repetitions, least) for repetitions in _REPETITIONS[self.sizing.terms.test]]
        looks = question.looks or 1
        return sorted({each if self.sizing.can_look(None, each, looks) else each + -each % looks for each in usual})

    def _tasks(self, repetitions: int, most_tasks: int | None) -> int:
        job_cost = to_micro(self.sizing.job_cost or 0)
        if not job_cost:
            cause = "The pilot reports no cost. Give" if self.sizing.question.pilot else "Give --from a pilot, or"
            raise Refused(Finding("missing_option", f"--budget needs the cost of one job. {cause} --job-cost USD."))
        blocks = min(to_micro(self.usd) // job_cost, MOST_JOBS) // (1 + self.sizing.terms.treatments)
        return min(blocks // repetitions, most_tasks or MOST_TASKS)

    def _too_little(self, most_tasks: int | None) -> Finding:
        sizing, repetitions, looks = self.sizing, self._repetitions()[0], self.sizing.question.looks or 1
        fewest = max(sizing.fewest_tasks(repetitions, looks), looks if repetitions == 1 else 1)
        allowed = self._tasks(repetitions, most_tasks)
        bound = "--tasks allows" if sizing.question.tasks else "the study has"
        bound = bound if allowed == most_tasks else "--budget allows"
        message = (
            f"A verdict at alpha {sizing.terms.alpha:g} needs {counted(fewest, 'task')} or more, and {bound} "
            f"{allowed}. {counted(fewest, 'task')} would cost {dollars(sizing.cost(fewest, repetitions) or 0)}."
        )
        return Finding("cannot_reject", message)


def ranked(designs: Sequence[Sized]) -> list[Sized]:
    """The likeliest to decide rightly comes first. Of those nearly as likely, it is the one with fewest jobs."""
    good = max(design.right for design in designs) - _AS_GOOD
    return sorted(designs, key=lambda design: (-min(design.right, good), design.jobs))
