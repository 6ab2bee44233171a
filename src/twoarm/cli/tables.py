"""The commands that also read others' results: `analyse`, `export` and `power`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from twoarm.cli.output import Answer, answers, tell
from twoarm.cli.parameters import suite_argument, suite_version_option, table_layout, table_options
from twoarm.core.errors import Finding, Refused, counted


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False), metavar="PATH...")
@click.option("--control", required=True, metavar="ARM", help="The arm to compare against: ARM, or PATH:ARM.")
@click.option("--treatment", required=True, metavar="ARM", help="The arm with the change: ARM, or PATH:ARM.")
@table_options
@click.option("--alpha", type=float, default=0.05, show_default=True, help="Intervals are at level 1 - alpha.")
@click.option(
    "--test",
    type=click.Choice(["sign_flip", "score"]),
    default="sign_flip",
    show_default=True,
    help="The test and interval of acceptance.",
)
@click.option(
    "--about",
    type=click.Choice(["similar_tasks", "these_tasks"]),
    default="similar_tasks",
    show_default=True,
    help="What the score test speaks of.",
)
@click.option(
    "--scale",
    type=click.Choice(["difference", "ratio", "total_ratio"]),
    default="difference",
    show_default=True,
    help="How spend, time and tokens are compared. total_ratio is the bill.",
)
@click.option("--pairs-only", is_flag=True, help="Use only rows whose task and repetition are in both arms.")
@click.option(
    "--out", type=click.Path(path_type=Path, readable=False), metavar="FILE", help="Also write a .html or .md report."
)
@answers
def analyse(
    paths: Sequence[Path],
    control: str,
    treatment: str,
    columns: Sequence[str],
    sheets: Sequence[str],
    decimal: str | None,
    alpha: float,
    test: str,
    about: str,
    scale: str,
    pairs_only: bool,
    out: Path | None,
) -> Answer:
    """Explore results made elsewhere; gives no verdict.

    PATH is a CSV, TSV, xlsx or JSON Lines table, a log of Inspect AI or promptfoo, a Harbor job folder or a study. A
    table has one row a job, with the columns task and arm, and any of repetition, stratum, accepted, cost_usd,
    wall_seconds and total_tokens. With one name for both arms, the first PATH is the control.
    """
    from twoarm.analysis.exploration import explore
    from twoarm.analysis.importers import read_arms
    from twoarm.render.exploration_text import exploration_text
    from twoarm.stats.methods import method_for

    if not 0 < alpha <= 0.5:
        raise Refused(Finding("invalid_alpha", f"--alpha is {alpha:g}. It must be above 0 and at most 0.5."))
    if (method := method_for(test, about=about)) is None:
        raise Refused(Finding("invalid_analysis", f"--about {about} needs --test score."))
    if out:
        from twoarm.render import output_files
        from twoarm.render.output_files import refuse_own_files
        from twoarm.render.report.unregistered import exploration_report

        refuse_own_files(output_files.paths_for(out), None)
    sources, arms = read_arms(paths, table_layout(columns, sheets, decimal), control, treatment)
    for source in sources:
        read = [f"Read {counted(len(source.rows), 'row')}."] if len(sources) > 1 else []
        for note in read + source.notes:
            tell(f"{source.name}: {note}")
    rows = [row for source in sources for row in source.rows]
    tools = sorted({source.zeroed_by for source in sources if source.zeroed_by})
    exploration, tasks = explore(
        rows, *arms, alpha, scale, pairs_only=pairs_only, method=method, zeroed_by=" or ".join(tools) or None
    )
    if out:
        output_files.write(output_files.files_of(exploration_report(exploration, tasks), out))
        tell(f"Wrote {out}.")
    return Answer(exploration, lambda: exploration_text(exploration))


@click.command()
@suite_argument
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="FILE", help="A .csv or .tsv file.")
@suite_version_option
@answers
@click.pass_obj
def export(folder: Path, suite: str, out: Path, suite_version: int | None) -> Answer:
    """Write a suite's results as a table, one row a job."""
    from twoarm.analysis.suites import read_suite, unblinded
    from twoarm.render import output_files
    from twoarm.render.export import export_of, separator_for
    from twoarm.render.output_files import refuse_own_files
    from twoarm.study.load import Study

    separator, study = separator_for(out), Study(folder)
    results = unblinded(read_suite(study, suite, suite_version))
    plan, rows = results.plan, list(results.observations.values())
    refuse_own_files([out], study)
    output_files.write({out: export_of(results, separator).encode()})
    arms = {"control": plan.control, "treatment": None if plan.treatments[1:] else plan.treatments[0]}
    return Answer({"file": str(out), "rows": len(rows), **arms}, lambda: f"Wrote {counted(len(rows), 'row')} to {out}.")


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
@click.option("--test", type=click.Choice(["sign_flip", "score"]), help="Default: the study's, or else sign_flip.")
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
