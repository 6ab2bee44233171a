"""`report`: a suite's result as a page to publish."""

from pathlib import Path

import click

from twoarm.cli.arguments import suite_argument, suite_version_option
from twoarm.cli.output import Answer, answers
from twoarm.findings import counted, listing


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
    from twoarm.render.report import files
    from twoarm.render.report.suites import report_of
    from twoarm.results.own_files import refuse_own_files
    from twoarm.results.suites import read_suite
    from twoarm.study.load import Study

    paths, study = files.paths_for(out), Study(folder)
    summary = read_suite(study, suite, suite_version)
    refuse_own_files(paths, study)
    wanted = files.files_of(report_of(summary), out)
    stale = [str(path) for path in files.out_of_date(wanted)]
    figures = [str(path) for path, content in wanted.items() if content and path != out]
    document = {"file": str(out), "figures": figures, "out_of_date": stale}
    whole = f"{out} and its {counted(len(figures), 'figure')}" if figures else str(out)
    if not check:
        files.write(wanted)
        return Answer(document, lambda: f"Wrote {whole}.")
    remedy = f"Out of date or missing: {listing(stale)}. To update, run the same command without --check."
    return Answer(document, lambda: remedy if stale else f"Up to date: {whole}.", int(bool(stale)))
