"""Axes with round ticks, few enough for a narrow page."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count

from twoarm.study.outcomes import Outcome

_MOST_STEPS, _FINEST = 6, 1e-12
_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
# A ratio's axis ends at a billion times, or a billionth.
_FOLD = 1e9


@dataclass(frozen=True)
class Axis:
    """It runs from its first tick to its last. A relative change is placed by its log: half is as far as double."""

    ticks: list[float]
    label: Callable[[float], str]
    relative: bool = False

    def place(self, value: float, start: float, end: float) -> float:
        low, at, high = (_log(each) if self.relative else each for each in (self.ticks[0], value, self.ticks[-1]))
        return start + (end - start) * min(1, max(0, (at - low) / (high - low)))


def amount_axis(outcome: Outcome, values: Iterable[float]) -> Axis:
    """For values in the outcome's own unit."""
    if outcome.binary:
        return Axis([0, 0.25, 0.5, 0.75, 1], "{:.0%}".format)
    return Axis(round_ticks(values), lambda value: _amount(value, outcome.unit))


def change_axis(outcome: Outcome, values: Iterable[float], *, centred: bool = False) -> Axis:
    """For differences. It always has zero, and when `centred` has it in the middle."""
    shown = [0.0, *values]
    if outcome.scale != "difference":
        return _ratio_axis(min(map(_log, shown)), max(map(_log, shown)), centred)
    if centred or not any(shown):
        reach = max(*map(abs, shown), _FINEST) if any(shown) else 1
        shown = [-reach, reach]
    if outcome.binary:
        return Axis(round_ticks(shown), lambda value: _signed(value, _short(value * 100)))
    return Axis(round_ticks(shown), lambda value: _signed(value, _amount(value, outcome.unit)))


def round_ticks(values: Iterable[float], least_step: float = _FINEST) -> list[float]:
    """From zero or below to zero or above."""
    shown = [0.0, *values]
    low, high = min(shown), max(shown) if any(shown) else 1
    rough = max((high - low) / _MOST_STEPS, least_step)
    steps = (digit * 10.0**power for power in count(math.floor(math.log10(rough))) for digit in (1, 2, 5))
    spans = ((step, math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)) for step in steps if step >= rough)
    step, first, last = next(span for span in spans if span[2] - span[1] <= _MOST_STEPS)
    return [step * index for index in range(first, max(last, first + 1) + 1)]


def _ratio_axis(low: float, high: float, centred: bool) -> Axis:
    if centred or low == high:
        high = max(high, -low, _FINEST) if low or high else 0.1
        low = -high
    if high - low <= math.log(2):
        ticks = round_ticks([math.expm1(high), -math.expm1(high) if centred else math.expm1(low)])
        # Equal percentages are unequal logs, so only a plain axis has zero in its middle.
        return Axis(ticks, percent, relative=not centred)
    spans = (
        (base, math.floor(low / math.log(base)), math.ceil(high / math.log(base))) for base in (2, 4, 10, 100, 1e5)
    )
    base, first, last = next(span for span in spans if span[2] - span[1] <= 5)
    return Axis([base**power - 1 for power in range(first, last + 1)], percent, relative=True)


def _log(change: float) -> float:
    return math.log(min(max(1 + change, 1 / _FOLD), _FOLD))


def percent(change: float) -> str:
    return _signed(change, f"{change * 100:.12g}%" if change < 0 else f"{_short(change * 100)}%")


def _signed(value: float, text: str) -> str:
    return "0" if value == 0 else text if value < 0 else f"+{text}"


def _amount(value: float, unit: str) -> str:
    digits = _short(abs(value))
    if unit == "usd" and len(digits.partition(".")[2]) == 1:
        digits += "0"
    return ("-" if value < 0 else "") + {"usd": "${}", "seconds": "{} s"}.get(unit, "{}").format(digits)


def _short(value: float) -> str:
    size, prefix = next(((size, prefix) for size, prefix in _PREFIXES if abs(value) >= size), (1, ""))
    return f"{value / size:.4g}{prefix}"
