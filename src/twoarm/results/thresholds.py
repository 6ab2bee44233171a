"""The methodology's `publication` thresholds that a suite with no registration does not meet."""

from collections import Counter
from dataclasses import dataclass

from twoarm.results.pilot import Pilot, PilotContrast


@dataclass(frozen=True)
class Unmet:
    threshold: str
    required: int | bool
    found: int | str | None


def unmet_thresholds(pilot: Pilot, contrast: PilotContrast) -> list[Unmet]:
    design, valid = pilot.design, contrast.pairs["valid"]
    wanted = design.methodology.publication
    categories = Counter(design.tasks[first.task].declared.category for first, *_ in pilot.plan.blocks)
    categories -= Counter(design.tasks[pair.task].declared.category for pair in contrast.not_valid)
    enough = [name for name, pairs in categories.items() if name and pairs >= (wanted.min_pairs_per_category or 1)]
    interval = contrast.metrics["effective_token_reduction"].interval
    width = round((interval[1] - interval[0]) * 10_000) if interval else None
    floors = {
        "min_valid_pairs": valid,
        "min_categories": len(enough),
        "min_pairs_per_category": min(categories.values(), default=0),
        "min_repetitions": design.suite.repetitions,
        "min_valid_pair_rate_bp": valid * 10_000 // contrast.pairs["planned"],
    }
    if wanted.min_categories is not None and len(enough) >= wanted.min_categories:
        del floors["min_pairs_per_category"]
    unmet = [
        Unmet(name, least, found) for name, found in floors.items() if found < (least := getattr(wanted, name) or 0)
    ]
    if (widest := wanted.max_interval_width_bp) is not None and (width is None or width > widest):
        unmet.append(Unmet("max_interval_width_bp", widest, width))
    if wanted.require_current and pilot.freshness != "current":
        unmet.append(Unmet("require_current", True, pilot.freshness))
    return unmet
