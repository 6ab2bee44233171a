"""The report of results made elsewhere."""

from collections.abc import Sequence

from twoarm.importers.exploration import Exploration, explored_results
from twoarm.render.exploration import CAUTION, count_sentences, figure_notes, opening, outcome_rows
from twoarm.render.report import parts
from twoarm.render.report.figures.intervals import effect_drawing
from twoarm.render.report.outline import Figure, Report, Table, notes, paragraph, sections
from twoarm.results.observations import TaskJobs


def exploration_report(analysis: Exploration, tasks: Sequence[TaskJobs]) -> Report:
    results = explored_results(analysis, tasks)
    arms, outcomes = (analysis.control, analysis.treatment), analysis.outcomes
    lead = next(each for each in outcomes if each.outcome == results.outcomes[0].id)
    differences = [
        Figure("effect", effect_drawing(lead, *arms), parts.reading_of_interval(lead)),
        *parts.outcomes_figure([each for each in outcomes if each is not lead], arms),
        Table(outcome_rows(analysis)),
        *paragraph([*parts.meanings(outcomes), *figure_notes(analysis)]),
    ]
    return Report(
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
