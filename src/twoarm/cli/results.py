"""The commands that read a trial: `summary`, `verify`, `report`, `cite`, `explain`, `view` and `show`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from twoarm.cli.output import Answer, answers, tell
from twoarm.cli.parameters import complete_suite, complete_task_or_job, suite_argument, suite_version_option
from twoarm.core.errors import Finding, Refused, counted, listing

_RESULTS = ["adopt", "reject", "undecided", "favourable", "unfavourable", "inconclusive"]


@click.command()
@click.argument("suite", required=False, shell_complete=complete_suite)
@suite_version_option
@click.option(
    "--require",
    type=click.Choice(_RESULTS, False),
    multiple=True,
    help="Exit with 1 unless this is the verdict or the decision. If repeated, any one passes.",
)
@click.option("--treatment", metavar="ID", help="Of several treatments, the one that --require is about.")
@click.option("--full", is_flag=True, help="Also print the test, other outcomes, strata, tasks, plan and digests.")
@answers
@click.pass_obj
def summary(
    folder: Path,
    suite: str | None,
    suite_version: int | None,
    require: Sequence[str],
    treatment: str | None,
    full: bool,
) -> Answer:
    """Show a suite's result, or those of all suites."""
    from twoarm.analysis.overview import Overview
    from twoarm.analysis.suites import conclusions, read_suite
    from twoarm.render.summary import overview_json, overview_text, summary_text
    from twoarm.render.summary_json import summary_json
    from twoarm.study.load import Study

    study = Study(folder)
    if suite is None:
        if require or treatment or suite_version is not None:
            raise Refused(
                Finding("no_suite_named", "--require, --treatment and --suite-version are about one suite. Name it.")
            )
        overview = Overview(study)
        return Answer(overview_json(overview), lambda: overview_text(overview, full=full))
    result = read_suite(study, suite, suite_version)
    reached = conclusions(result, treatment) if require or treatment is not None else []
    if failed := bool(require) and not set(require) & set(reached):
        clauses = [f"the {kind} is {each}" for kind, each in zip(("verdict", "decision"), reached, strict=False)]
        tell(f"--require is not met: {', and '.join(clauses) or 'there is no verdict'}.")
    return Answer(summary_json(result), lambda: summary_text(result, full=full), int(failed))


@click.command()
@suite_argument
@click.option(
    "--out", required=True, type=click.Path(path_type=Path, readable=False), metavar="FILE", help="A .html or .md file."
)
@click.option("--check", is_flag=True, help="Write nothing; exit with 1 if the file or its figures are out of date.")
@suite_version_option
@answers
@click.pass_obj
def report(folder: Path, suite: str, out: Path, check: bool, suite_version: int | None) -> Answer:
    """Write a suite's report, as HTML or Markdown.

    HTML is one file that needs no other. Markdown has its figures beside it, as SVG files. The same study always gives
    the same bytes, and a trial that is still running stays blind.
    """
    from twoarm.render.output_files import write_report
    from twoarm.study.load import Study

    files = write_report(Study(folder), suite, out, suite_version, check=check)
    whole = f"{out} and its {counted(len(files.figures), 'figure')}" if files.figures else str(out)
    if check and files.out_of_date:
        remedy = "To update, run the same command without --check."
        return Answer(files, lambda: f"Out of date or missing: {listing(files.out_of_date)}. {remedy}", 1)
    return Answer(files, lambda: f"Up to date: {whole}." if check else f"Wrote {whole}.")


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False), metavar="FILE...")
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 on a stale or typed figure.")
@answers
@click.pass_obj
def cite(folder: Path, files: Sequence[Path], check: bool) -> Answer:
    """Fill a Markdown file's marks with a summary's figures.

    \b
    A mark names a suite and a path of keys in `summary --json`:
      It gained <!-- twoarm main primary.difference --><!-- /twoarm -->.
    """
    from twoarm.render import cite as citing
    from twoarm.study.load import Study

    cited = citing.cite(Study(folder), files, check=check)
    for finding in () if check else cited.findings:
        tell(str(finding))
    return Answer(cited, lambda: citing.cited_text(cited, check=check), int(check and bool(cited.findings)))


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
    from twoarm.analysis.explanation import explanation
    from twoarm.analysis.suites import read_suite, unblinded
    from twoarm.render.explanation_text import explanation_text
    from twoarm.study.load import Study, command_line

    study = Study(folder)
    explained = explanation(unblinded(read_suite(study, suite, suite_version)), task)
    version = () if suite_version is None else ("--suite-version", str(suite_version))
    return Answer(
        explained, lambda: explanation_text(explained, task is None, command_line(study, "show", *version, suite))
    )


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
    from twoarm.render.viewer.page import write_viewer, written_text
    from twoarm.study.load import Study

    contents = write_viewer(Study(folder), suite, out, suite_version)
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
    from twoarm.analysis.jobs import job_view
    from twoarm.render.job_text import job_text
    from twoarm.study.load import Study

    shown = job_view(Study(folder), suite, job, suite_version)
    return Answer(shown, lambda: job_text(shown, raw=raw))


@click.command()
@suite_argument
@suite_version_option
@click.option("--head", metavar="DIGEST", help="A published journal head; shows a cut or redone journal.")
@click.option(
    "--tried",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A file or folder that must be the treatment's.",
)
@click.option("--base", metavar="REF", help="A commit at which --tried must be the control's.")
@click.option("--require", type=click.Choice(_RESULTS, False), multiple=True, help="The result to insist on.")
@click.option("--treatment", metavar="ID", help="Which of several.")
@answers
@click.pass_obj
def verify(folder: Path, /, suite: str, suite_version: int | None, head: str | None, **wanted: Any) -> Answer:
    """Audit a trial, or gate a pull request on it.

    \b
    twoarm verify main --tried AGENTS.md --base origin/main --require adopt
    """
    from twoarm.analysis.pull_request import Requirements
    from twoarm.api import operations
    from twoarm.render.commands import audit_text
    from twoarm.study.load import Study

    requirements = Requirements(**wanted)
    audit = operations.verify(Study(folder), suite, suite_version, head, requirements)
    return Answer(audit, lambda: audit_text(audit, requirements), int(bool(audit.findings)))
