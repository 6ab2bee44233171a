"""`init`, `import`, and the commands for editors and shells."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from twoarm.cli.output import Answer, answers
from twoarm.cli.tasks import (
    PATH,
    answer_in,
    given,
    image_option,
    repo_option,
    together,
)
from twoarm.harnesses.registry import BUILT_IN, DEFAULT_HARNESS, HARNESSES

if TYPE_CHECKING:
    from twoarm.authoring.init import Choices

other_model_option = click.option("--other-model", metavar="NAME", help="Try this model, with the same instructions.")
agent_options = together(
    click.option(
        "--harness", metavar="NAME", help=f"{', '.join(BUILT_IN)}, or an installed one. Default: {DEFAULT_HARNESS}."
    ),
    click.option("--model", metavar="NAME", help="Default: the agent's usual one."),
    click.option("--command", metavar="COMMAND", help="Any other agent. Its prompt is {prompt}, or on standard input."),
    click.option(
        "--gateway", type=click.Choice(["anthropic", "openai", "google"]), help="The provider of a --command."
    ),
    click.option("--cap", type=float, metavar="USD", help="The most that one session may spend. Default: 2."),
    click.option(
        "--sandbox",
        type=click.Choice(["auto", "bubblewrap", "docker", "none"]),
        help="Default: auto, or docker with --image.",
    ),
    image_option,
    click.option("--expose", type=PATH, multiple=True, help="A path that jobs may read. May be repeated."),
    click.option("--pass-env", multiple=True, metavar="NAME", help="A variable for the agent. May be repeated."),
    click.option("--allow-host", multiple=True, metavar="HOST", help="A host that jobs may reach. May be repeated."),
)


@click.command()
@click.argument("directory", type=PATH, required=False, metavar="[DIR]")
@repo_option
@click.option(
    "--treatment", type=PATH, multiple=True, help="Instructions, a skill, or a folder to lay in. May be repeated."
)
@click.option("--control", type=PATH, help="The same for the control arm. Default: what a treatment replaces.")
@other_model_option
@agent_options
@click.option("--ceiling", type=float, metavar="USD", help="No job of the trial starts past this spend. Default: 200.")
@click.option("--repetitions", type=int, metavar="R", help="Runs of each task in each arm. Default: stratify chooses.")
@click.option("--effect", type=float, metavar="E", help="The gain to detect. Default: 0.2, or 20 points.")
@click.option("--alpha", type=float, metavar="A", help="The chance of a false verdict. Default: 0.05.")
@click.option("--seed", type=int, metavar="N", help="The run order's seed. Default: a fresh one.")
@answers
@click.pass_obj
def init(folder: Path, /, directory: Path | None, **asked: Any) -> Answer:
    """Start a study: two arms, a pilot and a trial.

    DIR is the current folder unless given, and nothing in it is overwritten. On a terminal it asks for the agent, the
    model and the ceiling, unless flags give them.

    \b
    twoarm init --repo ../shop
    twoarm init study --treatment drafts/AGENTS.md
    """
    from twoarm.authoring import init as starting
    from twoarm.authoring.messages import init_text

    target = directory or folder
    starting.refuse_existing_study(target)
    choices = starting.Choices(**given(asked))
    if sys.stdin.isatty() and sys.stderr.isatty():
        choices = _ask(choices, starting.DEFAULT_CEILING)
    return answer_in(starting.init(target, choices), init_text, target)


def _ask(choices: "Choices", ceiling: float) -> "Choices":
    def ask(name: str, question: str, **how: Any) -> "Choices":
        is_open = getattr(choices, name) is None
        return replace(choices, **{name: click.prompt(question, err=True, **how)}) if is_open else choices

    if not choices.command:
        choices = ask("harness", "Agent", type=click.Choice(list(HARNESSES)), default=DEFAULT_HARNESS)
    if (harness := HARNESSES.get(choices.harness or "command")) and harness.needs == "model":
        choices = ask("model", "Model", default=harness.usual_model)
    elif harness:
        choices = ask("command", "Command that runs the agent")
    return ask("ceiling", "Ceiling in dollars", type=click.FloatRange(0, min_open=True), default=ceiling)


@click.command()
@click.argument("kind", type=click.Choice(["methodology", "suite", "task", "protocols"]))
@answers
def schema(kind: str) -> Answer:
    """Print the JSON Schema of a declaration, for editors."""
    from twoarm.authoring.declarations import json_schema

    document = json_schema(kind)
    return Answer(document, lambda: json.dumps(document, indent=2))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script for a shell's tab completion.

    \b
    eval "$(twoarm completion bash)"    # in ~/.bashrc
    eval "$(twoarm completion zsh)"     # in ~/.zshrc, after compinit
    twoarm completion fish > ~/.config/fish/completions/twoarm.fish
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "twoarm", "_TWOARM_COMPLETE", f"{shell}_source")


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
    from twoarm.authoring.harbor import import_harbor
    from twoarm.authoring.messages import imported_text
    from twoarm.study.load import Study

    imported = import_harbor(Study(folder), paths)
    return answer_in(imported, imported_text, folder, 0 if imported.tasks else 1)
