"""What is measured, and the gates that need no command."""

from dataclasses import dataclass, field

from twoarm.stats.methods import Kind


@dataclass(frozen=True)
class Outcome:
    """What is compared, and how. `kind` chooses the interval of a difference; `binary` is true of acceptance alone."""

    id: str
    unit: str
    better: str
    scale: str = "difference"
    per_accepted: bool = False
    kind: Kind = field(default="number", compare=False)

    @property
    def binary(self) -> bool:
        return self.id == ACCEPTANCE.id


ACCEPTANCE = Outcome("acceptance", "rate", "higher")
_FIRST = (
    ACCEPTANCE,
    Outcome("wall_time", "seconds", "lower", kind="amount"),
    Outcome("spend", "usd", "lower", kind="amount"),
    Outcome("tokens", "tokens", "lower", kind="amount"),
)
# Studies could have outcomes by these names before they were built in, so a methodology's own takes their place.
_SHADOWABLE = (
    Outcome("turns", "turns", "lower", kind="amount"),
    Outcome("tool_calls", "calls", "lower", kind="amount"),
    Outcome("lines_changed", "lines", "lower", kind="amount"),
    Outcome("false_done", "false claims", "lower", kind="binary"),
)
BUILT_IN_OUTCOMES = {outcome.id: outcome for outcome in (*_FIRST, *_SHADOWABLE)}
RESERVED_OUTCOMES = frozenset(outcome.id for outcome in _FIRST)
# These two compare the arms' totals, so no job has a value of its own.
BILL = Outcome("spend", "usd", "lower", "total_ratio")
COST_PER_ACCEPTED = Outcome("cost_per_accepted", "usd", "lower", "total_ratio", per_accepted=True)
BUILT_IN_GATES = ("visible_tests", "acceptance_tests", "tests_kept", "sessions_completed")
