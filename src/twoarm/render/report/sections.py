"""The sections that more than one kind of outline has: outcomes, strata and tasks."""

from collections.abc import Sequence

from twoarm.analysis.comparison import Comparison, StratumResult
from twoarm.analysis.observations import TaskResult, TaskResults
from twoarm.core.errors import counted
from twoarm.render import numbers
from twoarm.render.outline import Block, Figure, Folded, Paragraph, Table
from twoarm.render.report.charts import outcomes_drawing, pairs_drawing, profile_drawing, strata_drawing
from twoarm.study.outcomes import Outcome

Arms = tuple[str, str]

_MAX_NAMED_TASKS = 40
_MAX_DRAWN_STRATA = 24
_MEANINGS = {
    "acceptance": "the share of jobs whose work passed the checks",
    "spend": "what a job cost",
    "wall_time": "the time that the agent took",
    "tokens": "all that the model read and wrote",
    "cost_per_accepted": "an arm's spend over its accepted jobs",
}


def meanings(comparisons: Sequence[Comparison]) -> list[str]:
    names = [each.outcome for each in comparisons]
    clauses = "; ".join(f"{name} is {_MEANINGS[name]}" for name in names if name in _MEANINGS)
    return [f"Here {clauses}."] if clauses else []


def interval_caption(comparison: Comparison) -> str:
    if comparison.interval is None:
        return "The dot is the estimate. It takes two tasks to give an interval."
    return (
        f"The dot is the estimate. The bar is its {numbers.level(comparison)} interval: the true differences that fit "
        "these results. If the bar reaches the line at zero, the results also fit there being no difference."
    )


def outcomes_figure(outcomes: Sequence[Comparison], arms: Arms) -> list[Block]:
    known = [each for each in outcomes if each.difference is not None]
    caption = f"Each outcome has its own scale. A dot left of zero means lower with {arms[1]} than with {arms[0]}."
    return [Figure("outcomes", outcomes_drawing(known), caption)] if known else []


def strata_blocks(strata: Sequence[StratumResult], arms: Arms) -> list[Block]:
    if len(strata) < 2:
        return []
    outcome, table = strata[0].outcome, Table(numbers.comparison_rows(strata, "stratum", *arms))
    opening = Paragraph(
        f"A stratum is a group of tasks. These are the differences in {outcome} within each, for description only: "
        "small groups often differ by chance alone."
    )
    if len(strata) > _MAX_DRAWN_STRATA:
        return [opening, Folded(f"Table of all {len(strata):,} strata", table)]
    known = [each for each in strata if each.difference is not None]
    caption = (
        f"A dot right of zero means higher {outcome} with {arms[1]} than with {arms[0]}.{_in_points(strata[0].of)}"
    )
    return [opening, *([Figure("strata", strata_drawing(known), caption)] if known else []), table]


def task_blocks(results: TaskResults, arms: Arms) -> list[Block]:
    lead = results.outcomes[0]
    compared = [task for task in results.tasks if task.difference is not None]
    if not compared:
        return []
    compared.sort(key=lambda task: (-(task.difference or 0), -task.means[lead.id][0]))
    differences = [task.difference or 0 for task in compared]
    higher, lower = sum(each > 0 for each in differences), sum(each < 0 for each in differences)
    tally = (
        f"Of {counted(len(compared), 'task')}, {lead.id} was higher with {arms[1]} on {higher:,}, higher with "
        f"{arms[0]} on {lower:,}, and the same on {len(compared) - higher - lower:,}."
    )
    if rest := len(results.tasks) - len(compared):
        tally += f" This leaves out {counted(rest, 'task')} that could not be compared."
    if len(compared) <= _MAX_NAMED_TASKS:
        drawing = pairs_drawing(lead, compared, *arms)
        caption = f"Each task's mean {lead.id} in each arm. A dot inside its ring means that the arms were level."
    else:
        drawing = profile_drawing(lead, differences, *arms)
        caption = f"Each task is a thin bar, as tall as its difference. Level tasks leave a gap.{_in_points(lead)}"
    # Tasks in which the arms differ most, either way, come first.
    ranked = sorted(results.tasks, key=lambda task: (task.difference is None, -abs(round(task.difference or 0, 9))))
    title = f"Table of {counted(len(ranked), 'task')}, the largest differences first"
    table = Folded(title, _task_table(TaskResults(results.outcomes, ranked), arms))
    return [Paragraph(tally), Figure("tasks", drawing, caption), table]


def _in_points(outcome: Outcome) -> str:
    return " The scale is in percentage points." if outcome.binary else ""


def _task_table(results: TaskResults, arms: Arms) -> Table:
    lead, *others = results.outcomes
    grouped = len({task.stratum for task in results.tasks}) > 1
    header = ["task", *["group"] * grouped, *arms, "difference", *(f"{each.id}, arm by arm" for each in others)]
    rows = [
        [
            task.id,
            *[task.stratum or ""] * grouped,
            *_lead_cells(task, lead),
            numbers.change(lead, task.difference),
            *(" → ".join(_means(task, each)) if each.id in task.means else numbers.UNKNOWN for each in others),
        ]
        for task in results.tasks
    ]
    return Table([header, *rows], left=1 + grouped)


def _means(task: TaskResult, outcome: Outcome) -> list[str]:
    return numbers.amounts(outcome, task.means.get(outcome.id, (None, None)))


def _lead_cells(task: TaskResult, lead: Outcome) -> list[str]:
    if lead.id != "acceptance" or "acceptance" not in task.means:
        return _means(task, lead)
    return [f"{mean * jobs:,.0f} of {jobs:,}" for mean, jobs in zip(task.means["acceptance"], task.jobs, strict=True)]
