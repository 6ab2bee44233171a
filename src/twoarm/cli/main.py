"""The `twoarm` command. A subcommand and its work are imported only when called, so that it starts quickly."""

import gc
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

import click

from twoarm.cli.output import INTERRUPTED, refusal, show
from twoarm.core.errors import Finding, Refused
from twoarm.core.version import __version__

# Each command's place in this package, under its heading in --help.
GROUPS = {
    "Start here": (
        "try_command:try_",
        "trial:demo",
        "results:summary",
        "results:report",
        "results:view",
        "results:verify",
    ),
    "A trial step by step": (
        *("setup:init", "tasks:mine", "tasks:stratify", "power:power"),
        *("trial:check", "trial:register", "trial:run", "trial:skip", "trial:amend"),
    ),
    "Better tasks": ("tasks:references", "tasks:review", "tasks:describe", "setup:importing"),
    "Results in depth": ("results:explain", "results:show", "results:cite", "tables:export", "tables:analyse"),
    "Editors and shells": ("setup:schema", "setup:completion"),
}


def _name(place: str) -> str:
    return place.partition(":")[2].replace("importing", "import").removesuffix("_")


_PLACES = {_name(place): place for places in GROUPS.values() for place in places}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _PLACES:
            # click looks here for the nearest name.
            self.commands = {name: resolve_name(f"twoarm.cli.{place}") for name, place in _PLACES.items()}
            return None
        return cast(click.Command, resolve_name(f"twoarm.cli.{_PLACES[cmd_name]}"))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, places in GROUPS.items():
            with formatter.section(heading):
                commands = {_name(place): resolve_name(f"twoarm.cli.{place}") for place in places}
                formatter.write_dl([(f"{name:<10}", each.get_short_help_str(85)) for name, each in commands.items()])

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
