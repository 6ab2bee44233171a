"""The outline of an exploratory analysis, which has figures and no verdict."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from msgspec import structs

from twoarm.analysis.comparison import Tested
from twoarm.analysis.exploration import Exploration
from twoarm.analysis.observations import TaskJobs, task_results
from twoarm.core.errors import counted, listing
from twoarm.render.numbers import amount, change, comparison_rows, interval, level, p_value, size, totals
from twoarm.render.outline import (
    Block,
    Figure,
    Opening,
    Outline,
    Paragraph,
    Table,
    notes,
    opening_text,
    paragraph,
    sections,
    sections_text,
)
from twoarm.render.report.charts import effect_drawing
from twoarm.render.report.sections import interval_caption, meanings, outcomes_figure, strata_blocks, task_blocks
from twoarm.render.text import blocks
from twoarm.stats.methods import Score, SignFlip

_CAUTION = (
    "This analysis is exploratory: no outcome, test or stopping rule was fixed in advance, so it gives no verdict. "
    "Among several p-values, one is often small by chance. To settle the question, register a trial."
)


def exploration_text(analysis: Exploration, files: Sequence[Path]) -> str:
    outline = exploration_outline(analysis, files)
    return blocks(opening_text(outline.opening), sections_text(outline.sections))


def exploration_outline(analysis: Exploration, files: Sequence[Path], tasks: Sequence[TaskJobs] = ()) -> Outline:
    """The outline of what was read from `files`. With `tasks`, it also shows each of them."""
    arms = analysis.control, analysis.treatment
    # The first outcome that could be compared leads.
    measured = [each for each in analysis.outcomes if each.outcome in analysis.counts.unknown_values]
    measured.sort(key=lambda each: not each.tasks)
    lead = measured[0]
    differences: list[Block] = [
        Figure("effect", effect_drawing(lead, *arms), interval_caption(lead)),
        *outcomes_figure([each for each in analysis.outcomes if each is not lead], arms),
        *map(Paragraph, [*meanings(analysis.outcomes), *_figure_notes(analysis)]),
    ]
    grounds = [Paragraph(_basis(analysis, lead, files)), Table(_outcome_rows(analysis)), *paragraph([_CAUTION])]
    return Outline(
        title=f"{analysis.treatment} against {analysis.control}",
        kind="Exploratory analysis, not pre-registered",
        question=None,
        opening=Opening([_headline(lead, *arms)], grounds, notes=notes("Left out or uneven", _count_notes(analysis))),
        sections=sections(
            ("The differences", differences),
            ("Strata", strata_blocks(analysis.strata, arms)),
            ("Task by task", task_blocks(task_results([each.of for each in measured], tasks), arms)),
        ),
    )


def _headline(lead: Tested, control: str, treatment: str) -> str:
    what = "solved {} tasks" if lead.of.binary else f"had {{}} {lead.outcome}"
    if not lead.difference:
        return f"Exploratory: {treatment} {what.format('as many' if lead.of.binary else 'the same')} as {control}."
    direction = (("fewer", "more") if lead.of.binary else ("lower", "higher"))[lead.difference > 0]
    clear = lead.interval and not lead.interval[0] <= 0 <= lead.interval[1]
    by = f"by {size(lead.of, lead.difference)}{'' if clear else ', which chance could explain'}"
    return f"Exploratory: {treatment} {what.format(direction)} than {control}, {by}."


def _basis(analysis: Exploration, lead: Tested, files: Sequence[Path]) -> str:
    """The sources, the size and the test."""
    control, treatment = astuple(analysis.counts.repetitions)
    repetitions = f"{_span(control)} in each arm"
    if control != treatment:
        repetitions = f"{_span(control)} in {analysis.control} and {_span(treatment)} in {analysis.treatment}"
    # A report is published, so it names no folder above a source.
    names = listing(dict.fromkeys(file.absolute().name for file in files))
    test = Score.label if lead.method == Score.name else SignFlip.label if lead.method else "ratio of totals"
    alone = ", on these tasks alone" if analysis.similar_tasks_interval else ""
    return (
        f"Read from {names}: {counted(analysis.counts.paired_tasks, 'task')}, with {repetitions}. "
        f"The arms' {lead.outcome} is compared by the {test}{alone}."
    )


def _outcome_rows(analysis: Exploration) -> list[list[str]]:
    outcomes = analysis.outcomes
    header, *rows = comparison_rows(outcomes, "outcome", analysis.control, analysis.treatment)
    return [
        [*header, "p"],
        *([*row, p_value(each.p_value, round(1 - each.level, 12))] for row, each in zip(rows, outcomes, strict=True)),
    ]


def _figure_notes(analysis: Exploration) -> list[str]:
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
        notes.append(f"For other tasks like these, acceptance's {level(wider)} interval is {interval(wider)} points.")
    if "mean_score" in outcomes:
        notes.append("Acceptance takes a score of 1 or more. mean_score also counts partial credit.")
    for zeroed in analysis.unknown_as_zero:
        outcome = outcomes[zeroed.outcome]
        notes.append(
            f"If missing results counted as 0, as {zeroed.tool} counts them, {zeroed.outcome} would be "
            f"{amount(outcome.of, zeroed.control)} in {analysis.control} and {amount(outcome.of, zeroed.treatment)} in "
            f"{analysis.treatment}: {change(outcome.of, zeroed.difference)}, not "
            f"{change(outcome.of, outcome.difference)}."
        )
    return notes


def _count_notes(analysis: Exploration) -> list[str]:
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


def _span(span: tuple[int, int]) -> str:
    fewest, most = span
    return counted(most, "repetition") if fewest == most else f"{fewest:,} to {most:,} repetitions"
