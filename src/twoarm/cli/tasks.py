"""The commands that make, prove, group and mend a study's tasks."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from twoarm.cli.output import HALTED, INTERRUPTED, Answer, answers, tell
from twoarm.cli.parameters import complete_suite, suite_argument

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


def answer_in(document: Any, text: Callable[[Any, str], str], folder: Path, exit_code: int = 0) -> Answer:
    """`text` also gets the start of a command for this study, so that the next one can be pasted."""
    from twoarm.study.load import Study, command_line

    if halt := getattr(document, "halt", None):
        exit_code = INTERRUPTED if halt.code == "interrupted" else HALTED
    return Answer(document, lambda: text(document, command_line(Study(folder))), exit_code)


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
    from twoarm.authoring.messages import mine_text
    from twoarm.authoring.mining import mine as mining
    from twoarm.authoring.mining.request import MineRequest

    return answer_in(mining.mine(folder, MineRequest(**asked), tell), mine_text, folder)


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
    from twoarm.authoring.messages import stratify_text
    from twoarm.authoring.tasks import stratify as stratifying

    return answer_in(stratifying.stratify(folder, stratifying.StratifyRequest(**asked)), stratify_text, folder)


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

    document = prove_references(folder, ReferencesRequest(**asked), tell)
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

    return answer_in(describing.describe(folder, describing.DescribeRequest(**asked), tell), describe_text, folder)
