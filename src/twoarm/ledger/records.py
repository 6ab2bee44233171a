"""Reading the figures of an `economics-run/v1` record."""

from twoarm.findings import Json
from twoarm.money import to_usd

SCHEMA = "economics-run/v1"
TOKEN_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


def tokens(record: Json) -> int | None:
    parts = [session.get("models") or session.get("requests") for session in record["sessions"]]
    if not parts or not all(parts):
        return None
    return sum(used.get(count) or 0 for part in parts for used in part for count in TOKEN_COUNTS)


def cost_microusd(record: Json) -> int | None:
    costs = [session.get("reported_cost_microusd") for session in record["sessions"]]
    return None if None in costs else sum(costs)


def reported_microusd(record: Json) -> int:
    """What is known of the cost, even where one session's is not."""
    return sum(session.get("reported_cost_microusd") or 0 for session in record["sessions"])


def in_any_session(record: Json, key: str) -> list[str]:
    """The distinct items of one of the sessions' lists, which other tools' records lack."""
    return sorted({item for session in record["sessions"] for item in session.get(key) or ()})


def outcome_values(record: Json) -> dict[str, float | None]:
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
    """Whether every figure that twoarm reads is there, and of the right kind."""
    try:
        figures = [*outcome_values(record).values(), reported_microusd(record)]
        return (
            record["schema"] == SCHEMA
            and isinstance(record["outcome"]["completed"], bool)
            and all(isinstance(record[key], str) for key in ("id", "task", "variant"))
            and all(type(record[key]) is int for key in ("repetition", "methodology", "suite_version"))
            and all(isinstance(record.get(key) or {}, dict) for key in ("harness", "repository"))
            and all(isinstance(model, str) for model in record.get("models_reported") or [])
            and all(
                isinstance(item, str) for key in ("warnings", "answered_by") for item in in_any_session(record, key)
            )
            and all(figure is None or abs(figure) < 1e18 for figure in figures)
        )
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        return False
