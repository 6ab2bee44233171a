"""The commands that look at jobs: `explain`, `view` and `show`."""

from pathlib import Path

import click

from twoarm.cli.arguments import complete_task_or_job, suite_argument, suite_version_option
from twoarm.cli.output import Answer, answers


@click.command()
@suite_argument
@click.argument("task", required=False, shell_complete=complete_task_or_job)
@suite_version_option
@answers
@click.pass_obj
def explain(folder: Path, suite: str, task: str | None, suite_version: int | None) -> Answer:
    """Explore how the arms differ; gives no verdict.

    It gives the tasks that differ most, what failed in each arm, how the agent behaved, and uptake. TASK, or a unique
    start of its name, narrows all of that to one task.
    """
    from twoarm.operations.command_lines import command_line
    from twoarm.render.explanation import explanation_text
    from twoarm.results.explanation import explanation
    from twoarm.results.suites import read_suite, unblinded
    from twoarm.study.load import Study

    study = Study(folder)
    found = explanation(unblinded(read_suite(study, suite, suite_version)), task)
    version = () if suite_version is None else ("--suite-version", str(suite_version))
    return Answer(found, lambda: explanation_text(found, task is None, command_line(study, "show", *version, suite)))


@click.command()
@suite_argument
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="FILE", help="A .html file.")
@suite_version_option
@answers
@click.pass_obj
def view(folder: Path, suite: str, out: Path, suite_version: int | None) -> Answer:
    """Write a page that sets each task's jobs side by side.

    It is one HTML file, which needs no server or network. It holds transcripts and diffs, so it is not for publishing:
    `report` is.
    """
    from twoarm.render.report import files
    from twoarm.render.viewer.page import page_of, refuse_other_formats, written_text
    from twoarm.results.own_files import refuse_own_files
    from twoarm.results.suites import read_suite, unblinded
    from twoarm.study.load import Study

    refuse_other_formats(out)
    paths, study = files.paths_for(out), Study(folder)
    results = unblinded(read_suite(study, suite, suite_version))
    refuse_own_files(paths, study)
    page, contents = page_of(study.location, results)
    files.write({out: page})
    return Answer({"file": str(out), **vars(contents)}, lambda: written_text(out, contents))


@click.command()
@suite_argument
@click.argument("job", required=False, metavar="[TASK|JOB]", shell_complete=complete_task_or_job)
@click.option("--raw", is_flag=True, help="Print what every program printed, in place of the conversation.")
@suite_version_option
@answers
@click.pass_obj
def show(folder: Path, suite: str, job: str | None, raw: bool, suite_version: int | None) -> Answer:
    """List jobs, or show one: its gates, steps and diff.

    A job's name is TASK--ARM--rN. A unique start of each part is enough, as in vat--g--r1. A name that fits several
    jobs of one task lists them.
    """
    from twoarm.render.job import job_text
    from twoarm.results.job_view import job_view
    from twoarm.study.load import Study

    found = job_view(Study(folder), suite, job, suite_version)
    return Answer(found, lambda: job_text(found, raw=raw))


COMMANDS = (explain, view, show)
