"""The commands that also read others' results: `analyse` and `export`."""

from collections.abc import Sequence
from pathlib import Path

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
    help="The test of acceptance. Default: sign_flip, or score where one arm has twice the other's runs.",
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
    test: str | None,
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
    from twoarm.render.exploration_outline import exploration_outline, exploration_text
    from twoarm.stats.methods import method_for

    if not 0 < alpha <= 0.5:
        raise Refused(Finding("invalid_alpha", f"--alpha is {alpha:g}. It must be above 0 and at most 0.5."))
    method = method_for(test, about=about) if test else None
    if about == "these_tasks" and method is None:
        raise Refused(Finding("invalid_analysis", f"--about {about} needs --test score."))
    if out:
        from twoarm.render import output_files

        output_files.refuse_own_files(output_files.paths_for(out), None)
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
        output_files.write(output_files.files_of(exploration_outline(exploration, paths, tasks), out))
        tell(f"Wrote {out}.")
    return Answer(exploration, lambda: exploration_text(exploration, paths))


@click.command()
@suite_argument
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="FILE", help="A .csv or .tsv file.")
@suite_version_option
@answers
@click.pass_obj
def export(folder: Path, suite: str, out: Path, suite_version: int | None) -> Answer:
    """Write a suite's results as a table, one row a job."""
    from twoarm.analysis.suites import read_suite, unblinded
    from twoarm.render.export import export_of, separator_for
    from twoarm.render.output_files import refuse_own_files, write
    from twoarm.study.load import Study

    separator, study = separator_for(out), Study(folder)
    results = unblinded(read_suite(study, suite, suite_version))
    plan, rows = results.plan, list(results.observations.values())
    refuse_own_files([out], study)
    write({out: export_of(results, separator).encode()})
    arms = {"control": plan.control, "treatment": None if plan.treatments[1:] else plan.treatments[0]}
    return Answer({"file": str(out), "rows": len(rows), **arms}, lambda: f"Wrote {counted(len(rows), 'row')} to {out}.")
