"""The `twoarm` command. Commands import their work when called, so that `--help` stays quick."""

import gc
from pathlib import Path

import click

from twoarm.cli import power, results, setup, tables, trial, verify
from twoarm.cli.output import INTERRUPTED, refusal, show
from twoarm.core.errors import Finding, Refused
from twoarm.core.version import __version__


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In their order of use."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> None:
        as_json = "--json" in ctx.args
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:
            raise SystemExit(INTERRUPTED) from None
        except click.UsageError as error:
            misplaced = isinstance(error, click.NoSuchOption) and error.option_name == "-C"
            message = "-C goes before the command: twoarm -C DIR COMMAND" if misplaced else error.format_message()
            if as_json or misplaced:
                show(refusal(Refused(Finding("usage", message))), as_json)
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "-C",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The study, or a folder inside it. Default: the current folder.",
)
@click.version_option(__version__, prog_name="twoarm", message="%(prog)s %(version)s")
@click.pass_context
def main(context: click.Context, folder: Path) -> None:
    """Find out, by a pre-registered paired trial, whether a change to a coding agent helps."""
    # Records and rows hold no cycles, and searching them for some would take a good part of the time.
    gc.set_threshold(100_000)
    context.obj = folder


for _command in (
    *(trial.demo, *setup.COMMANDS, setup.importing, power.power),
    *(trial.check, trial.register, trial.run, trial.skip, trial.amend),
    *(results.summary, results.explain, results.view, results.show, verify.verify, results.report, results.cite),
    *(tables.export, tables.analyse),
    *(setup.schema, setup.completion),
):
    main.add_command(_command)
