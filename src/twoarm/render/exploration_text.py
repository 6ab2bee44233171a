"""An exploratory analysis in words. None of them is a verdict."""

from dataclasses import astuple

from msgspec import structs

from twoarm.analysis.exploration import Exploration
from twoarm.core.errors import counted, listing
from twoarm.render.numbers import amount, change, comparison_rows, interval, level, p_value, totals
from twoarm.render.text import blocks, paragraph, table

CAUTION = (
    "This analysis is exploratory: no outcome, test or stopping rule was fixed in advance, so it gives no verdict. "
    "Among several p-values, one is often small by chance. To settle the question, register a trial."
)
_MAX_STRATA = 50


def exploration_text(analysis: Exploration) -> str:
    return blocks(
        paragraph(opening(analysis)),
        table(outcome_rows(analysis)),
        "\n".join(map(paragraph, figure_notes(analysis))),
        _strata(analysis),
        "\n".join(paragraph(sentence, "- ") for sentence in count_sentences(analysis)),
        paragraph(CAUTION),
    )


def opening(analysis: Exploration) -> str:
    counts = analysis.counts
    spans = counts.repetitions.control, counts.repetitions.treatment
    repetitions = f"{_span(spans[0])} in each arm"
    if spans[0] != spans[1]:
        repetitions = f"{_span(spans[0])} in {analysis.control} and {_span(spans[1])} in {analysis.treatment}"
    these = "these " if analysis.similar_tasks_interval else ""
    return (
        f"Exploratory comparison of {analysis.treatment} (treatment) with {analysis.control} (control) on "
        f"{these}{counted(counts.paired_tasks, 'task')}, with {repetitions}."
    )


def outcome_rows(analysis: Exploration) -> list[list[str]]:
    outcomes = analysis.outcomes
    header, *rows = comparison_rows(outcomes, "outcome", analysis.control, analysis.treatment)
    return [
        [*header, "p"],
        *([*row, p_value(each.p_value, round(1 - each.level, 12))] for row, each in zip(rows, outcomes, strict=True)),
    ]


def figure_notes(analysis: Exploration) -> list[str]:
    """How to read the table of outcomes, and the totals that belong beside it."""
    compared = {each.outcome: each for each in analysis.outcomes if each.tasks}
    measured = [compared[name] for name in ("spend", "wall_time", "tokens") if name in compared]
    notes = _acceptance_notes(analysis) + [totals(each, analysis.control, analysis.treatment) for each in measured]
    unknown = [analysis.counts.unknown_values[each.outcome] for each in measured]
    lacking = analysis.counts.unpaired_rows is None and any(arms.control or arms.treatment for arms in unknown)
    uneven = analysis.counts.unequal_tasks or lacking
    billed = any(each.scale == "total_ratio" for each in measured)
    if measured and uneven:
        scaled = "Where one arm has more values of a task, its total is scaled down to the other's number."
        notes.append(scaled if billed else "These totals may add up different numbers of jobs in the two arms.")
    if any(each.scale == "ratio" for each in measured):
        notes.append("On the ratio scale, each arm's figure is a geometric mean over tasks.")
        if uneven:
            notes.append("Where a task's arms have unequal numbers of values, each arm's is their geometric mean.")
    if scored := [each.outcome for each in measured if each.method == "score"]:
        notes.append(f"Every value of {listing(scored)} is 0 or 1, so the score test compares them.")
    if any(each.scale == "difference" and each.method != "score" for each in measured):
        notes.append("An amount's interval allows for a dear task that the table lacks, so it can hold 0 at a small p.")
    if billed:
        notes.append("Each arm's amount is that of one job. The difference is that of the totals, with no p-value.")
    if simulated := [each.outcome for each in analysis.outcomes if each.method == "monte_carlo"]:
        notes.append(f"The p-value is simulated, not exact, for {listing(simulated)}.")
    return notes


def _acceptance_notes(analysis: Exploration) -> list[str]:
    notes, outcomes = [], {each.outcome: each for each in analysis.outcomes}
    if analysis.similar_tasks_interval:
        wider = structs.replace(outcomes["acceptance"], interval=analysis.similar_tasks_interval)
        notes.append(
            f"Acceptance is compared by the score test, on these {counted(wider.tasks, 'task')} alone. "
            f"For tasks like them, the {level(wider)} interval is {interval(wider)} points."
        )
    elif analysis.test == "score" and "acceptance" in outcomes:
        notes.append("Acceptance is compared by the score test.")
    if "mean_score" in outcomes:
        notes.append("Acceptance takes a score of 1 or more. mean_score also counts partial credit.")
    for zeroed in analysis.unknown_as_zero:
        found = outcomes[zeroed.outcome]
        notes.append(
            f"If missing results counted as 0, as {zeroed.tool} counts them, {zeroed.outcome} would be "
            f"{amount(found.of, zeroed.control)} in {analysis.control} and {amount(found.of, zeroed.treatment)} in "
            f"{analysis.treatment}: {change(found.of, zeroed.difference)}, not "
            f"{change(found.of, found.difference)}."
        )
    return notes


def count_sentences(analysis: Exploration) -> list[str]:
    """Everything that was left out or is uneven."""
    counts, sentences = analysis.counts, []
    if counts.unpaired_rows:
        sentences.append(f"Left out: {counted(counts.unpaired_rows, 'row')} with no partner in the other arm.")
    arms = analysis.control, analysis.treatment
    for arm, missing in zip(arms, astuple(counts.missing_tasks), strict=True):
        if missing:
            sentences.append(f"Left out: {counted(len(missing), 'task')} missing from {arm} ({listing(missing, 5)}).")
    for each in analysis.outcomes:
        if (unknown := counts.unknown_values.get(each.outcome)) is None:
            continue
        parts = [f"{counted(n, 'unknown value')} in {arm}" for arm, n in zip(arms, astuple(unknown), strict=True) if n]
        if parts and counts.unpaired_rows is not None:
            parts = [f"{counted(unknown.control, 'pair')} with an unknown value"]
        if each.tasks_left_out:
            lacks = "no value above 0" if each.scale == "ratio" else "no value"
            parts.append(f"{counted(each.tasks_left_out, 'task')} with {lacks} in an arm")
        if parts:
            sentences.append(f"Left out of {each.outcome}: {', '.join(parts)}.")
    if counts.unequal_tasks:
        sentences.append(
            f"Unequal repetitions between the arms: {counted(counts.unequal_tasks, 'task')}. "
            "Each task counts once, by the mean of each arm's rows; --pairs-only matches them by repetition."
        )
    if analysis.strata and counts.tasks_without_stratum:
        sentences.append(f"In no stratum: {counted(counts.tasks_without_stratum, 'task')}.")
    if others := counts.other_arms:
        sentences.append(f"Not used: {counted(sum(others.values()), 'row')} of other arms ({listing(others)}).")
    return sentences


def _strata(analysis: Exploration) -> str:
    strata = analysis.strata
    if not strata:
        return ""
    heading = f"{strata[0].outcome} by stratum"
    shown = table(comparison_rows(strata[:_MAX_STRATA], heading, analysis.control, analysis.treatment))
    rest = len(strata) - _MAX_STRATA
    return shown if rest <= 0 else f"{shown}\n  and {rest:,} more, which --json lists"


def _span(span: tuple[int, int]) -> str:
    fewest, most = span
    return counted(most, "repetition") if fewest == most else f"{fewest:,} to {most:,} repetitions"
