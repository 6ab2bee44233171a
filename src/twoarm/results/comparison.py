"""One outcome, compared between two arms, as it stands in JSON."""

from collections.abc import Sequence

from twoarm.findings import Json
from twoarm.stats.compare import Settings, compare
from twoarm.study.outcomes import Outcome

# One task's values in the control arm and in the treatment arm.
TaskValues = tuple[Sequence[float], Sequence[float]]


def comparison(
    outcome: Outcome, tasks: Sequence[TaskValues], alpha: float, settings: Settings, *, tested: bool = False
) -> Json:
    """Only a `tested` comparison carries a p-value, so that none can be read where none was planned."""
    found = compare(tasks, binary=outcome.binary, ratio=outcome.scale == "ratio", alpha=alpha, settings=settings)
    document = {
        "outcome": outcome.id,
        "unit": outcome.unit,
        "scale": outcome.scale,
        "better": outcome.better,
        "level": round(1 - alpha, 12),
        "tasks": found.tasks,
        "tasks_left_out": found.left_out,
        "control": found.control,
        "treatment": found.treatment,
        "difference": found.difference,
        "interval": None if found.interval is None else list(found.interval),
        "totals": {"control": found.control_total, "treatment": found.treatment_total},
    }
    return document | {"p_value": found.p_value, "method": found.method} if tested else document
