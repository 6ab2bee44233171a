"""What is measured, and the gates that need no command."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    id: str
    unit: str
    better: str
    scale: str = "difference"

    @property
    def binary(self) -> bool:
        return self.id == ACCEPTANCE.id


ACCEPTANCE = Outcome("acceptance", "rate", "higher")
BUILT_IN_OUTCOMES = {
    outcome.id: outcome
    for outcome in (
        ACCEPTANCE,
        Outcome("wall_time", "seconds", "lower"),
        Outcome("spend", "usd", "lower"),
        Outcome("tokens", "tokens", "lower"),
    )
}
BUILT_IN_GATES = ("visible_tests", "acceptance_tests", "tests_kept", "sessions_completed")
