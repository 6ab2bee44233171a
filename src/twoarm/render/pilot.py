"""Suites with no registration in words, which reports use too."""

from collections.abc import Mapping

from twoarm.findings import listing
from twoarm.render import standing as told
from twoarm.render.comparison import UNKNOWN
from twoarm.render.text import blocks, bullets, paragraph, paragraphs, table
from twoarm.results.context import Context
from twoarm.results.pilot import Metric, Pilot, PilotContrast
from twoarm.results.thresholds import unmet_thresholds

FRESHNESS = {
    "no_evidence": "There are no records.",
    "incompatible": "The records are of another version of the suite or the methodology.",
    "current": "The records are current.",
    "stale": "The records are stale: their inputs have changed. Raise the suite's version to measure again.",
}
_OPENING = "Suite {}, version {}, has no registration, and so no verdict."


def context_text(context: Context) -> str:
    opening = f"{_OPENING.format(context.suite, context.version)} {FRESHNESS[context.freshness]}"
    return blocks(paragraph(opening), table(metric_rows(context.metrics)))


def pilot_text(pilot: Pilot) -> str:
    lines = [accepted_sentence(pilot), told.spend_sentence(pilot.account), *stop_sentences(pilot)]
    return blocks(
        paragraph(" ".join([_OPENING.format(pilot.plan.suite, pilot.plan.version), *freshness_sentences(pilot)])),
        paragraphs([*lines, *told.void_sentences(pilot.account), *told.uptake_sentences(pilot.uptake)]),
        bullets("Also note", [each.message for each in pilot.caveats]),
        *(_contrast_text(pilot, each) for each in pilot.contrasts),
        bullets("Earlier versions", told.earlier_notes(pilot.earlier_versions)),
    )


def _contrast_text(pilot: Pilot, contrast: PilotContrast) -> str:
    counts = [f"{number:,} {name.replace('_', ' ')}" for name, number in contrast.pairs.items() if number]
    valid = (
        f"Pairs: {listing(counts)}. Over the valid ones, in which both jobs were accepted, {contrast.treatment} used "
        f"this much less than {pilot.plan.control}:"
    )
    return blocks(
        f"{paragraph(valid)}\n{table(metric_rows(contrast.metrics))}",
        bullets("Publication thresholds not met", unmet_notes(pilot, contrast)),
    )


def freshness_sentences(pilot: Pilot) -> list[str]:
    """Freshness knows only `freshness_inputs`, so it must not vouch for records whose arms have changed."""
    return [] if any(each.code == "arms_changed" for each in pilot.caveats) else [FRESHNESS[pilot.freshness]]


def accepted_sentence(pilot: Pilot) -> str:
    shares = (f"{each.accepted:,} of {each.jobs:,} in {arm}" for arm, each in pilot.accepted.items())
    return f"Jobs accepted: {listing(shares)}."


def stop_sentences(pilot: Pilot) -> list[str]:
    words = {"stopped_at_ceiling": ["It stopped at its ceiling."], "running": ["Some of its jobs have yet to run."]}
    return words.get(pilot.ledger.progress.status, [])


def unmet_notes(pilot: Pilot, contrast: PilotContrast) -> list[str]:
    return [
        f"{each.threshold} is {str(each.required).lower()}; found {'none' if each.found is None else each.found}"
        for each in unmet_thresholds(pilot, contrast)
    ]


def metric_rows(metrics: Mapping[str, Metric]) -> list[list[str]]:
    return [["median", "n", "value", "interval"], *(_metric(*each) for each in metrics.items())]


def _metric(name: str, metric: Metric) -> list[str]:
    ends = metric.interval
    interval = f"{ends[0]:.1%} to {ends[1]:.1%} ({(metric.level or 0) * 100:g}%)" if ends else UNKNOWN
    return [name, f"{metric.n:,}", UNKNOWN if metric.value is None else f"{metric.value:.1%}", interval]
