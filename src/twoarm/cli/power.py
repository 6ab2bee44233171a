"""The `power` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from twoarm.cli.output import Answer, answers, tell
from twoarm.cli.parameters import table_layout, table_options


@click.command()
@click.argument("suite", required=False)
@click.option("--tasks", type=int, metavar="N", help="Tasks in the trial; with --budget, the most there can be.")
@click.option("--repetitions", type=int, metavar="R", help="Runs of each task in each arm. Default: 3.")
@click.option("--effect", type=float, metavar="E", help="The effect to detect: 0.1 is 10 points, or 10% for a ratio.")
@click.option("--alpha", type=float, metavar="A", help="The accepted chance of a false verdict. Default: 0.05.")
@click.option("--power", type=float, default=0.8, metavar="P", help="The wanted chance of detection. Default: 0.8.")
@click.option("--outcome", metavar="ID", help="acceptance (default), spend, wall_time, tokens, or one of the study's.")
@click.option("--scale", type=click.Choice(["difference", "ratio"]), help="Not for acceptance. Default: difference.")
@click.option("--sd", type=float, metavar="SD", help="Not for acceptance: of a task's difference; on logs for a ratio.")
@click.option("--control-rate", type=float, metavar="P", help="The control's rate of acceptance. Default: 0.5.")
@click.option("--repeatability", type=float, metavar="P", help="How alike a task's repetitions are. Default: 0.7.")
@click.option("--arm-correlation", type=float, metavar="P", help="How alike a task is in the two arms. Default: 0.8.")
@click.option(
    "--from",
    "pilot",
    multiple=True,
    metavar="PILOT",
    help="Fit the assumptions and the cost to a suite, a table or a Harbor job folder. May be repeated for paths.",
)
@click.option("--control", metavar="ARM", help="The pilot's control arm.")
@click.option("--treatment", metavar="ARM", help="The pilot's treatment arm.")
@table_options
@click.option(
    "--test", type=click.Choice(["sign_flip", "score"]), help="Default: the study's; else score for --budget."
)
@click.option("--about", type=click.Choice(["similar_tasks", "these_tasks"]), help="What the result is to speak of.")
@click.option("--looks", type=int, metavar="K", help="Looks at which the trial may stop, the last included.")
@click.option("--treatments", type=int, metavar="N", help="Treatments against the one control. Default: 1.")
@click.option("--margin", type=float, metavar="M", help="The change in acceptance too small to matter. Default: 0.1.")
@click.option("--saving", type=float, metavar="S", help="The share of the bill that is worth a change. Default: 0.2.")
@click.option("--cheaper", type=float, metavar="S", help="Suppose a treatment whose bill is lower by this share.")
@click.option("--loss", type=float, metavar="L", help="With --cheaper: and whose acceptance is lower. Default: 0.")
@click.option("--budget", type=float, metavar="USD", help="List the designs that this buys, best first.")
@click.option("--job-cost", type=float, metavar="USD", help="The mean cost of one job, where no pilot gives it.")
@answers
@click.pass_obj
def power(folder: Path, /, columns: Sequence[str], sheets: Sequence[str], decimal: str | None, **asked: Any) -> Answer:
    """Say whether a trial is worth running, and what a budget buys.

    With SUITE, its registration gives all that the options leave open.

    \b
    twoarm power main
    twoarm power --tasks 20 --repetitions 3
    twoarm power --effect 0.1
    twoarm power --from pilot --budget 500
    twoarm power main --cheaper 0.6 --loss 0.05
    """
    from twoarm.analysis.power.planner import plan
    from twoarm.analysis.power.question import Question
    from twoarm.render.power_text import planning_text

    document = plan(Question(**asked), folder, table_layout(columns, sheets, decimal))
    for note in document.pilot.notes if document.pilot else ():
        tell(note)
    return Answer(document, lambda: planning_text(document))
