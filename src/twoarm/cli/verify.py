"""`verify`: auditing a trial, and gating a pull request on it."""

from pathlib import Path
from typing import Any

import click

from twoarm.cli.output import Answer, answers
from twoarm.cli.parameters import suite_argument, suite_version_option

_RESULTS = ["adopt", "reject", "undecided", "favourable", "unfavourable", "inconclusive"]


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
