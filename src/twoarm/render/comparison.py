"""A comparison's figures in words, the same in the terminal and in reports."""

import itertools
from collections.abc import Sequence

from twoarm.findings import Json, counted
from twoarm.money import dollars

UNKNOWN = "n/a"


def amount(comparison: Json, value: float | None) -> str:
    """A value in the outcome's own unit."""
    if value is None:
        return UNKNOWN
    if comparison["outcome"] == "acceptance":
        return f"{value:.1%}"
    if comparison["unit"] == "usd":
        return dollars(value)
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{digits} s" if comparison["unit"] == "seconds" else digits


def change(comparison: Json, value: float | None, *, unit: bool = True) -> str:
    """A difference, with its sign: points for acceptance, a percentage for a ratio."""
    if value is None:
        return UNKNOWN
    if comparison["scale"] == "ratio":
        return f"{_hundredths(value)}%"
    if comparison["outcome"] == "acceptance":
        return f"{_hundredths(value)}{' points' if unit else ''}"
    return ("+" if value > 0 else "") + amount(comparison, value)


def _hundredths(share: float) -> str:
    """Only zero prints as zero, since an interval that holds it means something else than one that just misses it."""
    if share == 0:
        return "0.0"
    decimals = next(count for count in itertools.count(1) if round(share * 100, count))
    return f"{share * 100:+.{decimals}f}"


def interval(comparison: Json) -> str:
    if comparison["interval"] is None:
        return UNKNOWN
    low, high = comparison["interval"]
    return f"{change(comparison, low, unit=False)} to {change(comparison, high, unit=False)}"


def level(comparison: Json) -> str:
    return f"{comparison['level'] * 100:g}%"


def p_value(comparison: Json) -> str:
    """Three digits, or as many more as keep it on its side of alpha."""
    if (exact := comparison["p_value"]) is None:
        return UNKNOWN
    alpha = round(1 - comparison["level"], 12)
    texts = (f"{exact:.{digits}g}" for digits in itertools.count(3))
    return next(text for text in texts if (float(text) <= alpha) == (exact <= alpha))


def totals(comparison: Json, control: str, treatment: str) -> str:
    """A typical task can get cheaper while the bill rises, so the totals stand beside a measured outcome."""
    both, lacking = comparison["totals"], comparison.get("pairs_left_out")
    without = f", without {counted(lacking, 'pair')} in which a job has no value" if lacking else ""
    return (
        f"Total {comparison['outcome']}: {amount(comparison, both['control'])} in {control}, "
        f"{amount(comparison, both['treatment'])} in {treatment}{without}."
    )


def comparison_rows(comparisons: Sequence[Json], heading: str, control: str, treatment: str) -> list[list[str]]:
    """A header and one row a comparison, named by its stratum if it has one, else by its outcome."""
    header = [heading, "tasks", control, treatment, "difference", f"{level(comparisons[0])} interval"]
    return [header] + [
        [
            each["id" if "id" in each else "outcome"],
            f"{each['tasks']:,}",
            amount(each, each["control"]),
            amount(each, each["treatment"]),
            change(each, each["difference"]),
            interval(each),
        ]
        for each in comparisons
    ]
