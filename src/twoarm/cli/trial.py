"""A trial from its declaration to its end: `demo`, `check`, `register`, `run`, `skip`, `amend`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from twoarm.cli.output import Answer, answers, exit_code_of, tell
from twoarm.cli.parameters import seconds, suite_argument

if TYPE_CHECKING:
    from twoarm.analysis.suites import Summary
    from twoarm.api.operations import RunResult
    from twoarm.study.load import Study
    from twoarm.trial.stopping import Progress

NOMINAL = "The demo's costs are nominal: $0.01 a test run, which nobody pays."


def _ended(ran: "RunResult", next_step: str | None) -> Answer:
    from twoarm.render.summary import summary_text
    from twoarm.render.summary_json import summary_json
    from twoarm.render.text import blocks

    summary, halt = ran

    def text() -> str:
        return blocks(summary_text(summary, next_step="" if halt else next_step), halt.message if halt else "")

    return Answer(summary_json(*ran), text, exit_code_of(halt))


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@answers
def demo(folder: Path | None) -> Answer:
    """Run a bundled trial that needs no key or network.

    The study is copied to DIR (default: twoarm-demo), sealed, run and summarised.
    """
    from twoarm.api import operations
    from twoarm.authoring.demo import SUITE, place_demo, use_this_python
    from twoarm.cli.output import Display
    from twoarm.render.commands import seal_text
    from twoarm.runner import register as registering
    from twoarm.runner.options import Options, every_core
    from twoarm.study.load import Study, command_line

    folder, jobs = place_demo(folder), min(every_core(), 8)
    use_this_python()
    study = Study(folder)
    tell(f"The demo study is in {folder}. {NOMINAL}")
    with Display() as display:
        display.note(seal_text(registering.register(study, SUITE, False, jobs, display)))
        ran = operations.run(study, SUITE, Options(jobs), display)
    report = command_line(study, "report", SUITE, "--out", "report.html")
    view = command_line(study, "view", SUITE, "--out", "jobs.html")
    return _ended(ran, f"{NOMINAL}\nThe report: {report}\nWhat each arm did: {view}")


@click.command()
@answers
@click.pass_obj
def check(folder: Path) -> Answer:
    """Load the whole study, and list every fault in it."""
    from twoarm.render.commands import check_text
    from twoarm.runner import checking
    from twoarm.study.load import Study

    checked = checking.check(Study(folder))
    return Answer(checked, lambda: check_text(checked))


@click.command()
@suite_argument
@click.option("--accept-underpowered", is_flag=True, help="Seal a design that is too small; every result says so.")
@click.option("--jobs", "-j", type=int, metavar="N", help="Tasks to prove at once. Default: one for each core.")
@answers
@click.pass_obj
def register(folder: Path, suite: str, accept_underpowered: bool, jobs: int | None) -> Answer:
    """Prove a suite's tasks, check its power, and seal its plan. Costs nothing."""
    from twoarm.job.worker import ForkServer

    with ForkServer() as fork_server:
        from twoarm.cli.output import Display
        from twoarm.render.commands import seal_text
        from twoarm.runner import register as registering
        from twoarm.study.load import Study, command_line

        study = Study(folder)
        with Display() as display:
            sealed = registering.register(study, suite, accept_underpowered, jobs, display, fork_server)
    for warning in sealed.warnings:
        tell(f"Warning: {warning}")
    closing = f"Commit the study now, so that the plan is on record. Next: {command_line(study, 'run', suite)}"
    return Answer(sealed, lambda: f"{seal_text(sealed)}\n{closing}")


@click.command()
@suite_argument
@click.option("--dry-run", is_flag=True, help="List the jobs in their order, and run nothing.")
@click.option("--jobs", "-j", type=int, default=1, metavar="N", help="Jobs to run at once. Default: 1.")
@click.option("--ceiling", type=float, metavar="USD", help="For a suite with no registration: stop at this spend.")
@click.option(
    "--max-wait", default="6h", callback=seconds, metavar="TIME", help="How long to wait out a rate limit. Default: 6h."
)
@click.option("--pause-at-ceiling", is_flag=True, help="Halt there, still blinded, so that `amend` can raise it.")
@click.option("--finish", is_flag=True, help="End a trial that is paused at its ceiling, and show its result.")
@click.option("--cluster", metavar="ADDRESS", help="Run the jobs on the Ray cluster whose head is at HOST:PORT.")
@answers
@click.pass_obj
def run(
    folder: Path,
    suite: str,
    dry_run: bool,
    jobs: int,
    ceiling: float | None,
    max_wait: float,
    pause_at_ceiling: bool,
    finish: bool,
    cluster: str | None,
) -> Answer:
    """Run a suite, or resume it. This is what spends money."""
    if dry_run:
        return _dry_run(folder, suite)
    from twoarm.job.worker import ForkServer

    with ForkServer() as fork_server:
        from twoarm.api import operations
        from twoarm.cli.output import Display
        from twoarm.runner.options import Options
        from twoarm.study.load import Study, command_line

        study = Study(folder)
        options = Options(jobs, ceiling, max_wait, cluster, pause_at_ceiling, finish)
        with Display() as display:
            ran = operations.run(study, suite, options, display, fork_server)
    registered = study.suite(suite).sound().registration
    following = ("report", suite, "--out", "report.html") if registered else ("power", "--from", suite)
    return _ended(ran, f"Next: {command_line(study, *following)}")


def _dry_run(folder: Path, suite: str) -> Answer:
    from twoarm.render.commands import order_text
    from twoarm.runner import checking
    from twoarm.study.load import Study

    planned = checking.plan(Study(folder), suite)
    return Answer(planned, lambda: order_text(planned))


@click.command()
@suite_argument
@click.argument("job")
@click.option("--why", required=True, metavar="TEXT", help="The reason, which is published with the result.")
@answers
@click.pass_obj
def skip(folder: Path, suite: str, job: str, why: str) -> Answer:
    """Give up the pair of a job whose last attempt was void."""
    from twoarm.api import operations
    from twoarm.cli.output import Display
    from twoarm.study.load import Study

    study = Study(folder)
    return _changed(study, suite, *operations.skip(study, suite, job, why, Display()))


@click.command()
@suite_argument
@click.option("--ceiling", type=float, metavar="USD", help="Raise the ceiling to this.")
@click.option(
    "--withdraw", metavar="TASK", help="Give up this task's pairs that have not begun, or that found it broken."
)
@click.option("--price", metavar="MODEL=IN,CACHED,OUT", help="Dollars a million tokens, for a model that has no price.")
@click.option("--why", required=True, metavar="TEXT", help="The reason, which is published with the result.")
@answers
@click.pass_obj
def amend(folder: Path, suite: str, ceiling: float | None, withdraw: str | None, price: str | None, why: str) -> Answer:
    """Raise a blinded trial's ceiling, withdraw a task, or price a model. Every result will say so."""
    from twoarm.api import operations
    from twoarm.study.load import Study

    study = Study(folder)
    return _changed(study, suite, *operations.amend(study, suite, why, ceiling, withdraw, price))


def _changed(study: "Study", suite: str, summary: "Summary", progress: "Progress") -> Answer:
    from twoarm.api.operations import RunResult
    from twoarm.study.load import command_line
    from twoarm.trial.cost_projection import paused_words

    resume = command_line(study, "run", suite, *["--pause-at-ceiling"] * progress.pausing)
    going_on = paused_words(progress) if progress.paused else f"Resume with: {resume}"
    return _ended(RunResult(summary), None if progress.finished else going_on)
