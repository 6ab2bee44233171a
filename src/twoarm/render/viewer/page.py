"""The viewer's page: a grid that is there at once, and each task's jobs as JSON that is parsed only when wanted."""

import base64
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import msgspec
from markupsafe import Markup

from twoarm.analysis.explanation import Explanation, TaskExplanation, explanation, mean_of
from twoarm.analysis.jobs import JobRow, job_rows, view_of
from twoarm.analysis.pilot import Pilot
from twoarm.analysis.registered import Results
from twoarm.analysis.suites import read_suite, unblinded
from twoarm.core.errors import Finding, Refused, counted
from twoarm.render import explanation_text as words
from twoarm.render.accounting import closing_notes, cost_sentence
from twoarm.render.job_text import result_words
from twoarm.render.output_files import paths_for, refuse_own_files, write
from twoarm.render.report.markup import templates
from twoarm.render.text import inert, paragraphs
from twoarm.render.viewer.panels import Panel, panel_of
from twoarm.study.load import Study

# In characters of transcripts and diffs. benchmarks/view.py times the opening of such a page.
MAX_IN_ALL = 24_000_000
MAX_FOR_A_JOB = 400_000


@dataclass(frozen=True)
class Contents:
    """Counts of jobs: all that were launched, those whose transcripts the page has, and those of them that it cuts."""

    jobs: int
    with_transcripts: int
    cut: int


def write_viewer(study: Study, suite_id: str, out: Path, version: int | None = None) -> Contents:
    """Write the page that sets a suite's jobs side by side to `out`."""
    if out.suffix.lower() != ".html":
        raise Refused(Finding("unknown_format", "The page's name must end in .html.", str(out)))
    paths, results = paths_for(out), unblinded(read_suite(study, suite_id, version))
    refuse_own_files(paths, study)
    location, ledger = study.location, results.ledger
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
    write({out: inert(_html(results, rows, panels, contents)).encode()})
    return contents


def _content_sentences(contents: Contents) -> list[str]:
    """What the page holds and lacks, the warning first."""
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
    return f"{opening}\n{paragraphs(_content_sentences(contents))}".rstrip()


def _filters(explained: Explanation, jobs: list[JobRow]) -> list[str]:
    """The page's filters that a task's jobs, or one repetition's, pass. Treatments may be both better and worse."""
    outcome = explained.ranked_by
    control, *treatments = (mean_of((job for job in jobs if job.arm == arm), outcome.id) for arm in explained.arms)
    changes = [round(each - control, 9) for each in treatments if each is not None and control is not None]
    gains = [each if outcome.better == "higher" else -each for each in changes]
    passes = {
        "differs": any(gains),
        "better": any(each > 0 for each in gains),
        "worse": any(each < 0 for each in gains),
        "failed": any(job.accepted is False for job in jobs),
        "unused": any(job.uptake is False for job in jobs),
    }
    return [name for name, holds in passes.items() if holds]


def _task_data(explained: Explanation, task: TaskExplanation, jobs: list[JobRow], panels: list[Panel]) -> Markup:
    """JSON with no `<` or `&` in it, so that a browser takes all of it as text, unchanged."""
    repetitions = groupby(jobs, lambda job: job.repetition)
    document = {
        "jobs": panels,
        "filters": {repetition: _filters(explained, [*block]) for repetition, block in repetitions},
        "failures": [[*map(inert, row)] for row in words.failure_rows(explained, task)],
    }
    return Markup(msgspec.json.encode(document).decode().replace("<", "\\u003c").replace("&", "\\u0026"))


def _html(
    results: Results | Pilot, rows: dict[str, list[JobRow]], panels: dict[str, list[Panel]], contents: Contents
) -> str:
    explained = explanation(results)
    script = "".join(templates().get_template(name).render() for name in ("panel.js", "view.js"))
    page = templates().get_template("view.html")
    return page.render(
        explained=explained,
        rows=rows,
        data={task.id: _task_data(explained, task, rows[task.id], panels[task.id]) for task in explained.tasks},
        filters={task: _filters(explained, jobs) for task, jobs in rows.items()},
        withdrawn={each.withdraw for each in results.progress.amendments},
        cost=cost_sentence(results),
        caveats=closing_notes(results),
        notes=_content_sentences(contents),
        warns=bool(contents.with_transcripts),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        words=words,
        result_words=result_words,
    )
