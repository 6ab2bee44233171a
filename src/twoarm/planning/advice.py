"""Whether a design is worth its money, and which would be (docs/planning.md)."""

from bisect import bisect_left
from dataclasses import replace

from twoarm.planning.answer import Recommendation, Sized
from twoarm.planning.sizing import Sizing
from twoarm.stats.decision import USUAL_RULE
from twoarm.stats.models import AcceptanceModel

# Chances of a right decision: from the first a design is good, and under the second it is likely to stay undecided.
GOOD_CHANCE, LEAST_CHANCE = 0.8, 0.5
# Few changes gain more than this in acceptance.
RARE_EFFECT = 0.2
_TASKS = (
    *range(10, 100, 10),
    *range(100, 500, 25),
    *(each * 10**digits for digits in (2, 3, 4) for each in (5, 7, 10)),
)
_REPETITIONS = (2, 3, 4, 5, 10, 15, 20)


def recommendation(
    sizing: Sizing, design: Sized, least_repetitions: int, ceiling: float | None, rough_pilot: bool, decides: bool
) -> Recommendation:
    """A trial that `decides` has a decision block, or is yet to be written and so can have one."""
    chance, effect = (design.right, None) if decides and design.prospects else _power(sizing, design)
    wanted = sizing.question.power
    good = GOOD_CHANCE if effect is None else wanted
    if chance < good:
        instead = _instead(sizing, design, least_repetitions, effect)
        return Recommendation(
            "change_this" if chance >= LEAST_CHANCE else "do_not_run", "chance", chance, effect, instead
        )
    if design.power is not None and design.power < wanted:
        instead = _instead(sizing, design, least_repetitions, sizing.question.effect)
        return Recommendation("change_this", "power", chance, effect, instead)
    if rough_pilot:
        return Recommendation("change_this", "pilot", chance, effect, None)
    if design.repetitions < least_repetitions:
        return Recommendation("change_this", "min_repetitions", chance, effect, None)
    if ceiling is not None and ceiling < (design.cost_usd or 0):
        return Recommendation("change_this", "ceiling", chance, effect, None)
    return Recommendation("go_on", "chance", chance, effect, None)


def _power(sizing: Sizing, design: Sized) -> tuple[float, float]:
    """At an effect that is worth planning for, and that effect."""
    effect, model = sizing.question.effect, sizing.assumed
    if isinstance(model, AcceptanceModel):
        effect = min(effect or USUAL_RULE.margin, RARE_EFFECT, round(1 - model.control_rate, 12))
    effect = effect or design.mde
    if design.tasks is None or effect is None:
        return 0.0, effect or 0.0
    return sizing.curve(design.repetitions, design.looks).power(design.tasks, effect), effect


def _instead(sizing: Sizing, design: Sized, least_repetitions: int, effect: float | None) -> Sized | None:
    """A design that would do. Tasks come before repetitions, except for a result about these tasks alone."""
    if effect is not None:
        tasks = (
            sizing.curve(design.repetitions, design.looks).tasks_needed(effect, sizing.question.power)
            if effect
            else None
        )
        return sizing.sized(tasks, design.repetitions, design.looks) if tasks else None
    sizing = replace(sizing, terms=replace(sizing.terms, test="score"))
    tasks, fewest = design.tasks or 1, least_repetitions
    if sizing.terms.about == "these_tasks":
        sizes = [(tasks, each) for each in _REPETITIONS if each >= fewest]
        sizes += [(each, max(_REPETITIONS[-1], fewest)) for each in _TASKS if each > tasks]
    else:
        sizes = [(each, fewest) for each in sorted({tasks, *_TASKS}) if each >= tasks]
    first = bisect_left(sizes, True, key=lambda size: sizing.sized(size[0], size[1], 1).right >= GOOD_CHANCE)
    found = (sizing.with_best_looks(*size) for size in sizes[first:])
    return next((each for each in found if each and each.right >= GOOD_CHANCE), None)
