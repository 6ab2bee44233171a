"""Jobs as a table, one row each."""

from collections.abc import Sequence

from twoarm.render.comparison import amounts
from twoarm.render.text import blocks, paragraph, table
from twoarm.results.job_rows import JobRow
from twoarm.results.job_view import JobList
from twoarm.study.outcomes import BUILT_IN_OUTCOMES, Outcome

_FIGURES = {"spend": "cost", "wall_time": "time", "tokens": "tokens", "turns": "turns", "tool_calls": "tool calls"}


def job_list_text(listed: JobList) -> str:
    if listed.blinded:
        closing = f"'{listed.suite}' is blinded until its stopping rule is met, so only a void job can be shown."
    else:
        closing = "To read one, add its name to this command, or a unique start of each part of it."
    return blocks(job_table(listed.jobs), paragraph(closing))


def job_table(jobs: Sequence[JobRow]) -> str:
    """A column in which nothing is known is left out."""
    words = {
        "job": [job.id for job in jobs],
        "result": [result_words(job) for job in jobs],
        "uptake": ["" if job.uptake is None else "yes" if job.uptake else "no" for job in jobs],
    }
    figures = {heading: _column(jobs, name) for name, heading in _FIGURES.items()}
    left, right = ([[name, *cells] for name, cells in part.items() if any(cells)] for part in (words, figures))
    return table(list(zip(*left, *right, strict=True)), len(left))


def result_words(job: JobRow) -> str:
    if job.accepted is None:
        return job.status.replace("_", " ")
    return "accepted" if job.accepted else "not accepted"


def _column(jobs: Sequence[JobRow], name: str) -> list[str]:
    values = [job.values.get(name) for job in jobs]
    cells = amounts(BUILT_IN_OUTCOMES.get(name, Outcome(name, name, "lower")), values)
    return ["" if value is None else cell for value, cell in zip(values, cells, strict=True)]
