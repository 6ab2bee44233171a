"""`import`: tasks in other formats."""

from pathlib import Path

import click

from twoarm.cli.output import Answer, answers


@click.group("import")
def importing() -> None:
    """Add tasks that were written for another tool."""


@importing.command()
@click.argument("paths", type=click.Path(path_type=Path), nargs=-1, required=True, metavar="PATH...")
@answers
@click.pass_obj
def harbor(folder: Path, /, paths: tuple[Path, ...]) -> Answer:
    """Add Harbor's task folders, or folders of them.

    Each is copied into the study under its folder's name. Its solve.sh is the reference, and a reward of 1 or more is
    acceptance. It exits with 1 if no task could be imported.

    \b
    twoarm import harbor ../terminal-bench
    """
    from twoarm.authoring.harbor_import import import_harbor, imported_text
    from twoarm.operations.command_lines import command_line
    from twoarm.study.load import Study

    imported = import_harbor(study := Study(folder), paths)
    return Answer(imported, lambda: imported_text(imported, command_line(study)), 0 if imported.tasks else 1)
