"""The commands that read a trial: `summary` and `verify`."""

from collections.abc import Sequence
from pathlib import Path

import click

from twoarm.cli.arguments import complete_suite, suite_argument, suite_version_option
from twoarm.cli.output import Answer, answers, tell
from twoarm.findings import Finding, Refused


@click.command()
@click.argument("suite", required=False, shell_complete=complete_suite)
@suite_version_option
@click.option(
    "--require",
    type=click.Choice(["favourable", "unfavourable", "inconclusive", "adopt", "reject", "undecided"], False),
    multiple=True,
    help="Exit with 1 unless this is the verdict or the decision. If repeated, any one passes.",
)
@click.option("--treatment", metavar="ID", help="Of several treatments, the one that --require is about.")
@answers
@click.pass_obj
def summary(
    folder: Path, suite: str | None, suite_version: int | None, require: Sequence[str], treatment: str | None
) -> Answer:
    """Show a suite's result, or those of all suites."""
    from twoarm.render.overview import overview_json, overview_text
    from twoarm.render.summary import summary_text
    from twoarm.render.summary_json import summary_json
    from twoarm.results.overview import Overview
    from twoarm.results.suites import conclusions, read_suite
    from twoarm.study.load import Study

    study = Study(folder)
    if suite is None:
        if require or treatment or suite_version is not None:
            raise Refused(
                Finding("no_suite_named", "--require, --treatment and --suite-version are about one suite. Name it.")
            )
        overview = Overview(study)
        return Answer(overview_json(overview), lambda: overview_text(overview))
    found = read_suite(study, suite, suite_version)
    reached = conclusions(found, treatment) if require or treatment is not None else []
    if failed := bool(require) and not set(require) & set(reached):
        told = [f"the {kind} is {each}" for kind, each in zip(("verdict", "decision"), reached, strict=False)]
        tell(f"--require is not met: {', and '.join(told) or 'there is no verdict'}.")
    return Answer(summary_json(found), lambda: summary_text(found), int(failed))


@click.command()
@suite_argument
@suite_version_option
@click.option("--head", metavar="DIGEST", help="A journal head that was published; shows a cut or redone journal.")
@answers
@click.pass_obj
def verify(folder: Path, suite: str, suite_version: int | None, head: str | None) -> Answer:
    """Audit a suite's seal, journal and records."""
    from twoarm.operations import verifying
    from twoarm.render.audit import audit_text
    from twoarm.study.load import Study

    audit = verifying.verify(Study(folder), suite, suite_version, head)
    return Answer(audit, lambda: audit_text(audit), int(bool(audit.findings)))
