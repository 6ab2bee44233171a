"""One job's results, whether they came from a trial here or from a table made elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Row:
    """`values` is keyed by outcome id; an absent or None value is unknown. Acceptance is 0 or 1, spend is dollars."""

    task: str
    arm: str
    repetition: int | None
    stratum: str | None
    values: Mapping[str, float | None]
