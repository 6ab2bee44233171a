"""`verify`: auditing a trial."""

from pathlib import Path

import click

from twoarm.cli.output import Answer, answers
from twoarm.cli.parameters import suite_argument, suite_version_option


@click.command()
@suite_argument
@suite_version_option
@click.option("--head", metavar="DIGEST", help="A journal head that was published; shows a cut or redone journal.")
@answers
@click.pass_obj
def verify(folder: Path, suite: str, suite_version: int | None, head: str | None) -> Answer:
    """Audit a suite's seal, journal and records."""
    from twoarm.api import operations
    from twoarm.render.commands import audit_text
    from twoarm.study.load import Study

    audit = operations.verify(Study(folder), suite, suite_version, head)
    return Answer(audit, lambda: audit_text(audit), int(bool(audit.findings)))
