"""`cite`: a summary's figures in Markdown, never typed."""

from collections.abc import Sequence
from pathlib import Path

import click

from twoarm.cli.output import Answer, answers, tell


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
    from twoarm.render import citing
    from twoarm.study.load import Study

    cited = citing.cite(Study(folder), files, check=check)
    for finding in () if check else cited.findings:
        tell(str(finding))
    return Answer(cited, lambda: citing.cited_text(cited, check=check), int(check and bool(cited.findings)))
