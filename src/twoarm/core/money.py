"""Money is whole micro-dollars everywhere but at the edges."""

from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal

# Far beyond any real bill, and small enough that sums stay exact in JSON.
MAX_USD = 1_000_000_000


def to_micro(usd: float | Decimal) -> int:
    return int((Decimal(str(usd)) * 1_000_000).to_integral_value(ROUND_HALF_UP))


def to_usd(micro: int) -> float:
    return micro / 1_000_000


def charge(cost: int | None, last_report: int, cap: int) -> int:
    """Unknown is not zero: what nobody saw the end of may have spent its whole cap."""
    return max(last_report, cap) if cost is None else cost


def dollars(usd: float, beside: float | None = None) -> str:
    """Cents, or as many more digits as an amount under a dime needs: this one, or the one that it stands `beside`."""
    return f"{'-' if usd < 0 else ''}${abs(usd):,.{max(_decimals(usd), _decimals(beside or 0))}f}"


def finest(amounts: Iterable[float | None]) -> float | None:
    """The one that needs the most digits, for a column to stand `beside`."""
    return max(filter(None, amounts), key=_decimals, default=None)


def _decimals(usd: float) -> int:
    if not 0 < abs(usd) < 0.1:
        return 2
    digits = f"{abs(usd):.6f}" if abs(usd) < 0.001 else f"{abs(usd):.4f}"
    return max(2, len(digits.rstrip("0")) - len("0."))
