"""Money is whole micro-dollars everywhere but at the edges."""

from decimal import ROUND_HALF_UP, Decimal

# Far beyond any real bill, and small enough that sums stay exact in JSON.
MOST_USD = 1_000_000_000


def to_micro(usd: float | Decimal) -> int:
    return int((Decimal(str(usd)) * 1_000_000).to_integral_value(ROUND_HALF_UP))


def to_usd(micro: int) -> float:
    return micro / 1_000_000


def charge(cost: int | None, last_report: int, cap: int) -> int:
    """Unknown is not zero: what nobody saw the end of may have spent its whole cap."""
    return max(last_report, cap) if cost is None else cost


def dollars(usd: float) -> str:
    """Cents, or as many more digits as an amount under a dime needs."""
    if 0 < abs(usd) < 0.1:
        digits = f"{abs(usd):.6f}" if abs(usd) < 0.001 else f"{abs(usd):.4f}"
        text = digits.rstrip("0").ljust(4, "0")
    else:
        text = f"{abs(usd):,.2f}"
    return f"{'-' if usd < 0 else ''}${text}"
