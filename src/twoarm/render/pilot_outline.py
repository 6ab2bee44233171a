"""The outline of a suite with no registration, which has figures and no verdict."""

import math
from collections import Counter

from twoarm.analysis.observations import task_results
from twoarm.analysis.pilot import HELPER_MODEL, Context, Metric, Pilot, PilotContrast, unmet_thresholds
from twoarm.core.errors import counted, listing
from twoarm.core.money import dollars
from twoarm.render import numbers
from twoarm.render.accounting import A_PAIR, closing_notes, cost_sentence, job_sentences, spend_sentences
from twoarm.render.outline import (
    Block,
    Figure,
    Folded,
    Opening,
    Outline,
    Paragraph,
    Section,
    Table,
    notes,
    of_treatments,
    paragraph,
    sections,
)
from twoarm.render.report.charts import reductions_drawing
from twoarm.render.report.sections import task_blocks
from twoarm.study.outcomes import ACCEPTANCE, BILL, BUILT_IN_OUTCOMES

_HEADLINE = "Suite {}, version {}, has no registration, and so no verdict."
_KIND = "Not pre-registered: suite {}, version {}"
_FRESHNESS = {
    "no_evidence": "There are no records.",
    "incompatible": "The records are of another version of the suite or the methodology.",
    "current": "The records are current.",
    "stale": "The records are stale: their inputs have changed. Raise the suite's version to measure again.",
}
_STATUSES = {
    "valid": "both jobs were accepted, and both reported their tokens",
    "missing": "a job has no record",
    "excluded": "the methodology excludes a job",
    "incomparable": "the jobs ran under different conditions",
    "both_failed": "neither job was accepted",
    "control_failed": "only the treatment's job was accepted",
    "treatment_failed": "only the control's job was accepted",
    "usage_unavailable": "both jobs were accepted, but one reported no tokens",
}
# What each metric measures, and the word for less of it.
_METRICS = {"effective_token_reduction": ("tokens", "fewer"), "cost_reduction": ("cost", "less")}


def context_outline(context: Context) -> Outline:
    suite = context.suite, context.version
    rows = [
        [name, f"{each.n:,}", numbers.UNKNOWN if each.value is None else f"{each.value:.1%}"]
        for name, each in context.metrics.items()
    ]
    meaning = "Its figure is the share of candidate tokens that was not selected."
    grounds = [*paragraph([_FRESHNESS[context.freshness], meaning]), Table([["", "seeds", "median"], *rows])]
    title, opening = context.title or f"Suite {context.suite}", Opening([_HEADLINE.format(*suite)], grounds)
    return Outline(title, _KIND.format(*suite), context.question, opening, [])


def pilot_opening(pilot: Pilot) -> Opening:
    suite, shares = pilot.plan.suite, pilot.accepted.items()
    sentences = [] if pilot.freshness == "current" else [_FRESHNESS[pilot.freshness]]
    sentences.append(f"Jobs accepted: {listing(f'{of.accepted:,} of {of.jobs:,} in {arm}' for arm, of in shares)}.")
    sentences += [sentence for each in pilot.contrasts for sentence in _bill(pilot, each)]
    sentences.append(cost_sentence(pilot))
    jobs = pilot.observations.values()
    if unsolved := {job.task for job in jobs} - {job.task for job in jobs if job.values[ACCEPTANCE.id]}:
        sentences.append(f"Never solved: {counted(len(unsolved), 'task')}. See why with: twoarm review {suite}")
    unmet = len(_unmet_notes(pilot))
    limits = [f"It misses {unmet:,} of its study's thresholds for publishing."] if unmet else []
    limits += [sentence for each in pilot.contrasts for sentence in _left_out(pilot, each)]
    return Opening(
        headlines=[_HEADLINE.format(suite, pilot.plan.version)],
        grounds=[Paragraph(each) for each in sentences],
        next_step=f"Next: twoarm power --from {suite}" if jobs and pilot.progress.finished else "",
        notes=closing_notes(pilot, limits),
    )


def _left_out(pilot: Pilot, contrast: PilotContrast) -> list[str]:
    """Which figures lack the incomparable pairs, and why."""
    whose = f" of {contrast.treatment}" * bool(pilot.contrasts[1:])
    return [
        f"The medians and the table of tasks{'' if names == (HELPER_MODEL,) else ', like the bill,'} leave out "
        f"{counted(pairs, 'pair')}{whose} whose jobs differ in {' and '.join(names)}."
        for names, pairs in Counter(map(tuple, pilot.differences(contrast).values())).items()
    ]


def _bill(pilot: Pilot, contrast: PilotContrast) -> list[str]:
    """The arms' costs over all comparable pairs, since the median of the valid ones can point the other way."""
    costs = [task.values(BILL.id) for task in pilot.comparable(contrast, despite=[HELPER_MODEL])]
    if not (pairs := sum(len(control) for control, _ in costs)):
        return []
    control, treatment = (math.fsum(cost for task in costs for cost in task[side]) for side in (0, 1))
    change = f": {numbers.change(BILL, round(treatment / control - 1, 12))}" if control else ""
    return [
        f"The bill was {dollars(control)} in {pilot.plan.control} and {dollars(treatment)} in {contrast.treatment}, "
        f"for {counted(pairs, 'job')} each, accepted or not{change}."
    ]


def pilot_outline(pilot: Pilot) -> Outline:
    methodology, plan = pilot.resolved.methodology, pilot.plan
    closing = sections(
        ("Spend", paragraph([*spend_sentences(pilot.account), *job_sentences(pilot)])),
        ("Limits", notes("Publication thresholds not met", _unmet_notes(pilot))),
    )
    return Outline(
        title=pilot.resolved.suite.title or methodology.title or f"Suite {plan.suite}",
        kind=_KIND.format(plan.suite, plan.version),
        question=methodology.question,
        opening=pilot_opening(pilot),
        sections=of_treatments({each.treatment: _findings(pilot, each) for each in pilot.contrasts}) + closing,
    )


def _findings(pilot: Pilot, contrast: PilotContrast) -> list[Section]:
    arms = pilot.plan.control, contrast.treatment
    outcomes = [BUILT_IN_OUTCOMES[name] for name in ("acceptance", "tokens", "spend")]
    planned = {name: task.declared.category for name, task in pilot.resolved.tasks.items()}
    return sections(
        ("Task by task", task_blocks(task_results(outcomes, pilot.comparable(contrast), planned), arms)),
        ("Where both arms succeeded", _medians(contrast)),
        ("From plan to analysis", _pairs(contrast)),
    )


def _medians(contrast: PilotContrast) -> list[Block]:
    if not (known := {name: metric for name, metric in contrast.metrics.items() if metric.n}):
        return []
    drawing = reductions_drawing({f"{_METRICS[name][0]} saved": metric for name, metric in known.items()})
    return [
        Paragraph("These medians leave out every pair in which a job failed, so the bill can tell another story."),
        *notes(f"{contrast.treatment} in the median valid pair", [_median(m, *_METRICS[n]) for n, m in known.items()]),
        Figure("effect", drawing, "A dot is a median, and a bar its interval."),
    ]


def _median(metric: Metric, measure: str, less: str) -> str:
    def size(reduction: float | None) -> str:
        return f"{abs(reduction):.1%} {less if reduction > 0 else 'more'}" if reduction else "no change"

    grounds = counted(metric.n, "pair")
    if metric.interval and any(metric.interval):
        low, high = metric.interval
        grounds += f"; {(metric.level or 0) * 100:g}% interval: {size(high)} to {size(low)}"
    return f"{measure}: {size(metric.value)} ({grounds})"


def _pairs(contrast: PilotContrast) -> list[Block]:
    pairs, lost = contrast.pairs, contrast.not_valid
    counts = [[name.replace("_", " "), why, f"{pairs[name]:,}"] for name, why in _STATUSES.items() if pairs[name]]
    rows = [[pair.task, pair.status.replace("_", " "), str(pair.repetition)] for pair in lost]
    listed = Table([["task", "status", "repetition"], *rows], left=2)
    return [
        Paragraph(f"{A_PAIR} The suite has {counted(pairs['planned'], 'pair')}."),
        Table([["status", "meaning", "pairs"], *counts], left=2),
        *([Folded("Table of the pairs that are not valid", listed)] if lost else []),
    ]


def _unmet_notes(pilot: Pilot) -> list[str]:
    return [
        f"{contrast.treatment}: " * bool(pilot.contrasts[1:])
        + f"{each.threshold} is {str(each.required).lower()}; found {'none' if each.found is None else each.found}"
        for contrast in pilot.contrasts
        for each in unmet_thresholds(pilot, contrast)
    ]
