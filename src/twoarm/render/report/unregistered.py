"""Reports that give figures and no verdict: of a suite with no registration, or of results made elsewhere."""

from collections.abc import Sequence

from twoarm.analysis.exploration import Exploration, explored_results
from twoarm.analysis.observations import TaskJobs, task_results
from twoarm.analysis.pilot import Context, Pilot, PilotContrast
from twoarm.analysis.suites import Summary
from twoarm.core.errors import counted
from twoarm.render import pilot_text as words
from twoarm.render import spend as told
from twoarm.render.exploration_text import CAUTION, count_sentences, figure_notes, opening, outcome_rows
from twoarm.render.report import parts
from twoarm.render.report.charts import effect_drawing, reductions_drawing
from twoarm.render.report.outline import (
    Block,
    Figure,
    Folded,
    Outline,
    Paragraph,
    Section,
    Table,
    notes,
    of_treatments,
    paragraph,
    sections,
)
from twoarm.render.report.registered import registered_report
from twoarm.study.outcomes import BUILT_IN_OUTCOMES

_ANSWER = "This suite has no registration, and so no verdict."
_STATUSES = {
    "valid": "both jobs were accepted, and both reported their tokens",
    "missing": "a job has no record",
    "excluded": "the methodology excludes a job",
    "incomparable": "the jobs ran under different conditions",
    "both_failed": "neither job was accepted",
    "control_failed": "only the treatment's job was accepted",
    "treatment_failed": "only the control's job was accepted",
    "usage_unavailable": "a job reported no tokens",
}


def context_report(context: Context) -> Outline:
    share = Paragraph("The share of candidate tokens that was not selected, over the seeds.")
    found = sections(("The reduction", [share, Table(words.metric_rows(context.metrics))]))
    heading = _heading(context.title, context.suite, context.version)
    return Outline(*heading, context.question, _ANSWER, [words.FRESHNESS[context.freshness]], found)


def pilot_report(pilot: Pilot) -> Outline:
    methodology, unmet = pilot.resolved.methodology, [n for c in pilot.contrasts for n in words.unmet_notes(pilot, c)]
    grounds = [*words.freshness_sentences(pilot), *(each.message for each in (*pilot.caveats, *pilot.deviations))]
    if unmet:
        grounds.append(f"It misses {len(unmet):,} of its study's thresholds for publishing, which are listed below.")
    limits = notes("Publication thresholds not met", unmet)
    limits += notes("Earlier versions", told.earlier_notes(pilot.earlier_versions))
    spend = paragraph([told.spend_sentence(pilot.account), *words.stop_sentences(pilot)])
    found = of_treatments({each.treatment: _findings(pilot, each) for each in pilot.contrasts})
    heading = _heading(pilot.resolved.suite.title or methodology.title, pilot.plan.suite, pilot.plan.version)
    return Outline(
        *heading, methodology.question, _ANSWER, grounds, found + sections(("Spend", spend), ("Limits", limits))
    )


def _heading(title: str | None, suite: str, version: int) -> tuple[str, str]:
    return title or f"Suite {suite}", f"Not pre-registered: suite {suite}, version {version}"


def _findings(pilot: Pilot, contrast: PilotContrast) -> list[Section]:
    arms = pilot.plan.control, contrast.treatment
    outcomes = [BUILT_IN_OUTCOMES[name] for name in ("acceptance", "tokens", "spend")]
    planned = {name: task.declared.category for name, task in pilot.resolved.tasks.items()}
    return sections(
        ("The reductions", [*_reductions(contrast, *arms), Table(words.metric_rows(contrast.metrics))]),
        ("Task by task", parts.task_blocks(task_results(outcomes, pilot.comparable(contrast), planned), arms)),
        ("From plan to analysis", _pairs(pilot, contrast)),
    )


def _reductions(contrast: PilotContrast, control: str, treatment: str) -> list[Block]:
    opening = Paragraph(
        f"How much less {treatment} used than {control}: the median over valid pairs, in which "
        "both jobs were accepted. It says nothing of pairs in which a job failed."
    )
    known = {name: metric for name, metric in contrast.metrics.items() if metric.value is not None}
    caption = f"A dot is a median, and a bar its interval. Right of zero, {treatment} used less."
    return [opening, *([Figure("effect", reductions_drawing(known), caption)] if known else [])]


def _pairs(pilot: Pilot, contrast: PilotContrast) -> list[Block]:
    pairs, lost = contrast.pairs, contrast.not_valid
    counts = [[name.replace("_", " "), why, f"{pairs[name]:,}"] for name, why in _STATUSES.items() if pairs[name]]
    rows = [[pair.task, pair.status.replace("_", " "), str(pair.repetition)] for pair in lost]
    each = Folded(
        f"Table of the {counted(len(lost), 'pair')} left out", Table([["task", "status", "repetition"], *rows], 2)
    )
    return [
        Paragraph(f"A pair is one task, run once in each arm. The suite has {counted(pairs['planned'], 'pair')}."),
        Table([["status", "meaning", "pairs"], *counts], left=2),
        *([each] if lost else []),
        *paragraph(
            [words.accepted_sentence(pilot), *told.void_sentences(pilot.account), *told.uptake_sentences(pilot.uptake)]
        ),
    ]


def exploration_report(analysis: Exploration, tasks: Sequence[TaskJobs]) -> Outline:
    results = explored_results(analysis, tasks)
    arms, outcomes = (analysis.control, analysis.treatment), analysis.outcomes
    lead = next(each for each in outcomes if each.outcome == results.outcomes[0].id)
    differences = [
        Figure("effect", effect_drawing(lead, *arms), parts.reading_of_interval(lead)),
        *parts.outcomes_figure([each for each in outcomes if each is not lead], arms),
        Table(outcome_rows(analysis)),
        *paragraph([*parts.meanings(outcomes), *figure_notes(analysis)]),
    ]
    return Outline(
        title=f"{arms[1]} against {arms[0]}",
        kind="Exploratory analysis, not pre-registered",
        question=None,
        answer=opening(analysis),
        grounds=[CAUTION],
        sections=sections(
            ("The differences", differences),
            ("Strata", parts.strata_blocks(analysis.strata, arms)),
            ("Task by task", parts.task_blocks(results, arms)),
            ("From rows to analysis", notes("Left out or uneven", count_sentences(analysis))),
        ),
    )


def report_of(summary: Summary) -> Outline:
    if isinstance(summary, Context):
        return context_report(summary)
    return pilot_report(summary) if isinstance(summary, Pilot) else registered_report(summary)
