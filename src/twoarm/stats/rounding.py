"""Planning figures are rounded as they are printed, so that one copied into a registration means the same."""

from decimal import ROUND_CEILING, ROUND_HALF_EVEN, Context


def three_digits(value: float, *, up: bool = False) -> float:
    return float(Context(3, ROUND_CEILING if up else ROUND_HALF_EVEN).create_decimal(repr(value)))


def chance_text(chance: float) -> str:
    """Rounded down, so that a power just short of the wanted one does not seem to reach it."""
    if chance < 0.01:
        return "under 1%"
    return "over 99%" if chance > 0.99 else f"{int(chance * 100 + 1e-9)}%"
