"""The commands that lead from a repository to a study, and those for editors and shells."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from twoarm.cli.arguments import complete_suite, suite_argument
from twoarm.cli.output import HALTED, INTERRUPTED, Answer, answers, tell
from twoarm.harnesses.registry import BUILT_IN, HARNESSES, USUAL

if TYPE_CHECKING:
    from twoarm.authoring.init import Choices

SANDBOXES = click.Choice(["auto", "bubblewrap", "docker", "none"])
PATH = click.Path(path_type=Path)

image_option = click.option("--image", metavar="NAME", help="Prove in this Docker image. Default: as the suites do.")
jobs_option = click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 256),
    default=lambda: min(os.cpu_count() or 1, 4),
    metavar="N",
    help="Tasks to prove at once. Default: one a processor, up to 4.",
)


def _answer(document: Any, text: Callable[[Any, str], str], folder: Path, exit_code: int = 0) -> Answer:
    """`text` also gets the start of a command for this study, so that the next one can be pasted."""
    from twoarm.operations import command_line
    from twoarm.study.load import Study

    if halt := getattr(document, "halt", None):
        exit_code = INTERRUPTED if halt.code == "interrupted" else HALTED
    return Answer(document, lambda: text(document, command_line(Study(folder))), exit_code)


@click.command()
@click.argument("directory", type=PATH, required=False, metavar="[DIR]")
@click.option("--repo", type=PATH, help="The repository whose agent set-up is on trial. Default: this one.")
@click.option(
    "--treatment", type=PATH, multiple=True, help="Instructions to try, or a folder to lay in. May be repeated."
)
@click.option("--control", type=PATH, help="The same for the control arm. Default: what a treatment replaces.")
@click.option("--harness", metavar="NAME", help=f"{', '.join(BUILT_IN)}, or an installed one. Default: {USUAL}.")
@click.option("--model", metavar="NAME", help="Default: the agent's usual one.")
@click.option("--command", metavar="COMMAND", help="Any other agent, which reads its prompt on standard input.")
@click.option("--cap", type=float, default=2, metavar="USD", help="The most that one session may spend. Default: 2.")
@click.option("--ceiling", type=float, metavar="USD", help="No job of the trial starts past this spend. Default: 200.")
@click.option("--repetitions", type=int, default=3, metavar="R", help="Runs of each task in each arm. Default: 3.")
@click.option("--effect", type=float, default=0.2, metavar="E", help="The gain to detect. Default: 0.2, or 20 points.")
@click.option("--alpha", type=float, default=0.05, metavar="A", help="The chance of a false verdict. Default: 0.05.")
@click.option("--seed", type=int, metavar="N", help="The run order's seed. Default: a fresh one.")
@click.option("--sandbox", type=SANDBOXES, default="auto", help="Default: auto, or docker with --image.")
@click.option("--image", metavar="NAME", help="The Docker image in which jobs run.")
@click.option("--expose", type=PATH, multiple=True, help="A path that the sandbox shows, read-only. May be repeated.")
@click.option("--pass-env", multiple=True, metavar="NAME", help="A variable that the agent inherits. May be repeated.")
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
    from twoarm.authoring.texts import init_text

    target = directory or folder
    starting.refuse_existing_study(target)
    choices = starting.Choices(**asked)
    if sys.stdin.isatty() and sys.stderr.isatty():
        choices = _ask(choices, starting.USUAL_CEILING)
    return _answer(starting.init(target, choices), init_text, target)


def _ask(given: "Choices", ceiling: float) -> "Choices":
    def ask(name: str, question: str, **how: Any) -> "Choices":
        asked = getattr(given, name) is None
        return replace(given, **{name: click.prompt(question, err=True, **how)}) if asked else given

    given = given if given.command else ask("harness", "Agent", type=click.Choice(list(HARNESSES)), default=USUAL)
    if (harness := HARNESSES.get(given.harness or "command")) and harness.needs == "model":
        given = ask("model", "Model", default=harness.usual_model)
    elif harness:
        given = ask("command", "Command that runs the agent")
    return ask("ceiling", "Ceiling in dollars", type=click.FloatRange(0, min_open=True), default=ceiling)


@click.command()
@click.argument("repo", type=PATH)
@click.option(
    "--verify",
    required=True,
    metavar="COMMAND",
    help="Runs the tests. {tests} stands for the test files that a commit touched, {test_dirs} for their folders.",
)
@click.option("--prepare", multiple=True, metavar="COMMAND", help="Run first, such as 'npm ci'. May be repeated.")
@click.option("--tests", multiple=True, metavar="GLOB", help="Where tests lie, if not where usual. May be repeated.")
@click.option(
    "--limit",
    type=click.IntRange(1, 100_000),
    default=100,
    metavar="N",
    help="Stop when the study has this many tasks from these commits. Default: 100.",
)
@click.option("--rev", default="HEAD", metavar="RANGE", help="The commits, such as main or v1.0..main. Default: HEAD.")
@click.option("--first-parent", is_flag=True, help="Take each merged branch as one change, not commit by commit.")
@click.option(
    "--max-lines", type=click.IntRange(1), default=2000, metavar="N", help="Drop larger fixes. Default: 2000."
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 31_536_000),
    default=600,
    metavar="SECONDS",
    help="For each command. Default: 600.",
)
@click.option("--retry", is_flag=True, help="Try again the commits that an earlier run dropped.")
@image_option
@jobs_option
@answers
@click.pass_obj
def mine(folder: Path, /, **asked: Any) -> Answer:
    """Add tasks from a repository's history.

    It tries the commits that change both code and tests, newest first, and keeps those whose tests fail before and
    pass after, twice over. Run it again to resume.

    \b
    twoarm mine ../shop --verify "python -m pytest {tests}"
    twoarm mine ../web --prepare "npm ci" --verify "npx vitest run {tests}"
    """
    from twoarm.authoring.mining import mine as mining
    from twoarm.authoring.mining.request import Request
    from twoarm.authoring.texts import mine_text

    return _answer(mining.mine(folder, Request(**asked), tell), mine_text, folder)


@click.command()
@click.argument("tasks", nargs=-1, metavar="[TASK]...")
@click.option("--cuts", metavar="N,N", help="The most lines of a small and of a medium task. Default: by thirds.")
@click.option(
    "--into",
    multiple=True,
    metavar="SUITE",
    shell_complete=complete_suite,
    help="Write the strata into this suite. May be repeated.",
)
@click.option(
    "--sample",
    type=click.IntRange(1),
    default=10,
    metavar="N",
    help="The tasks that a pilot, a suite with no registration, gets. Default: 10.",
)
@click.option("--hold-out", is_flag=True, help="Keep the pilot's tasks out of the registered suite.")
@answers
@click.pass_obj
def stratify(folder: Path, /, **asked: Any) -> Answer:
    """Group tasks by the lines that their references change.

    --into keeps a suite's comments, and the cut-offs that it already has. It also fills a pilot that has no task yet.

    \b
    twoarm stratify --into main
    twoarm stratify --cuts 10,50
    """
    from twoarm.authoring import stratify as stratifying
    from twoarm.authoring.texts import stratify_text

    return _answer(stratifying.stratify(folder, stratifying.Request(**asked)), stratify_text, folder)


@click.command()
@click.argument("tasks", nargs=-1, metavar="[TASK]...")
@click.option("--record", is_flag=True, help="Write tests.json for each sound task that has none, as mine does.")
@image_option
@jobs_option
@answers
@click.pass_obj
def references(folder: Path, /, **asked: Any) -> Answer:
    """Prove that tasks start unsolved and can be solved.

    The hidden tests must fail at the start and pass with the reference, twice over. Exits 1 if a task does not hold,
    and shows what its tests printed. No agent runs.
    """
    from twoarm.authoring.references import Request, prove_references
    from twoarm.authoring.texts import references_text

    document = prove_references(folder, Request(**asked), tell)
    sound = document.tasks and all(task.ok for task in document.tasks)
    return _answer(document, references_text, folder, 0 if sound else 1)


@click.command()
@click.argument("suite", required=False, shell_complete=complete_suite)
@answers
@click.pass_obj
def review(folder: Path, /, suite: str | None) -> Answer:
    """List flagged prompts, and tasks that no job solved.

    It reads the pilots' jobs, or those of SUITE, and names the tests that every job on a task failed. Costs nothing.
    """
    from twoarm.authoring import review as reviewing
    from twoarm.authoring.review_texts import review_text

    return _answer(reviewing.review(folder, suite), review_text, folder)


@click.command()
@suite_argument
@click.argument("tasks", nargs=-1, metavar="[TASK]...")
@click.option("--ceiling", type=float, required=True, metavar="USD", help="The most that this command may spend.")
@click.option("--flagged", is_flag=True, help="Only the tasks that still have a Review line.")
@answers
@click.pass_obj
def describe(folder: Path, /, **asked: Any) -> Answer:
    """Pay a suite's agent to rewrite prompts as issues.

    The control's agent sees each task's tree, reference and hidden tests. An issue that quotes the fix is not used.
    The earlier prompt is kept beside the new one, and task.yaml says that a model wrote it. Run it again to go on.

    \b
    twoarm describe main --flagged --ceiling 5
    """
    from twoarm.authoring import describe as describing
    from twoarm.authoring.review_texts import describe_text

    return _answer(describing.describe(folder, describing.Request(**asked), tell), describe_text, folder)


@click.command()
@click.argument("kind", type=click.Choice(["methodology", "suite", "task"]))
@answers
def schema(kind: str) -> Answer:
    """Print the JSON Schema of a declaration, for editors."""
    from twoarm.authoring.schemas import json_schema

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


COMMANDS = (init, mine, references, stratify, review, describe)
