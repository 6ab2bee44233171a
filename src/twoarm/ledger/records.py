"""Reading the figures of an `economics-run/v1` record."""

from collections.abc import Mapping

from twoarm.findings import Json
from twoarm.money import to_usd

SCHEMA = "economics-run/v1"
TOKEN_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")

Values = Mapping[str, float | None]


def tokens(record: Json) -> int | None:
    parts = [session.get("models") or session.get("requests") for session in record["sessions"]]
    if not parts or not all(parts):
        return None
    return sum([used.get(count) or 0 for part in parts for used in part for count in TOKEN_COUNTS])


def cost_microusd(record: Json) -> int | None:
    costs = [session.get("reported_cost_microusd") for session in record["sessions"]]
    return None if None in costs else sum(costs)


def reported_microusd(record: Json) -> int:
    """What is known of the cost, even where one session's is not."""
    return sum(session.get("reported_cost_microusd") or 0 for session in record["sessions"])


def in_any_session(record: Json, key: str) -> list[str]:
    """The distinct items of one of the sessions' lists, which other tools' records lack."""
    return sorted({item for session in record["sessions"] for item in session.get(key) or ()})


def outcome_values(record: Json) -> Values:
    cost = cost_microusd(record)
    durations = [session.get("duration_ms") for session in record["sessions"]]
    return {
        "acceptance": float(record["outcome"]["completed"]),
        "spend": None if cost is None else to_usd(cost),
        "wall_time": None if None in durations else sum(durations) / 1000,
        "tokens": tokens(record),
        **record["outcome"].get("values", {}),
    }


def is_well_formed(record: Json) -> bool:
    return checked_values(record) is not None


def checked_values(record: Json) -> Values | None:
    """Its outcomes, if every figure that twoarm reads is there and of the right kind."""
    try:
        values = outcome_values(record)
        figures = [abs(figure) for figure in (*values.values(), reported_microusd(record)) if figure is not None]
        texts = [record["id"], record["task"], record["variant"], *(record.get("models_reported") or ())]
        for session in record["sessions"]:
            texts += [*(session.get("warnings") or ()), *(session.get("answered_by") or ())]
        sound = (
            record["schema"] == SCHEMA
            and type(record["outcome"]["completed"]) is bool
            and set(map(type, texts)) == {str}
            and type(record["repetition"]) is type(record["methodology"]) is type(record["suite_version"]) is int
            and type(record.get("harness") or {}) is type(record.get("repository") or {}) is dict
            and max(figures) < 1e18
        )
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        return None
    return values if sound else None
