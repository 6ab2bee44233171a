"""The commands that make, prove, group and mend a study's tasks."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from twoarm.cli.output import HALTED, INTERRUPTED, Answer, Display, answers
from twoarm.cli.parameters import complete_suite, suite_argument

PATH = click.Path(path_type=Path)

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that have a value, so that a request's own defaults hold for the rest."""
    return {name: value for name, value in flags.items() if value is not None}


repo_option = click.option("--repo", type=PATH, help="The repository. Default: the one that you are in.")
image_option = click.option("--image", metavar="NAME", help="The Docker image in which tests and agents run.")
test_options = together(
    click.option(
        "--verify",
        metavar="COMMAND",
        help="Runs the tests; {tests} stands for a commit's test files, {test_dirs} for their folders. "
        "Default: as each commit's settings say.",
    ),
    click.option(
        "--prepare",
        multiple=True,
        metavar="COMMAND",
        help="Installs what tests need, as 'npm ci' does. May be repeated.",
    ),
)
jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(1, 256), metavar="N", help="Tasks to prove at once. Default: one a core."
)


def answer_in(document: Any, text: Callable[[Any, str], str], folder: Path, exit_code: int = 0) -> Answer:
    """An authoring command's answer. `text` also gets how a command for this study starts, to print the next one."""
    from twoarm.study.load import Study, command_line

    if halt := getattr(document, "halt", None):
        exit_code = INTERRUPTED if halt.code == "interrupted" else HALTED
    return Answer(document, lambda: text(document, command_line(Study(folder))), exit_code)


@click.command()
@click.argument("repository", type=PATH, required=False, metavar="[REPO]")
@repo_option
@test_options
@click.option("--tests", multiple=True, metavar="GLOB", help="Where tests lie, if not where usual. May be repeated.")
@click.option("--limit", type=click.IntRange(1, 100_000), metavar="N", help="Stop at this many tasks. Default: 300.")
@click.option(
    "--unflagged", is_flag=True, help="Pass over commits whose prompts would be flagged, and count no such task."
)
@click.option("--rev", metavar="RANGE", help="The commits, such as main or v1.0..main. Default: HEAD.")
@click.option("--first-parent", is_flag=True, help="Take each merged branch as one change, not commit by commit.")
@click.option("--max-lines", type=click.IntRange(1), metavar="N", help="Drop larger fixes. Default: 2000.")
@click.option("--timeout", type=click.IntRange(1, 31_536_000), metavar="SECONDS", help="For a command. Default: 600.")
@click.option("--retry", is_flag=True, help="Try again the commits that an earlier run dropped.")
@image_option
@jobs_option
@answers
@click.pass_obj
def mine(folder: Path, /, repository: Path | None, repo: Path | None, **asked: Any) -> Answer:
    """Add tasks from a repository's history.

    It tries the commits that change both code and tests, newest first, and keeps those whose tests fail before and
    pass after, twice over. Run it again to resume.

    \b
    twoarm mine ../shop
    twoarm mine ../web --prepare "npm ci" --verify "npx vitest run {tests}"
    """
    from twoarm.authoring.messages import mine_text
    from twoarm.authoring.mining import mine as mining
    from twoarm.authoring.mining.request import MineRequest

    with Display() as display:
        mined = mining.mine(folder, MineRequest(repository or repo or Path(), **given(asked)), display)
    return answer_in(mined, mine_text, folder)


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
@click.option("--sample", type=click.IntRange(1), metavar="N", help="The tasks that a pilot gets. Default: 10.")
@click.option("--hold-out", is_flag=True, help="Keep the pilot's tasks out of the registered suite.")
@answers
@click.pass_obj
def stratify(folder: Path, /, **asked: Any) -> Answer:
    """Group tasks by the size of their fixes, and list them in suites.

    --into keeps a suite's comments and cut-offs, and chooses the repetitions and looks that init left open. It also
    fills a pilot that has no task yet.

    \b
    twoarm stratify --into main
    twoarm stratify --cuts 10,50
    """
    from twoarm.authoring.messages import stratify_text
    from twoarm.authoring.tasks import stratify as stratifying

    return answer_in(stratifying.stratify(folder, stratifying.StratifyRequest(**given(asked))), stratify_text, folder)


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
    from twoarm.authoring.messages import references_text
    from twoarm.authoring.tasks.references import ReferencesRequest, prove_references

    with Display() as display:
        document = prove_references(folder, ReferencesRequest(**given(asked)), display)
    sound = document.tasks and all(task.ok for task in document.tasks)
    return answer_in(document, references_text, folder, 0 if sound else 1)


@click.command()
@click.argument("suite", required=False, shell_complete=complete_suite)
@answers
@click.pass_obj
def review(folder: Path, /, suite: str | None) -> Answer:
    """List flagged prompts, and tasks that no job solved.

    It reads the pilots' jobs, or those of SUITE, and names the tests that every job on a task failed. Costs nothing.
    """
    from twoarm.authoring.messages import review_text
    from twoarm.authoring.tasks import review as reviewing

    return answer_in(reviewing.review(folder, suite), review_text, folder)


@click.command()
@suite_argument
@click.argument("tasks", nargs=-1, metavar="[TASK]...")
@click.option("--ceiling", type=float, required=True, metavar="USD", help="No session goes on past this spend.")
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
    from twoarm.authoring.messages import describe_text
    from twoarm.authoring.tasks import describe as describing

    with Display() as display:
        described = describing.describe(folder, describing.DescribeRequest(**asked), display)
    return answer_in(described, describe_text, folder)
