"""The page: a grid that is there at once, and each task's jobs as JSON that is parsed only when it is wanted."""

import base64
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from twoarm.analysis.explanation import Explanation, TaskExplanation, explanation
from twoarm.analysis.jobs import JobRow, job_rows, view_of
from twoarm.analysis.pilot import Pilot
from twoarm.analysis.registered import Results
from twoarm.core.errors import Finding, Refused, counted
from twoarm.render import explanation_text as words
from twoarm.render.job_text import result_words
from twoarm.render.numbers import amount
from twoarm.render.text import inert, paragraphs
from twoarm.render.viewer.panels import Panel, panel_of
from twoarm.study.location import Location

# In characters of transcripts and diffs. benchmarks/view.py times the opening of such a page.
MAX_IN_ALL = 24_000_000
MAX_FOR_A_JOB = 400_000


@dataclass(frozen=True)
class Contents:
    """Counts of jobs: all that were launched, those whose transcripts the page has, and those of them that it cuts."""

    jobs: int
    with_transcripts: int
    cut: int


def refuse_other_formats(out: Path) -> None:
    if out.suffix.lower() != ".html":
        raise Refused(Finding("unknown_format", "The page's name must end in .html.", str(out)))


def page_of(location: Location, results: Results | Pilot) -> tuple[bytes, Contents]:
    found, ledger = explanation(results), results.ledger
    assert ledger
    rows: defaultdict[str, list[JobRow]] = defaultdict(list)
    for row in job_rows(results, results.plan.order):
        rows[row.task].append(row)
    launched = {row.id for jobs in rows.values() for row in jobs if row.status != "not_run"}
    allowance = min(MAX_FOR_A_JOB, MAX_IN_ALL // max(1, len(launched)))
    panels = {
        task: [panel_of(row, view_of(location, ledger, row), allowance) for row in jobs] for task, jobs in rows.items()
    }
    every = [each for jobs in panels.values() for each in jobs]
    contents = Contents(len(launched), sum(each.kept for each in every), sum(each.cut for each in every))
    data = {task.id: _task_data(panels[task.id], words.failure_rows(found, task)) for task in found.tasks}
    return _html(found, rows, data, contents).encode(), contents


def content_sentences(contents: Contents) -> list[str]:
    """The warning comes first."""
    absent = contents.jobs - contents.with_transcripts
    warning = "This file holds agents' transcripts and diffs, which can show private code, hidden tests and secrets."
    lacking = (
        f"The transcripts and diffs of {absent:,} of {counted(contents.jobs, 'job')} are not in this copy of the "
        "study: they stay in .twoarm/ where it ran, and git leaves that out."
    )
    cut = f"To open quickly, it shortens the longest texts of {counted(contents.cut, 'job')}; `twoarm show` has more."
    return [
        *[f"{warning} Read it before you share it."] * bool(contents.with_transcripts),
        *[lacking] * bool(absent),
        *[cut] * bool(contents.cut),
    ]


def written_text(out: Path, contents: Contents) -> str:
    opening = f"Wrote {counted(contents.jobs, 'job')} to {out}. Open it in a browser:\n  {out.resolve().as_uri()}"
    return f"{opening}\n{paragraphs(content_sentences(contents))}".rstrip()


def _task_data(jobs: list[Panel], failures: list[list[str]]) -> Markup:
    """With no `<` or `&` in it, a browser takes all of it as text, unchanged."""
    document = {"jobs": jobs, "failures": [[*map(inert, row)] for row in failures]}
    return Markup(msgspec.json.encode(document).decode().replace("<", "\\u003c").replace("&", "\\u0026"))


def _leaning(found: Explanation, task: TaskExplanation) -> str:
    """Which of the filters `better` and `worse` the task passes: both, if treatments disagree."""
    control, *treatments = task.means.values()
    changes = [round(each - control, 9) for each in treatments if each is not None and control is not None]
    rising = found.ranked_by.better == "higher"
    return " ".join(sorted({"better" if (each > 0) == rising else "worse" for each in changes if each}))


def _html(found: Explanation, rows: dict[str, list[JobRow]], data: dict[str, Markup], contents: Contents) -> str:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*map(jinja2.PackageLoader, ("twoarm.render.viewer", "twoarm.render.report"))]),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html"]),
        finalize=lambda value: inert(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = "\n".join(templates.get_template(name).render() for name in ("panel.js", "view.js"))
    return templates.get_template("view.html").render(
        found=found,
        rows=rows,
        data=data,
        notes=content_sentences(contents),
        warns=bool(contents.with_transcripts),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        words=words,
        amount=amount,
        leaning=_leaning,
        result_words=result_words,
    )
