"""Power, and the effect or the number of tasks that reaches a given power."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_HALF_EVEN, Context

from twoarm.stats.looks import Boundary, Size
from twoarm.stats.methods import Method
from twoarm.stats.models import CERTAIN_SHIFT, MAX_TASKS, AcceptanceModel, Model


def three_digits(value: float, *, up: bool = False) -> float:
    return float(Context(3, ROUND_CEILING if up else ROUND_HALF_EVEN).create_decimal(repr(value)))


def chance_text(chance: float) -> str:
    """Rounded down, so that a power just short of the wanted one does not seem to reach it."""
    if chance < 0.01:
        return "under 1%"
    return "over 99%" if chance > 0.99 else f"{int(chance * 100 + 1e-9)}%"


@dataclass(frozen=True)
class PowerCurve:
    """A design in all but its number of tasks."""

    method: Method
    model: Model
    repetitions: int
    boundary: Boundary

    def power(self, tasks: int, effect: float) -> float:
        return self.method.power(self.model, Size(tasks, self.repetitions), effect, self.boundary)

    def detectable_effect(self, tasks: int, wanted: float) -> float | None:
        """The smallest effect that has this power, rounded up to three digits; None if no effect has."""
        model = self.model

        def effect_at(size: float) -> float:
            return size * (1 - model.control_rate) if isinstance(model, AcceptanceModel) else model.effect(size)

        def reached(size: float) -> bool:
            return self.power(tasks, effect_at(size)) >= wanted

        high = 1.0 if isinstance(model, AcceptanceModel) else CERTAIN_SHIFT
        if not reached(high):
            return None
        low = high / 4
        while low > 1e-9 and reached(low):
            low, high = low / 4, low
        while high / low > 1.002:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if reached(middle) else (middle, high)
        # Simulated power is not perfectly smooth, so a slightly larger effect can fall short again.
        for step in range(10):
            effect = three_digits(effect_at(high) * (1 + step / 500), up=True)
            if model.allows(effect) and self.power(tasks, effect) >= wanted:
                return effect
        return effect_at(high)

    def tasks_needed(self, effect: float, wanted: float) -> int | None:
        """A number of tasks that has this power, where one fewer has not; None if `MAX_TASKS` are too few."""
        too_few, enough = 0, 32
        while self.power(enough, effect) < wanted:
            if enough == MAX_TASKS:
                return None
            too_few, enough = enough, min(4 * enough, MAX_TASKS)
        while enough - too_few > 1:
            middle = (max(too_few, 1) + enough) // 2
            too_few, enough = (too_few, middle) if self.power(middle, effect) >= wanted else (middle, enough)
        return enough
