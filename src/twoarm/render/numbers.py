"""A comparison's figures in words, the same in the terminal and in reports."""

import itertools
from collections.abc import Sequence

from twoarm.analysis.comparison import Comparison, StratumResult
from twoarm.core.errors import counted
from twoarm.core.money import dollars, finest
from twoarm.study.outcomes import Outcome

UNKNOWN = "n/a"


def amount(outcome: Outcome, value: float | None, beside: float | None = None) -> str:
    """A value in the outcome's own unit. Dollars have as many digits as the value that they stand `beside`."""
    if value is None:
        return UNKNOWN
    if outcome.binary:
        return f"{value:.1%}"
    if outcome.unit == "usd":
        return dollars(value, beside)
    if outcome.unit == "seconds" and 0 < abs(value) < 0.1:
        return f"{float(f'{value * 1000:.{1 if abs(value) < 0.001 else 2}g}'):g} ms"
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{digits} s" if outcome.unit == "seconds" else digits


def amounts(outcome: Outcome, values: Sequence[float | None]) -> list[str]:
    beside = finest(values)
    return [amount(outcome, value, beside) for value in values]


def change(outcome: Outcome, value: float | None, *, unit: bool = True) -> str:
    """A difference, with its sign: points for acceptance, a percentage for a ratio."""
    if value is None:
        return UNKNOWN
    if outcome.scale != "difference":
        return f"{_hundredths(value)}%"
    if outcome.binary:
        return f"{_hundredths(value)}{' points' if unit else ''}"
    return ("+" if value > 0 else "") + amount(outcome, value)


def size(outcome: Outcome, value: float) -> str:
    """A difference without its sign, in the digits that `change` gives it."""
    return change(outcome, value).lstrip("+-")


def _hundredths(share: float) -> str:
    """A share in hundredths. Only zero prints as zero, since it matters whether an interval holds it."""
    if share == 0:
        return "0.0"
    decimals = next(count for count in itertools.count(1) if round(share * 100, count))
    return f"{share * 100:+.{decimals}f}"


def interval(comparison: Comparison) -> str:
    if comparison.interval is None:
        return UNKNOWN
    low, high = comparison.interval
    return f"{change(comparison.of, low, unit=False)} to {change(comparison.of, high, unit=False)}"


def level(comparison: Comparison) -> str:
    return f"{100 - float(f'{(1 - comparison.level) * 100:.3g}'):.12g}%"


def p_value(exact: float | None, alpha: float) -> str:
    """Three digits, or as many more as keep it on its side of alpha."""
    if exact is None:
        return UNKNOWN
    texts = (f"{exact:.{digits}g}" for digits in itertools.count(3))
    return next(text for text in texts if (float(text) <= alpha) == (exact <= alpha))


def totals(comparison: Comparison, control: str, treatment: str) -> str:
    """A sentence on the arms' totals, which can rise while a typical task's amount falls."""
    both, lacking = comparison.totals, comparison.pairs_left_out
    without = f", without {counted(lacking, 'pair')} in which a job has no value" if lacking else ""
    return (
        f"Total {comparison.outcome}: {amount(comparison.of, both.control)} in {control}, "
        f"{amount(comparison.of, both.treatment)} in {treatment}{without}."
    )


def comparison_rows(comparisons: Sequence[Comparison], heading: str, control: str, treatment: str) -> list[list[str]]:
    """A header and one row a comparison, named by its stratum if it has one, else by its outcome."""
    header = [heading, "tasks", control, treatment, "difference", f"{level(comparisons[0])} interval"]
    return [header] + [
        [
            each.id if isinstance(each, StratumResult) else each.outcome,
            f"{each.tasks:,}",
            *amounts(each.of, (each.control, each.treatment)),
            change(each.of, each.difference),
            interval(each),
        ]
        for each in comparisons
    ]
